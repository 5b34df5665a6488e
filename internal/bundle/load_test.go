package bundle

import (
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestReleasesThatTheHubHasAlready(t *testing.T) {
	const to, pushed = "oci://inside.example/p", "oci://inside.example/p/r.example/app"
	saved := releaseOf(v1alpha1.ChartSource{Chart: "oci://r.example/app", Digest: "sha256:manifest"})
	inventory := &Inventory{Releases: []Release{{Name: saved.Name, Spec: saved.Spec, ArchiveDigest: "sha256:archive"}}}
	plan := func(has v1alpha1.AddOnRelease) (*Loaded, error) {
		return inventory.planReleases([]v1alpha1.AddOnRelease{has}, LoadOptions{To: to})
	}
	for _, tc := range []struct {
		has     v1alpha1.ChartSource
		warning string
	}{
		{v1alpha1.ChartSource{Chart: pushed, Digest: "sha256:manifest"}, ""},
		{v1alpha1.ChartSource{Chart: pushed}, ""},
		{v1alpha1.ChartSource{Chart: pushed, PlainHTTP: true}, "keeps its own"},
		{saved.Spec.Helm.ChartSource, "keeps its own address"},
		{v1alpha1.ChartSource{Repository: "https://r.example", Chart: "app", Digest: "sha256:archive"}, "keeps its own address"},
	} {
		has := releaseOf(tc.has)
		loaded, err := plan(has)
		must(t, err)
		warned := strings.Join(loaded.Warnings, "")
		if len(loaded.Created) != 0 || len(loaded.Existing) != 1 || (warned == "") != (tc.warning == "") || !strings.Contains(warned, tc.warning) {
			t.Errorf("with %+v: %+v", tc.has, loaded)
		}
		equal(t, "the hub's digest", has.Spec.Helm.Digest, tc.has.Digest)
	}

	_, err := plan(releaseOf(v1alpha1.ChartSource{Chart: "oci://r.example/app"}))
	refused(t, err, "no digest yet")
	early := releaseOf(v1alpha1.ChartSource{Chart: pushed})
	early.Spec.Helm.Namespace = "other"
	_, err = plan(early)
	refused(t, err, "another helm.namespace")
}

func TestRulesThatWouldLeadToDockerHubAreWarnedOf(t *testing.T) {
	inventory := &Inventory{Entries: []Entry{{Kind: KindImage, Repository: "quay.io/web"}}}
	for to, warnings := range map[string]int{"oci://registry/p": 1, "oci://registry": 1, "oci://registry:5000/p": 0, "oci://registry.example": 0} {
		loaded, err := inventory.planReleases(nil, LoadOptions{To: to})
		must(t, err)
		equal(t, "warnings for "+to, len(loaded.Warnings), warnings)
	}
}
