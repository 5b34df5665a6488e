package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// stubHub serves an inventory to read, and any cluster that is asked for. It
// returns a way to run commands against that, which gives both streams.
func stubHub(t *testing.T, all *inventory) (run func(args ...string) (output string, code int)) {
	t.Helper()
	mux := http.NewServeMux()
	serve := func(pattern string, answer func(*http.Request) any) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer(r))
		})
	}
	api := "/apis/" + v1alpha1.GroupVersion.String()
	serve(api+"/addonpins", func(*http.Request) any { return stubList("AddOnPin", all.pins) })
	serve(api+"/addonreleases", func(*http.Request) any { return stubList("AddOnRelease", all.releases) })
	serve(api+"/addoncatalogs", func(*http.Request) any { return stubList("AddOnCatalog", all.catalogs) })
	serve(api+"/maintenanceschedules", func(*http.Request) any { return stubList("MaintenanceSchedule", all.schedules) })
	serve(api+"/namespaces/{cluster}/addonpins/{name}", func(r *http.Request) any {
		for _, pin := range all.pins {
			if pin.name() == r.PathValue("cluster")+"/"+r.PathValue("name") {
				return pin.raw
			}
		}
		return nil
	})
	serve(path.Join("/apis", managedClusters.Group, managedClusters.Version, managedClusters.Resource, "{name}"), func(r *http.Request) any {
		return map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": map[string]any{"name": r.PathValue("name")}}
	})
	server := httptest.NewServer(mux)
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

func stubList[T any](kind string, objects []stored[T]) any {
	items := []any{}
	for _, o := range objects {
		items = append(items, o.raw)
	}
	return map[string]any{"apiVersion": v1alpha1.GroupVersion.String(), "kind": kind + "List", "items": items}
}
