package catalog

import (
	"cmp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func TestRecommendationsFollowTheCharts(t *testing.T) {
	clusters := []string{"v1.20.15-gke.3400", "v1.30.2-eks-1552ad0", "v1.31.4+k3s1", ""}
	type given struct {
		catalog *v1alpha1.AddOnCatalog
		// top is the release of 3.0.0.
		top *v1alpha1.AddOnRelease
	}
	const all, withoutTop = "1.0.0 2.1.0 3.0.0 1.0.0", "1.0.0 2.1.0 2.1.0 1.0.0"
	for name, c := range map[string]struct {
		edit func(given)
		// want has a version for each of the clusters.
		want string
	}{
		"by the charts":               {func(given) {}, all},
		"an upper bound":              {func(g given) { g.top.Status.KubernetesVersion = ">= 1.19.0-0 < 1.31.0-0" }, "3.0.0 3.0.0 2.1.0 1.0.0"},
		"the spec's range wins":       {func(g given) { g.top.Spec.KubernetesVersion = ">=1.32" }, withoutTop},
		"a malformed range":           {func(g given) { g.top.Status.KubernetesVersion = "recent" }, withoutTop},
		"a chart that is not read":    {func(g given) { g.top.Status.KubernetesVersion, g.top.Status.ContentsDigest = "", "" }, withoutTop},
		"a release that is not ready": {func(g given) { g.top.Status.Conditions = nil }, withoutTop},
		"deprecated":                  {func(g given) { g.top.Spec.Deprecated = true }, withoutTop},
		"newer than the hub's":        {func(g given) { g.catalog.Spec.HubVersion = "2.1.0" }, withoutTop},
		"undone": {func(g given) {
			g.catalog.Status.SpentVersions = []v1alpha1.SpentVersion{{Version: "3.0.0", Cause: v1alpha1.SpentUndone}}
		}, withoutTop},
		"a list by hand stands alone": {func(g given) {
			g.catalog.Spec.Recommended = []v1alpha1.Recommendation{{KubernetesVersion: "1.30.x", Version: "2.0.0"}}
		}, "- 2.0.0 - -"},
		"no discovery": {func(g given) { g.catalog.Spec.Discover = nil }, "- - - -"},
		"restored":     {func(g given) { g.catalog.Labels = map[string]string{v1alpha1.VeleroRestoreLabel: "x"} }, "- - - -"},
	} {
		var releases []v1alpha1.AddOnRelease
		for _, r := range [][2]string{{"3.0.0", ">=1.31.0-0"}, {"4.0.0-rc.1", ""}, {"2.1.0", ">=1.21.0-0"}, {"2.0.0", ">=1.21.0-0"}, {"1.0.0", ""}, {"0.9.0", "<1.21"}} {
			release := v1alpha1.AddOnRelease{Spec: v1alpha1.AddOnReleaseSpec{AddOn: "hello", Version: v1alpha1.Version(r[0]), Helm: &v1alpha1.HelmDelivery{}}}
			release.Status.KubernetesVersion, release.Status.ContentsDigest = v1alpha1.Range(r[1]), "sha256:read"
			release.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
			releases = append(releases, release)
		}
		catalog := &v1alpha1.AddOnCatalog{ObjectMeta: metav1.ObjectMeta{Name: "hello"}, Spec: v1alpha1.AddOnCatalogSpec{Discover: &v1alpha1.Discovery{}}}
		catalog.Spec.Discover.Chart = "oci://registry.example/hello"
		c.edit(given{catalog, &releases[0]})
		catalog.Status.Recommended = recommend(catalog, policy.NewReleaseSet("hello", releases))
		var got []string
		for _, kubernetes := range clusters {
			got = append(got, string(cmp.Or(policy.Recommend(policy.Recommendations(catalog, "hello"), "hello", kubernetes), "-")))
		}
		if strings.Join(got, " ") != c.want || len(catalog.Status.Recommended) > 3 {
			t.Errorf("%s: got %v, want %s, from %v", name, got, c.want, catalog.Status.Recommended)
		}
	}
}
