package drift

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pinion-fleet/pinion/agent/delivery"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &u.Object); err != nil {
		t.Fatal(err)
	}
	return u
}

// afterwards returns an object as the API server's own field manager leaves it
// after Helm's write, a webhook's mutation of that, and someone's edit.
func afterwards(t *testing.T, serverSide bool, chart, mutated, edited string) *unstructured.Unstructured {
	t.Helper()
	written := object(t, chart)
	types := applyconfigurations.NewTypeConverter(scheme.Scheme)
	if !scheme.Scheme.Recognizes(written.GroupVersionKind()) {
		types = managedfields.NewDeducedTypeConverter()
	}
	server := managedfieldstest.NewTestFieldManager(types, written.GroupVersionKind())
	var err error
	if serverSide {
		err = server.Apply(written, delivery.HelmManager, true)
	} else {
		err = server.Update(written, delivery.HelmManager)
	}
	if err == nil && edited != "" {
		err = server.Update(object(t, edited), "someone")
	}
	if err != nil {
		t.Fatal(err)
	}
	live := server.Live().(*unstructured.Unstructured)
	if mutated != "" {
		live = object(t, mutated)
		live.SetManagedFields(server.ManagedFields())
	}
	return live
}

func TestChangedFields(t *testing.T) {
	pod := func(spec string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {" + spec + "}}"
	}
	app := func(fields string) string { return pod("containers: [{name: app, " + fields + "}]") }
	of := func(apiVersion, kind string) func(string) string {
		return func(rest string) string {
			return "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: a}, " + rest + "}"
		}
	}
	config, secret, service, custom := of("v1", "ConfigMap"), of("v1", "Secret"), of("v1", "Service"), of("example.com/v1", "Thing")
	role, webhooks := of("rbac.authorization.k8s.io/v1", "ClusterRole"), of("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
	exempt := func(data string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {" + IgnoreAnnotation + ": 'data.a, data.z'}}, data: {" + data + "}}"
	}

	for name, c := range map[string]struct {
		chart, mutated, edited string
		want                   string
	}{
		"nothing":                    {chart: app("image: a, args: [x], resources: {}")},
		"an image":                   {chart: app("image: a"), edited: app("image: b"), want: "spec.containers[app].image"},
		"an added field":             {chart: app("image: a"), edited: app("image: a, args: [x]")},
		"an added container":         {chart: app("image: a"), edited: pod("containers: [{name: proxy, image: p}, {name: app, image: a}]")},
		"a replaced container":       {chart: app("image: a"), edited: pod("containers: [{name: other, image: a}]"), want: "spec.containers[app]"},
		"an added argument":          {chart: app("args: [x]"), edited: app("args: [x, z]"), want: "spec.containers[app].args"},
		"removed arguments":          {chart: app("image: a, args: [x]"), edited: app("image: a"), want: "spec.containers[app].args"},
		"all variables removed":      {chart: app("image: a, env: [{name: A, value: b}]"), edited: app("image: a"), want: "spec.containers[app].env"},
		"a removed false":            {chart: pod("hostname: a, automountServiceAccountToken: false"), edited: pod("hostname: a"), want: "spec.automountServiceAccountToken"},
		"a false that is not stored": {chart: pod("hostname: a, hostNetwork: false"), edited: pod("hostname: a")},
		"a webhook's image":          {chart: app("image: a"), mutated: app("image: mirror/a")},
		"a webhook's arguments":      {chart: app("args: [x]"), mutated: app("args: [x, z]")},
		"a webhook's removal":        {chart: app("image: a, resources: {limits: {cpu: '1'}}"), mutated: app("image: a")},
		"a quantity respelled":       {chart: app("resources: {limits: {cpu: '0.5'}}"), edited: app("resources: {limits: {cpu: 500m}}")},
		"a quantity changed":         {chart: app("resources: {limits: {cpu: '0.5'}}"), edited: app("resources: {limits: {cpu: 600m}}"), want: "spec.containers[app].resources.limits.cpu"},
		"the last key removed":       {chart: config("data: {a: b}"), edited: config("data: {}"), want: "data.a"},
		"stringData":                 {chart: secret("stringData: {a: b}"), edited: secret("data: {a: Yg==}")},
		"stringData changed":         {chart: secret("stringData: {a: b}"), edited: secret("data: {a: Yw==}"), want: "data.a"},
		"a narrowed selector":        {chart: service("spec: {selector: {a: b}}"), edited: service("spec: {selector: {a: b, c: d}}"), want: "spec.selector"},
		"one of two ports": {
			chart:  service("spec: {ports: [{port: 53, protocol: UDP}, {port: 53, targetPort: 1}]}"),
			edited: service("spec: {ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP, targetPort: 2}]}"), want: "spec.ports[1].targetPort",
		},
		"rules":            {chart: role("rules: [{verbs: [get]}]"), edited: role("rules: [{verbs: [list]}]"), want: "rules"},
		"aggregated rules": {chart: role("aggregationRule: {}, rules: [{verbs: [get]}]"), edited: role("aggregationRule: {}, rules: [{verbs: [list]}]")},
		"an injected CA":   {chart: webhooks("webhooks: [{name: w, clientConfig: {caBundle: Cg==}}]"), edited: webhooks("webhooks: [{name: w, clientConfig: {caBundle: Yg==}}]")},
		"a custom field":   {chart: custom("spec: {size: 1, big: 10000000, keep: 1.5}"), edited: custom("spec: {size: 2, big: 10000000, keep: 1.5}"), want: "spec.size"},
		"a status":         {chart: custom("status: {size: 1}"), edited: custom("status: {size: 2}")},
		"an exempt field":  {chart: exempt("a: x, ab: x"), edited: exempt("a: z, ab: z"), want: "data.ab"},
	} {
		t.Run(name, func(t *testing.T) {
			expected, err := Parse("---\n"+c.chart, "ns", nil)
			if err != nil {
				t.Fatal(err)
			}
			var want []string
			if c.want != "" {
				want = []string{c.want}
			}
			for _, serverSide := range []bool{true, false} {
				if got := expected[0].changedFields(afterwards(t, serverSide, c.chart, c.mutated, c.edited)); !slices.Equal(got, want) {
					t.Errorf("applied on the server %t: got %q, want %q", serverSide, got, want)
				}
			}
		})
	}
}

func TestCRDsNeedOnlyExistAndExemptObjectsNotEvenThat(t *testing.T) {
	expected, err := Parse(`---
apiVersion: v1
kind: List
items:
- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}, spec: {scope: Cluster}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {`+IgnoreAnnotation+`: "*"}}}
---
# Nothing was rendered here.
`, "ns", nil)
	if err != nil || len(expected) != 1 || expected[0].String() != "CustomResourceDefinition a" || expected[0].fields != nil {
		t.Errorf("got %+v, %v", expected, err)
	}
}
