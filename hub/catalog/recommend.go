package catalog

import (
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// recommend works out the recommendations of a catalog that discovers its releases and has no list of its own.
// The first line that fits a cluster has the highest release that is for its Kubernetes.
func recommend(catalog *v1alpha1.AddOnCatalog, releases policy.ReleaseSet) (lines []v1alpha1.Recommendation) {
	if catalog.Spec.Discover == nil || len(catalog.Spec.Recommended) > 0 || policy.Suspended(catalog) != nil {
		return nil
	}
	for _, v := range policy.Choices(catalog, releases, false) {
		release := releases.Release(v)
		within := release.KubernetesRange()
		unread := release.Spec.Helm != nil && release.Status.ContentsDigest == "" && within == ""
		undone := slices.ContainsFunc(catalog.Status.SpentVersions, func(s v1alpha1.SpentVersion) bool { return s.Version == v && s.Cause == v1alpha1.SpentUndone })
		repeats := slices.ContainsFunc(lines, func(line v1alpha1.Recommendation) bool { return line.KubernetesVersion == within })
		if unread || undone || repeats || !policy.Usable(catalog, release) {
			continue
		}
		lines = append(lines, v1alpha1.Recommendation{KubernetesVersion: within, Version: v})
		if within == "" || len(lines) == v1alpha1.MaxRecommendations {
			break
		}
	}
	return lines
}
