package preflight

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func object(format string, args ...any) *unstructured.Unstructured {
	var o unstructured.Unstructured
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &o); err != nil {
		panic(err)
	}
	return &o
}

// widgets returns a CRD whose one version has this schema for its spec.
func widgets(spec string) *unstructured.Unstructured {
	return object(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget}
  versions: [{name: v1, served: true, schema: {openAPIV3Schema: {type: object, properties: {spec: %s}}}}]
status: {storedVersions: [v1]}`, spec)
}

func planOf(writes ...delivery.Write) *delivery.Plan {
	return &delivery.Plan{At: v1alpha1.Location{Namespace: "apps", ReleaseName: "hello"}, Writes: writes}
}

func reviewed(plan *delivery.Plan) []v1alpha1.Finding { return checkObjects(plan, crdChangesOf(plan)) }

// expect compares findings, each as "Name: message".
func expect(t *testing.T, found []v1alpha1.Finding, want ...string) {
	t.Helper()
	var got []string
	for _, f := range found {
		got = append(got, fmt.Sprintf("%s: %s", f.Name, f.Message))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("findings (-want +got):\n%s", diff)
	}
}
