package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// stubHub serves some objects to read, and any cluster that is asked for.
type stubHub struct {
	pins, releases, catalogs, schedules []*unstructured.Unstructured
	requests                            atomic.Int32
}

// start returns a way to run commands against the stub, which gives both streams.
func (s *stubHub) start(t *testing.T) (run func(args ...string) (output string, code int)) {
	t.Helper()
	mux := http.NewServeMux()
	serve := func(pattern string, answer func(*http.Request) any) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer(r))
		})
	}
	api := "/apis/" + v1alpha1.GroupVersion.String()
	serve(api+"/addonpins", func(*http.Request) any { return stubList("AddOnPin", s.pins) })
	serve(api+"/addonreleases", func(*http.Request) any { return stubList("AddOnRelease", s.releases) })
	serve(api+"/addoncatalogs", func(*http.Request) any { return stubList("AddOnCatalog", s.catalogs) })
	serve(api+"/addonprofiles", func(*http.Request) any { return stubList("AddOnProfile", nil) })
	serve(api+"/chartmirrors", func(*http.Request) any { return stubList("ChartMirror", nil) })
	serve(api+"/maintenanceschedules", func(*http.Request) any { return stubList("MaintenanceSchedule", s.schedules) })
	serve(api+"/namespaces/{cluster}/addonpins/{name}", func(r *http.Request) any {
		for _, pin := range s.pins {
			if pin.GetNamespace() == r.PathValue("cluster") && pin.GetName() == r.PathValue("name") {
				return pin
			}
		}
		return nil
	})
	serve("/apis/cluster.open-cluster-management.io/v1/managedclusters/{name}", func(r *http.Request) any {
		return map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": map[string]any{"name": r.PathValue("name")}}
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)

	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `
current-context: hub
contexts: [{name: hub, context: {cluster: hub}}]
clusters: [{name: hub, cluster: {server: %q}}]`, server.URL), 0o600))
	return func(args ...string) (string, int) {
		var out strings.Builder
		streams := genericiooptions.IOStreams{In: strings.NewReader(""), Out: &out, ErrOut: &out}
		code := Run(t.Context(), append([]string{"pinion", "--kubeconfig", kubeconfig}, args...), streams, clock.RealClock{})
		return out.String(), code
	}
}

func stubList(kind string, objects []*unstructured.Unstructured) any {
	return map[string]any{"apiVersion": v1alpha1.GroupVersion.String(), "kind": kind + "List", "items": append([]*unstructured.Unstructured{}, objects...)}
}
