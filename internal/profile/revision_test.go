package profile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func compileSpec(t *testing.T, spec string) *Revision {
	t.Helper()
	return Compile(SourceOf(&pintest.Typed[v1alpha1.AddOnProfile](t, "metadata: {name: p}, spec: {"+spec+"}")[0]), field.NewPath("spec"))
}

// specWith is a valid spec with more in its one add-on.
func specWith(more string) string {
	return "clusters: {all: true}, addOns: [{name: a, version: 1.0.0, " + more + "}]"
}

func TestCompileNamesEachFieldAtFault(t *testing.T) {
	const (
		at     = "spec.addOns[0]."
		prod   = "clusters: {labelSelector: {matchLabels: {stage: prod}}}"
		placed = "clusters: {placementRef: {namespace: n1, name: p}}"
		secret = "addOns: [{name: a, version: 1.0.0, secrets: [{name: s}]}]"
	)
	patched := func(text string) string {
		return specWith(fmt.Sprintf("patches: [{target: {kind: Deployment}, patch: %q}]", text))
	}
	// Each of want is a field, a space and a phrase. A warning's starts with "warning".
	for name, tc := range map[string]struct {
		spec string
		want []string
	}{
		"a sound profile": {spec: specWith(`values: {a: "${{ cluster.name }}", b: "{{ .Release.Name }}"}, overrides: [{name: p, `+prod+`, secrets: [{name: s}]}]`) +
			`, images: [{from: docker.io, to: "${{ cluster.labels.region }}.example"}]`},
		"no selector": {"clusters: {}, addOns: [{name: a, version: 1.0.0}]", []string{"spec.clusters all: true"}},
		"a range":     {"clusters: {all: true}, addOns: [{name: a, version: 1.x}]", []string{at + "version is a range"}},
		"options":     {specWith("valuesFor: soon, waive: [Nothing]"), []string{at + "valuesFor soon", at + "waive[0] Unsupported"}},
		"expressions": {specWith(`values: {a: [{b: "${{ nam }}"}]}, overrides: [{name: p, ` + prod + `, values: {c: "${{ 1"}}]`), []string{at + "values.a[0].b undeclared", at + "overrides[0].values.c has no }}"}},
		"overrides": {specWith("overrides: [{name: p, " + prod + "}, {name: p, clusters: {}}, {name: q, " + placed + "}]"),
			[]string{at + "overrides[1].name Duplicate", at + "overrides[1].clusters is empty", at + "overrides[2].clusters.placementRef select by label"}},
		"a Secret by Placement":       {placed + ", " + secret, []string{"spec.clusters.placementRef cannot decide"}},
		"a Secret by a derived label": {"clusters: {matchers: [{key: feature.open-cluster-management.io/addon-a, value: available}]}, " + secret, []string{"spec.clusters cannot decide"}},
		"images":                      {specWith("") + `, images: [{from: docker.io, to: "${{ nam }}"}]`, []string{"spec.images[0].to undeclared"}},
		"an expression in a patch":    {patched("spec:\n  replicas: ${{ nam }}"), []string{at + "patches[0].patch.spec.replicas undeclared"}},
		"one that breaks its YAML":    {patched("spec: {replicas: ${{ 1 }}}"), []string{at + "patches[0].patch needs quotes"}},
		"a Go template in a patch": {patched("metadata:\n  name: {{ .Cluster.Name }}"),
			[]string{at + "patches[0].patch ", "warning" + at + "patches[0].patch write ${{ cluster.name }}"}},
		"an expression in a target": {specWith(`patches: [{target: {kind: "${{ cluster.name }}"}, patch: "spec: {a: 1}"}]`), []string{at + "patches[0].target cannot hold"}},
		"a fault behind a bad patch": {specWith(`patches: [{patch: "[]"}, {target: {kind: Job}, patch: "a: ${{ nam }}"}]`),
			[]string{at + "patches[0].patch is empty", at + "patches[1].patch.a undeclared"}},
		"a habit":              {specWith(`values: {a: "${cluster.name}"}`), []string{"warning" + at + "values.a write ${{ cluster.name }}"}},
		"too many expressions": {specWith(`values: {a: "` + strings.Repeat("${{ 1 }}", MaxExpressions+1) + `"}`), []string{at + "values.a past the limit"}},
		"too large":            {specWith("values: {a: " + strings.Repeat("x", v1alpha1.MaxProfileBytes) + "}"), []string{"spec over the limit of 512 KiB"}},
	} {
		r := compileSpec(t, tc.spec)
		var got []string
		for _, fault := range r.Faults {
			got = append(got, fault.Error())
		}
		for _, warning := range r.Warnings {
			got = append(got, "warning"+warning.Field+": "+warning.Text)
		}
		if !slices.EqualFunc(got, tc.want, func(got, want string) bool {
			path, phrase, _ := strings.Cut(want, " ")
			return strings.HasPrefix(got, path+": ") && strings.Contains(got, phrase)
		}) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, tc.want)
		}
		if _, refusal := r.Render("a", &clusterv1.ManagedCluster{}); len(r.Faults) > 0 && (refusal == nil || refusal.Reason != v1alpha1.ReasonInvalidProfile) {
			t.Errorf("%s: it renders, with %v", name, refusal)
		}
	}
}

func TestAResultCannotChangeTheShapeOfAPatch(t *testing.T) {
	r := compileSpec(t, specWith(`patches: [{target: {kind: Job}, patch: "spec:\n  a: ${{ cluster.annotations.a }}\n  b: ${{ 1 + 1 }}"}]`))
	given, refusal := r.Render("a", &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"a": "1\n  hostPID: true"}}})
	if want := `{"spec":{"a":"1\n  hostPID: true","b":2}}`; refusal != nil || given.Patches[0].Patch != want {
		t.Errorf("got %+v (%v), want %s", given, refusal, want)
	}
}

func TestAClusterGetsNoMoreSecretsThanAPinCanHold(t *testing.T) {
	var overrides string
	for i := range v1alpha1.MaxPinSecrets + 1 {
		overrides += fmt.Sprintf("{name: o%d, clusters: {all: true}, secrets: [{name: s%[1]d}]},", i)
	}
	_, refusal := compileSpec(t, specWith("overrides: ["+overrides+"]")).Render("a", &clusterv1.ManagedCluster{})
	if refusal == nil || !strings.Contains(refusal.Message, "17 Secrets") {
		t.Errorf("got %v", refusal)
	}
}
