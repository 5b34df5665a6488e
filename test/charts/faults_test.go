package charts

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// snapshotOf reads objects, one on each line.
func snapshotOf(t *testing.T, lines string) snapshot {
	objects, err := decode("---\n" + strings.ReplaceAll(lines, "\n", "\n---\n"))
	must(t, err)
	s := snapshot{}
	for _, o := range objects {
		s[objectName{resource: schema.GroupResource{Resource: o.GetKind()}, name: o.GetName()}] = o
	}
	return s
}

func TestTheComparisonFindsWhatMustNotDiffer(t *testing.T) {
	const (
		history = `{kind: Secret, type: helm.sh/release.v1, metadata: {name: v1}}`
		service = `{kind: Service, metadata: {name: a}, spec: {clusterIP: 10.0.0.1}}`
	)
	key := func(value string) string {
		return `{kind: Secret, metadata: {name: key}, data: {password: ` + value + `}}`
	}
	for name, tc := range map[string]struct {
		want, got, wantBefore, gotBefore string
		uninstalled                      bool
		fault                            string
	}{
		"a field in a list": {
			want: `{kind: Pod, metadata: {name: a}, spec: {containers: [{image: a}]}}`, got: `{kind: Pod, metadata: {name: a}, spec: {containers: [{image: b}]}}`,
			fault: `Pod a has at spec.containers[0].image "b", and with Helm "a"`,
		},
		"an empty field": {
			want: `{kind: Pod, metadata: {name: a}, spec: {emptyDir: {}}}`, got: `{kind: Pod, metadata: {name: a}, spec: {}}`,
			fault: "Pod a has at spec.emptyDir null, and with Helm {}",
		},
		"a last blank line": {want: `{kind: ConfigMap, metadata: {name: a}, data: {b: "c\n"}}`, got: `{kind: ConfigMap, metadata: {name: a}, data: {b: "c\n\n"}}`},
		"a line's end": {
			want: `{kind: ConfigMap, metadata: {name: a}, data: {b: "c"}}`, got: `{kind: ConfigMap, metadata: {name: a}, data: {b: "c\n"}}`,
			fault: `ConfigMap a has at data.b "c\n", and with Helm "c"`,
		},
		"a missing object":     {want: service, fault: "Service a is missing"},
		"a stray object":       {got: service, fault: "Service a is not on Helm's cluster"},
		"an allocated address": {want: service, got: strings.Replace(service, "0.1", "0.2", 1)},
		"no address":           {want: service, got: strings.Replace(service, "10.0.0.1", "None", 1), fault: `Service a has at spec.clusterIP "None", and with Helm "10.0.0.1"`},
		"Pinion's annotation":  {want: service, got: strings.Replace(service, "name: a", "name: a, annotations: {lifecycle.open-cluster-management.io/kept: x}", 1)},
		"another annotation": {
			want: service, got: strings.Replace(service, "name: a", "name: a, annotations: {b: c}", 1),
			fault: `Service a has at metadata.annotations.b "c", and with Helm null`,
		},
		"a generated key":            {want: key("a"), got: key("b")},
		"a generated key is lost":    {want: key("a"), got: key("null"), fault: `Secret key has at data.password null, and with Helm "a"`},
		"a key that both renew":      {wantBefore: key("a"), want: key("b"), gotBefore: key("c"), got: key("d")},
		"a key that Helm alone kept": {wantBefore: key("a"), want: key("a"), gotBefore: key("c"), got: key("d"), fault: "Secret key has a new value at data.password, where Helm kept the old one"},
		"history":                    {got: history},
		"history after an uninstall": {got: history, uninstalled: true, fault: "Secret v1 is not on Helm's cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			c := comparison{
				want: snapshotOf(t, tc.want), got: snapshotOf(t, tc.got), wantBefore: snapshotOf(t, tc.wantBefore), gotBefore: snapshotOf(t, tc.gotBefore),
				uninstalled: tc.uninstalled, generated: func(_, _, path string) bool { return path == "data.password" },
			}
			if diff := cmp.Diff(tc.fault, strings.Join(c.faults(), "\n")); diff != "" {
				t.Errorf("faults (-want +got):\n%s", diff)
			}
		})
	}
}

func TestKeptDataMustStayAtItsNewest(t *testing.T) {
	const claim = "\n{kind: PersistentVolumeClaim, metadata: {name: data}}"
	crd := func(spec string) string {
		return `{kind: CustomResourceDefinition, metadata: {name: a}, spec: ` + spec + `}`
	}
	kept := keptData{}
	kept.note(snapshotOf(t, crd("new")+claim+"\n{kind: Service, metadata: {name: a}}"), true)
	kept.note(snapshotOf(t, crd("old")), false)
	if diff := cmp.Diff(snapshotOf(t, crd("new")+claim), kept.over(snapshot{})); diff != "" {
		t.Errorf("after an uninstall (-want +got):\n%s", diff)
	}
}
