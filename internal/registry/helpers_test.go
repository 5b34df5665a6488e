package registry

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	ociserver "github.com/google/go-containerregistry/pkg/registry"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// testArchive needs only gzip's magic number: this package never unpacks one.
var testArchive = []byte("\x1f\x8b\x08 the chart")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRegistry() http.Handler { return ociserver.New(ociserver.Logger(log.New(io.Discard, "", 0))) }

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// serveTLS also returns the server's certificate, which no system trusts.
func serveTLS(t *testing.T, handler http.Handler) (*httptest.Server, []byte) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func hostOf(server *httptest.Server) string { return server.Listener.Addr().String() }

func ociSource(host string) v1alpha1.ChartSource {
	return v1alpha1.ChartSource{Chart: "oci://" + host + "/charts/hello"}
}

// push returns source with the digest of what it pushed.
func push(t *testing.T, source v1alpha1.ChartSource, v v1alpha1.Version, archive []byte, creds Credentials) v1alpha1.ChartSource {
	t.Helper()
	artifact, err := NewArtifact(archive, []byte(`{"name":"hello"}`))
	must(t, err)
	must(t, Push(t.Context(), source, v, artifact, creds))
	source.Digest = artifact.Digest()
	return source
}

// routed returns a client that reaches the servers under the given host:port
// names, and dials nothing else.
func routed(routes map[string]*httptest.Server) *Client {
	c := NewClient()
	c.proxy = nil
	c.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if server, ok := routes[address]; ok {
			return new(net.Dialer).DialContext(ctx, network, hostOf(server))
		}
		return nil, fmt.Errorf("no test route to %s", address)
	}
	return c
}

func wantError(t *testing.T, err error, reason v1alpha1.Reason, text string) {
	t.Helper()
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Reason != reason || !strings.Contains(e.Message, text) {
		t.Fatalf("got %s: %v\nwant %s with %q", ReasonOf(err), err, reason, text)
	}
}

func basicAuth(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ada" || password != "s3cret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "refused "+password, http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func tokenAuth(next http.Handler) http.Handler {
	issuer := basicAuth(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"token":"t0ken"}`) }))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			issuer.ServeHTTP(w, r)
		case r.Header.Get("Authorization") == "Bearer t0ken":
			next.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="https://%s/token",service="test"`, r.Host))
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
}

// intercept sends the requests whose path contains part to handler.
func intercept(next http.Handler, part string, handler http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, part) {
			handler(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}
