package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/helm"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// posingAs has a real API server report another version.
type posingAs struct {
	http.RoundTripper
	version string
}

func (p posingAs) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Path != "/version" {
		return p.RoundTripper.RoundTrip(request)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(fmt.Sprintf(`{"gitVersion": %q}`, p.version)))}, nil
}

// impatient waits for nothing.
type impatient struct{ delivery.Supervisor }

func (impatient) Await(context.Context, []kubeobj.Ref, health.Goal) error { return nil }

// No agent of the sandbox can be shown another version, so this drives the delivery itself.
func TestChartsKubeVersionDisregardsVendorSuffixes(t *testing.T) {
	t.Parallel()
	for version, passes := range map[string]bool{"v1.29.0-gke.100": true, "v1.30.2-eks-abc123": true, "v1.28.9+k3s1": false} {
		p := newAddOn(t).on(steady)
		config := rest.CopyConfig(fleet.Config(steady))
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return posingAs{next, version} })
		charts, err := helm.New(config, spoke(steady), anonymous, t.TempDir())
		must(t, err)

		ordered := &v1alpha1.OrderedHelm{ChartSource: p.source(), Location: v1alpha1.Location{Namespace: p.name, ReleaseName: p.name}}
		ordered.Digest = p.push("1.0.0", p.archive("1.0.0",
			file("Chart.yaml", "{apiVersion: v2, name: "+p.name+`, version: 1.0.0, kubeVersion: ">=1.29.0"}`), file("templates/workload.yaml", ""),
			rewritten("toJson .Values", ".Capabilities.KubeVersion.Version")))
		step := delivery.Step{AddOn: p.name, At: ordered.Location, Order: &v1alpha1.AddOnOrderSpec{Version: "1.0.0", Helm: ordered}, Supervisor: impatient{}}
		if !passes {
			refused(t, charts.Apply(t.Context(), step), ">=1.29.0", version)
			continue
		}
		must(t, charts.Apply(t.Context(), step))
		must(t, charts.Apply(t.Context(), step))
		equal(t, "revisions", p.revisions(), []string{"1 superseded", "2 deployed"})
		equal(t, "the version that templates see", p.appliedValues(), version)
	}
}

func (impatient) Rendered([]*unstructured.Unstructured) {}

func anonymous(context.Context, *v1alpha1.AddOnOrderSpec, v1alpha1.ChartSource) (registry.Credentials, error) {
	return registry.Credentials{}, nil
}
