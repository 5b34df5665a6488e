package preflight

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

func TestChangesShowFieldsAndNoSecrets(t *testing.T) {
	const (
		config = `{apiVersion: v1, kind: ConfigMap, metadata: {name: app, annotations: {checksum/secret: %s}}, data: {file: %q}}`
		secret = `{apiVersion: v1, kind: Secret, metadata: {name: app}, data: {%s}}`
		pod    = `{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {containers: [%s]}}`
		same   = `{apiVersion: v1, kind: Service, metadata: {name: same}}`
	)
	plan := planOf(
		delivery.Write{Object: object(config, "new", "a\nkey=hunter2\nc")},
		delivery.Write{Object: object(secret, "one: bmV3, two: bmV3")},
		delivery.Write{Object: object(pod, "{name: first}, {name: main, image: v2}")},
		delivery.Write{Object: object(same)},
		delivery.Write{Object: widgets(`{type: object}`), Bundled: true},
	)
	plan.Installed = append(plan.Installed,
		object(config, "old", "a\nb\nc"), object(secret, "one: b2xk"), object(pod, "{name: main, image: v1}"), object(same),
		object(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}`))
	plan.Spared = []kubeobj.Ref{kubeobj.RefOf(plan.Installed[len(plan.Installed)-1])}
	twins := delivery.Twins{
		Next: []*unstructured.Unstructured{
			object(config, "other", "a\nkey=ivoufs3\nc"), plan.Writes[1].Object, plan.Writes[2].Object,
		},
		Installed: []*unstructured.Unstructured{object(config, "old", "a\nb\nc"), object(pod, "{name: main, image: v1}")},
	}

	if diff := cmp.Diff(`~ ConfigMap app
    data.file:
      - b
      + (hidden)
    metadata.annotations.checksum/secret: "old" -> (hidden)
~ Secret app
    data.one: (hidden) -> (hidden)
    data.two: (none) -> (hidden)
~ Pod app
    spec.containers[first].name: (none) -> "first"
    spec.containers[main].image: "v1" -> "v2"
+ CustomResourceDefinition widgets.example.com
- PersistentVolumeClaim data (stays on the cluster)
`, Changes(plan, twins, strings.Clone)); diff != "" {
		t.Error(diff)
	}
}

func TestChangesAreCapped(t *testing.T) {
	const config = `{apiVersion: v1, kind: ConfigMap, metadata: {name: app-%d}, data: {key: %s}}`
	plan := planOf()
	for i := range 1000 {
		plan.Installed = append(plan.Installed, object(config, i, "old"))
		plan.Writes = append(plan.Writes, delivery.Write{Object: object(config, i, "new")})
	}
	if got := Changes(plan, delivery.Twins{}, strings.Clone); len(got) > maxChangesBytes || !strings.HasSuffix(got, "more objects\n") {
		t.Errorf("got %d bytes, which end in %q", len(got), got[len(got)-40:])
	}
}

func TestNarrowHidesAnItemThatASecretSwitchAdds(t *testing.T) {
	with := func(args ...any) []*unstructured.Unstructured {
		return []*unstructured.Unstructured{{Object: map[string]any{"kind": "Pod", "args": args}}}
	}
	twins := with("--port=80", "--insecure")
	if Narrow(twins, with("--port=80")); !reflect.DeepEqual(twins, with("--port=80", hidden)) {
		t.Errorf("got %v", twins[0])
	}
}
