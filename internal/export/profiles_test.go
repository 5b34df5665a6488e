package export

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// withProfiles returns a hub on which the profile stores gives a and b to the clusters s1 to s5.
func withProfiles(t *testing.T) Inventory {
	t.Helper()
	found := func(addOn, version string) string {
		return `metadata: {name: ` + addOn + `-` + version + `, labels: {OURS/discovered: "true"}}, spec: {addOn: ` + addOn + `, version: ` + version + `, helm: {chart: c}}`
	}
	all := Inventory{
		profiles: storedAs[v1alpha1.AddOnProfile](t, `metadata: {name: stores}, spec: {clusters: {matchers: [{value: s., isRegex: true}]}, addOns: [
			{name: a, version: 2.0.0, values: {id: "${{ cluster.name }}"}}, {name: b, version: 1.0.0, secrets: [{name: token, key: values.yaml}]}]}, status: {revision: 1}`),
		releases: storedAs[v1alpha1.AddOnRelease](t, found("a", "1.0.0"), found("a", "2.0.0"), found("a", "3.0.0"), found("b", "1.0.0"), found("c", "1.0.0")),
		catalogs: storedAs[v1alpha1.AddOnCatalog](t, `metadata: {name: a}, spec: {discover: {chart: c}}`, `metadata: {name: b}, spec: {discover: {chart: c}}`),
	}
	for _, name := range []string{"left", "s1", "s2", "s3", "s4", "s5"} {
		all.clusters = append(all.clusters, &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	stores := profile.Of(all.profiles[0].object)
	made := func(cluster int, metadata, spec string) string {
		given, refusal := stores.Revision.Render("a", all.clusters[cluster])
		if refusal != nil {
			t.Fatal(refusal.Message)
		}
		name, both := all.clusters[cluster].Name, "revision: 1, version: 2.0.0, digest: '"+string(given.Digest)+"'"
		return "metadata: {namespace: " + name + ", name: a, " + metadata + "}, spec: {timeout: 10m, retry: x, offer: {profile: stores, " + both + "}, " +
			"profile: {name: stores, layers: [{values: {id: " + name + "}}], " + both + "}, " + spec + "}"
	}
	all.pins = storedAs[v1alpha1.AddOnPin](t,
		made(0, "", "desiredVersion: 2.0.0"),
		made(1, "", "desiredVersion: 2.0.0"),
		made(2, "", "desiredVersion: 2.0.0, values: {password: hunter2}, hold: {reason: r}"),
		made(3, "", "desiredVersion: 1.0.0"),
		made(4, "labels: {kustomize.toolkit.fluxcd.io/name: fleet}", "desiredVersion: 2.0.0"),
		`metadata: {namespace: s1, name: b}, spec: {desiredVersion: 1.0.0, offer: {profile: gone}, profile: {name: gone, secrets: [{name: s, copy: pinion-copy-x}]}}`,
		`metadata: {namespace: s1, name: c}, spec: {desiredVersion: 1.0.0, offer: {profile: stores}, profile: {name: stores, layers: [{values: {k: v}}]}}`)
	removed := profile.Cluster{ManagedCluster: all.clusters[5], Pins: []*v1alpha1.AddOnPin{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}}
	stores.Status.SeenPins = all.fleet().SeenPins(stores, []profile.Cluster{removed}, nil)
	return all
}

func TestExportLeavesToAProfileOnlyThePinsThatItMakes(t *testing.T) {
	exported, err := withProfiles(t).Prepare(nil)
	must(t, err)
	var order []string
	for _, o := range kustomized(t, exported.files) {
		order = append(order, o.GetNamespace()+"/"+o.GetName())
	}
	wantEqual(t, "the order", order, []string{"/a-1.0.0", "/a-2.0.0", "/b-1.0.0", "/c-1.0.0", "/a", "/b", "left/a", "s1/b", "s1/c", "s4/a", "/stores"})
	wantEqual(t, "what is left out", exported.LeftOut, []string{
		"Left out " + omittedObjects[omitDiscovered] + ": a-3.0.0.", "Left out pins that their profile makes: s1/a, s2/a, s3/a.",
	})
	want := []string{"secrets/pinion-copy-x, secrets/token", "the files of left/a, s1/b, s1/c, s4/a hold", "would lose: s2/a (hold, values).", "no file records: s3/a.",
		"owns their files: s1/b, s4/a.", "create again: s5/a."}
	if !slices.EqualFunc(exported.Caveats, want, strings.Contains) {
		t.Errorf("the caveats are %q, want %q", exported.Caveats, want)
	}
	for name, phrase := range map[string]string{"clusters/left/a.yaml": "id: left", "clusters/s1/c.yaml": "k: v", "clusters/_profiles/stores.yaml": "${{ cluster.name }}"} {
		if text := string(exported.files[name]); !strings.Contains(text, phrase) || strings.Contains(text, "offer") || strings.Contains(text, "status") {
			t.Errorf("%s should have %q, and neither an offer nor a status:\n%s", name, phrase, text)
		}
	}
}

func TestAnExportOfSomeAddOnsHasOnlyWholeProfiles(t *testing.T) {
	part, err := withProfiles(t).Prepare([]string{"b"})
	must(t, err)
	wantEqual(t, "what is left out", part.LeftOut, []string{"Left out profiles that have other add-ons too: stores."})
	if said := strings.Join(part.Caveats, "\n"); strings.Contains(said, "/a") {
		t.Errorf("it speaks of another add-on: %s", said)
	}
	whole, err := withProfiles(t).Prepare([]string{"a", "b"})
	must(t, err)
	wantEqual(t, "the profiles", whole.Profiles, 1)
}

func TestExportWritesNoSecretOfAProfile(t *testing.T) {
	_, err := Inventory{
		profiles: storedAs[v1alpha1.AddOnProfile](t, `metadata: {name: p}, spec: {addOns: [{name: a, values: {password: hunter2}}]}`),
		pins:     storedAs[v1alpha1.AddOnPin](t, `metadata: {namespace: s1, name: a}, spec: {offer: {profile: gone}, profile: {layers: [{values: {token: hunter2}}]}}`),
	}.Prepare(nil)
	const want = "AddOnProfile p: password in spec.addOns[0].values\nAddOnPin s1/a: token in spec.profile.layers[0].values\n"
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestExportWarnsOfAProfileThatAnotherHubWouldRefuse(t *testing.T) {
	all := withProfiles(t)
	all.releases[3].object.Spec.Deprecated = true
	all.profiles[0].object.Labels = map[string]string{v1alpha1.VeleroRestoreLabel: "r"}
	if got := all.profilesRefusedWhenNew(); len(got) != 1 || !strings.Contains(got[0], "stores: spec.addOns[1].version: b 1.0.0 is deprecated") {
		t.Errorf("got %q", got)
	}
}

func TestExportWarnsOfPinsThatAreBehindTheirProfile(t *testing.T) {
	all := withProfiles(t)
	all.profiles[0].object.Spec.AddOns[0].Values.Raw = []byte(`{"id": "not rolled out"}`)
	if said := strings.Join(all.profileCaveats(), "\n"); !strings.Contains(said, "that they have now: s1/a, s2/a, s3/a.") {
		t.Errorf("got %s", said)
	}
}
