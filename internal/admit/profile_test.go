package admit

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/audit"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
	"github.com/pinion-fleet/pinion/test/pintest"
)

const (
	stores   = "clusters: {labelSelector: {matchLabels: {kind: store}}}"
	restored = "labels: {velero.io/restore-name: r}"
	byFlux   = `managedFields: [{manager: kustomize-controller, operation: Apply, fieldsV1: {"f:spec": {"f:addOns": {}}}}]`
)

// profileWith returns the profile p of the stores, with some metadata.
func profileWith(t *testing.T, metadata, spec string) *v1alpha1.AddOnProfile {
	t.Helper()
	return &pintest.Typed[v1alpha1.AddOnProfile](t, "metadata: {name: p, "+metadata+"}, spec: {"+stores+", "+spec+"}")[0]
}

func testHub(t *testing.T) Hub {
	t.Helper()
	return Hub{
		Releases: pintest.Typed[v1alpha1.AddOnRelease](t,
			`spec: {addOn: db, version: 0.9.0, helm: {chart: c}, deprecated: true}`,
			`spec: {addOn: db, version: 1.0.0, helm: {chart: c}}`,
			`spec: {addOn: db, version: 2.0.0, helm: {chart: c}}`,
			`metadata: {name: db-3, deletionTimestamp: "2027-01-01T00:00:00Z"}, spec: {addOn: db, version: 3.0.0, helm: {chart: c}}`,
			`spec: {addOn: app, version: 1.0.0, helm: {chart: c}, requires: [{addOn: db, version: ">=2.0.0"}]}`,
			`spec: {addOn: web, version: 1.0.0, helm: {chart: c}, requires: [{addOn: pinion-agent}, {addOn: dns}, {addOn: cni}]}`,
			`spec: {addOn: dns, version: 1.0.0, helm: {chart: c}}`,
			`spec: {addOn: ocm, version: 1.0.0, configs: [{resource: addontemplates, name: t}]}`),
		Profiles: pintest.Typed[v1alpha1.AddOnProfile](t,
			`metadata: {name: europe}, spec: {clusters: {matchers: [{key: region, value: eu}]}, addOns: [{name: dns, version: 1.0.0}]}`,
			`metadata: {name: america}, spec: {clusters: {matchers: [{key: region, value: us}]}, addOns: [{name: dns, version: 1.0.0}]}`,
			`metadata: {name: old}, spec: {clusters: {matchers: [{value: none}]}, addOns: [{name: gone, version: 1.0.0}]}`),
		Clusters:  []*clusterv1.ManagedCluster{{ObjectMeta: metav1.ObjectMeta{Name: "paris", Labels: map[string]string{"kind": "store", "region": "eu"}}}},
		Pinned:    sets.New("cni"),
		Revisions: []profile.Source{profile.SourceOf(profileWith(t, "", "addOns: [{name: db, version: 0.9.0}]"))},
	}
}

