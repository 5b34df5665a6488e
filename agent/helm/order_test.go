package helm

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

func TestOnlyAWorkloadThatReadsChangedContentIsRestarted(t *testing.T) {
	decode := func(text string) *unstructured.Unstructured {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), o); err != nil {
			t.Fatal(err)
		}
		return o
	}
	const mounted = "volumes: [{configMap: {name: hello}}]"
	for name, c := range map[string]struct {
		kind, namespace, content, pod string
		want                          bool
	}{
		"a volume":                      {"ConfigMap", "shop", "data: {a: new}", mounted, true},
		"a projected volume":            {"Secret", "shop", "data: {a: new}", "volumes: [{projected: {sources: [{secret: {name: hello}}]}}]", true},
		"an environment":                {"ConfigMap", "shop", "data: {a: new}", "containers: [{envFrom: [{configMapRef: {name: hello}}]}]", true},
		"one variable":                  {"ConfigMap", "shop", "data: {a: new}", "containers: [{env: [{valueFrom: {configMapKeyRef: {name: hello}}}]}]", true},
		"binary data":                   {"ConfigMap", "shop", "data: {a: old}, binaryData: {b: bmV3}", mounted, true},
		"unchanged content":             {"ConfigMap", "shop", "data: {a: old}", mounted, false},
		"a container of the same name":  {"ConfigMap", "shop", "data: {a: new}", "containers: [{name: hello}]", false},
		"another kind of the same name": {"Secret", "shop", "data: {a: new}", mounted, false},
		"the same name somewhere else":  {"ConfigMap", "other", "data: {a: new}", mounted, false},
	} {
		with := func(content string) *unstructured.Unstructured {
			return decode("{apiVersion: v1, kind: " + c.kind + ", metadata: {namespace: " + c.namespace + ", name: hello}, " + content + "}")
		}
		next := with(c.content)
		earlier := map[kubeobj.Ref][]*unstructured.Unstructured{kubeobj.IdentityOf(next): {with("data: {a: old}")}}
		workload := decode("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}, spec: {template: {spec: {" + c.pod + "}}}}")
		if got := readsChanged(workload, []*unstructured.Unstructured{next}, earlier); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
