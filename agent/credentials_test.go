package agent

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// startHub starts a server that answers with its name and who is asking.
func startHub(t *testing.T, name string) *httptest.Server {
	hub := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who := r.Header.Get("Authorization")
		if certs := r.TLS.PeerCertificates; len(certs) > 0 {
			who += certs[0].DNSNames[0]
		}
		fmt.Fprint(w, name, ": ", who)
	}))
	hub.TLS, hub.EnableHTTP2 = &tls.Config{ClientAuth: tls.RequestClientCert}, true
	hub.StartTLS()
	t.Cleanup(hub.Close)
	return hub
}

func TestHubCredentialsRotateWithoutARestart(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, first, second := t.TempDir(), startHub(t, "first"), startHub(t, "second")
	write := func(name, content string) { check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)) }
	kubeconfig := func(hub *httptest.Server, user string) {
		write("ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hub.Certificate().Raw})))
		write("kubeconfig", fmt.Sprintf(`
clusters: [{name: hub, cluster: {server: %q, certificate-authority: ca.crt}}]
users: [{name: agent, user: {%s}}]
contexts: [{name: hub, context: {cluster: hub, user: agent}}]
current-context: hub`, hub.URL, user))
	}
	certificate := func(name string) {
		crt, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
		check(err)
		write("tls.crt", string(crt))
		write("tls.key", string(key))
	}

	if _, err := HubConfig(filepath.Join(dir, "kubeconfig"), "", "test"); err == nil || !strings.Contains(err.Error(), "pinion-agent-hub-kubeconfig") {
		t.Errorf("without credentials: got %v, want an error that names their Secret", err)
	}
	certificate("old")
	kubeconfig(first, "client-certificate: tls.crt, client-key: tls.key")
	config, err := HubConfig(filepath.Join(dir, "kubeconfig"), "", "test")
	check(err)
	client, err := rest.HTTPClientFor(config)
	check(err)

	for _, step := range []struct {
		what   string
		change func()
		want   string
	}{
		{"at first", func() {}, "first: old"},
		{"a new certificate", func() { certificate("new") }, "first: new"},
		{"a key that is half written", func() { write("tls.key", "-----BEGIN") }, "first: new"},
		{"a change to tokens", func() { write("token", "one\n"); kubeconfig(first, "tokenFile: token") }, "first: Bearer one"},
		{"a new token", func() { write("token", "two") }, "first: Bearer two"},
		{"a new hub", func() { kubeconfig(second, "tokenFile: token") }, "second: Bearer two"},
		{"a kubeconfig that is gone", func() { check(os.Remove(filepath.Join(dir, "kubeconfig"))) }, "second: Bearer two"},
	} {
		step.change()
		response, err := client.Get(config.Host)
		check(err)
		got, err := io.ReadAll(response.Body)
		check(err)
		check(response.Body.Close())
		if string(got) != step.want {
			t.Errorf("%s: got %q, want %q", step.what, got, step.want)
		}
	}
}