// wantVerdict compares the beginning of each fault, and then of each warning.
func wantVerdict(t *testing.T, v Verdict, want ...string) {
	t.Helper()
	var got []string
	for _, fault := range v.Faults {
		got = append(got, fault.Field+": "+fault.Detail)
	}
	for _, warning := range v.Warnings {
		got = append(got, "warning "+warning.String())
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}

func TestProfiles(t *testing.T) {
	const (
		first      = "spec.addOns[0].version: "
		unknown    = first + "db has no release 1.1.0. Valid versions: "
		deprecated = first + "db 0.9.0 is deprecated"
		forHelm    = ": patches, and a profile's values and secrets, are for Helm releases"
	)
	db := func(version, more string) string {
		return "addOns: [{name: db, version: " + version + ", " + more + "}]"
	}
	for name, tc := range map[string]struct {
		oldMetadata, old, metadata, spec string
		want                             []string
	}{
		"a sound profile":      {spec: db("v1.0.0", "") + ", rollout: {waves: [{name: a}]}"},
		"an unknown release":   {spec: db("1.1.0", ""), want: []string{unknown}},
		"a deprecated release": {spec: db("0.9.0", ""), want: []string{deprecated}},
		"a deleted release":    {spec: db("3.0.0", ""), want: []string{"warning the AddOnRelease db-3 has been deleted"}},
		"a range, said once":   {spec: db("1.x", ""), want: []string{first}},
		"a bad expression":     {spec: db("1.0.0", `values: {a: "${{ nam }}"}`), want: []string{"spec.addOns[0].values.a: ${{ nam }}"}},
		"a habit":              {spec: db("1.0.0", `values: {a: "{{ .Cluster.Name }}"}`), want: []string{"warning spec.addOns[0].values.a: {{ .Cluster.Name }} is not filled in"}},
		"bad waves":            {spec: db("1.0.0", "") + ", rollout: {waves: [{name: a, maxConcurrency: 0}]}", want: []string{"spec.rollout.waves[0].maxConcurrency: "}},

		"a version that stays, elsewhere in the list": {old: db("0.9.0", ""), spec: "addOns: [{name: ocm, version: 1.0.0}, {name: db, version: v0.9.0, values: {a: 1}}]"},
		"a fault that stays":                          {old: db("1.0.0", `values: {a: "${{"}`), spec: db("2.0.0", `values: {a: "${{", b: "${{"}`), want: []string{"spec.addOns[0].values.b: "}},
		"a restore":                                   {metadata: restored, spec: db("1.1.0", ""), want: []string{"warning " + first + "the restored profile"}},
		"an edit after a restore":                     {oldMetadata: restored, old: db("1.0.0", ""), metadata: restored, spec: db("1.1.0", ""), want: []string{unknown}},
		"a revert in Git":                             {old: db("1.0.0", ""), metadata: byFlux, spec: db("0.9.0", ""), want: []string{"warning " + first + "the reverted profile"}},
		"a revert by hand":                            {old: db("1.0.0", ""), spec: db("0.9.0", ""), want: []string{deprecated}},
		"a slip in Git":                               {old: db("1.0.0", ""), metadata: byFlux, spec: db("1.1.0", ""), want: []string{unknown}},

		"OCM's add-on by version": {spec: "addOns: [{name: ocm, version: 1.0.0, values: {}}], images: [{from: docker.io, to: m.example}]", want: []string{"warning spec.images: does not reach ocm"}},
		"OCM's add-on with settings": {
			spec: `addOns: [{name: ocm, version: 1.0.0, values: {a: 1}, overrides: [{name: o, ` + stores + `, secrets: [{name: s}], patches: [{target: {kind: Job}, patch: "a: 1"}]}]}]`,
			want: []string{"spec.addOns[0].values" + forHelm, "spec.addOns[0].overrides[0].patches" + forHelm, "spec.addOns[0].overrides[0].secrets" + forHelm},
		},

		"a requirement that is met":  {spec: "addOns: [{name: app, version: 1.0.0}, {name: db, version: 2.0.0}]"},
		"one that others may meet":   {spec: "addOns: [{name: web, version: 1.0.0}]"},
		"one that is waived":         {spec: "addOns: [{name: app, version: 1.0.0, waive: [RequirementNotMet]}]"},
		"one that nothing has":       {spec: "addOns: [{name: app, version: 1.0.0}]", want: []string{"warning " + first + "a cluster that has only this profile would wait: app 1.0.0 requires db"}},
		"one at another version":     {spec: "addOns: [{name: app, version: 1.0.0}, {name: db, version: 1.0.0}]", want: []string{"warning " + first + "a cluster that has only"}},
		"an overlap on some cluster": {spec: "addOns: [{name: dns, version: 1.0.0}]", want: []string{"warning spec.clusters: the profile europe also has dns for paris."}},
	} {
		t.Run(name, func(t *testing.T) {
			var old *v1alpha1.AddOnProfile
			if tc.old != "" {
				old = profileWith(t, tc.oldMetadata, tc.old)
			}
			wantVerdict(t, Profile(old, profileWith(t, tc.metadata, tc.spec), testHub(t)), tc.want...)
		})
	}

	hub := testHub(t)
	hub.UnusableSecrets = []*policy.Refusal{policy.Refuse(v1alpha1.ReasonSecretUnusable, "no s")}
	wantVerdict(t, Profile(nil, profileWith(t, "", db("1.0.0", "secrets: [{name: s}]")), hub), "warning no s. Until then")
}

func TestRolloutsOfProfiles(t *testing.T) {
	draft := func(name, addOn string) string {
		return "profile: " + name + ", dryRun: true, draft: {" + stores + ", addOns: [{" + addOn + "}]}"
	}
	for spec, want := range map[string][]string{
		"profile: europe":                          nil,
		"profile: eruope":                          {"spec.profile: there is no AddOnProfile eruope. Create it first, or name one of america, europe"},
		draft("new", "name: db, version: 1.0.0"):   nil,
		draft("old", "name: gone, version: 1.0.0"): nil,
		draft("new", `name: db, version: 1.1.0, values: {a: "${{ nam }}"}`): {"spec.draft.addOns[0].values.a: ", "spec.draft.addOns[0].version: db has no release"},
	} {
		wantVerdict(t, NewRollout(&pintest.Typed[v1alpha1.AddOnRollout](t, "spec: {"+spec+"}")[0], testHub(t)), want...)
	}
}

func TestUnquotedVersionsInLists(t *testing.T) {
	for _, tc := range []struct{ kind, spec, want string }{
		{"AddOnProfile", "addOns: [{version: 1.0.0}, 7, {version: 1.10}]", "spec.addOns[2].version"},
		{"AddOnProfile", "addOns: [{valuesFor: 2}]", "spec.addOns[0].valuesFor"},
		{"AddOnRollout", "draft: {addOns: [{version: 1.10}]}", "spec.draft.addOns[0].version"},
		{"AddOnRollout", "targets: [{version: 1.10}]", "spec.targets[0].version"},
	} {
		errs := Mutate(pintest.Objects(t, tc.kind, "spec: {"+tc.spec+"}")[0], &unstructured.Unstructured{}, audit.Writer{}, time.Time{})
		if len(errs) != 1 || errs[0].Field != tc.want || !strings.Contains(errs[0].Detail, "cannot tell 1.10 from 1.1") {
			t.Errorf("%s: %v, want a fault in %s", tc.spec, errs, tc.want)
		}
	}
}
