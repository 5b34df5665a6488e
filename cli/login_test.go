package cli

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/registry"
)

func TestEachSourceOfCredentials(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ada" || password != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	for _, file := range []string{"helm.json", "config.json", ""} {
		dir := t.TempDir()
		t.Setenv("DOCKER_CONFIG", dir)
		t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(dir, "helm.json"))
		streams, in, _, _ := genericiooptions.NewTestIOStreams()
		flags := loginFlags{caFile: filepath.Join(dir, "ca.crt")}
		must(t, os.WriteFile(flags.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
		if file == "" {
			flags.username, flags.passwordStdin = "ada", true
			in.WriteString("s3cret\r\n")
		} else {
			must(t, os.WriteFile(filepath.Join(dir, file), fmt.Appendf(nil, `{"auths":{%q:{"auth":"YWRhOnMzY3JldA=="}}}`, host), 0o600))
		}
		creds, err := (&app{IOStreams: streams}).credentials(flags)
		must(t, err)
		_, err = registry.Resolve(t.Context(), v1alpha1.ChartSource{Chart: "oci://" + host + "/hello"}, "1.0.0", creds)
		if registry.ReasonOf(err) != v1alpha1.ReasonChartNotFound {
			t.Errorf("%q: did not get past the login: %v", file, err)
		}
	}
}
