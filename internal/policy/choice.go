package policy

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Choices returns the versions that the hub may choose for a cluster by itself, highest first.
// It leaves out those that are withdrawn, unusable or newer than the add-on's hub controller.
func Choices(catalog *v1alpha1.AddOnCatalog, releases ReleaseSet, prereleases bool) []v1alpha1.Version {
	return slices.DeleteFunc(releases.Valid(), func(v v1alpha1.Version) bool {
		release := releases.Release(v)
		return !Eligible(catalog, release, prereleases) || meta.IsStatusConditionTrue(release.Status.Conditions, v1alpha1.ConditionStalled)
	})
}

// Eligible reports whether a release would be among the [Choices] if the hub had found nothing against it.
func Eligible(catalog *v1alpha1.AddOnCatalog, release *v1alpha1.AddOnRelease, prereleases bool) bool {
	v := release.Spec.Version
	return !Withdrawn(release) && (prereleases || !version.Prerelease(v)) && !version.Lower(CatalogSettings(catalog).HubVersion, v)
}

// Usable reports whether the hub has found nothing against a release, under the signers that its catalog has now.
func Usable(catalog *v1alpha1.AddOnCatalog, release *v1alpha1.AddOnRelease) bool {
	return meta.IsStatusConditionTrue(release.Status.Conditions, v1alpha1.ConditionReady) && Unverified(release, catalog.Spec.Signatures) == nil
}

// KubernetesIn reports whether the version that a cluster reports is in a range. An absent range holds even a cluster that reports none.
func KubernetesIn(reported string, within v1alpha1.Range) bool {
	return within == "" || version.In(version.Kubernetes(reported), within)
}

// Unsuited says why an automatic upgrade does not choose a release, which may be nil, for a
// pin on a cluster that reports a version of Kubernetes. It returns nil if it may.
func Unsuited(release *v1alpha1.AddOnRelease, pin *v1alpha1.AddOnPin, kubernetes string) *Refusal {
	if release == nil || KubernetesIn(kubernetes, release.KubernetesRange()) {
		return nil
	}
	// Only a waiver with waiveFor outlasts the move, and none gets past the chart's own range.
	moved := *pin
	moved.Spec.DesiredVersion = release.Spec.Version
	if pin.Spec.WaiveFor != "" && Waived(&moved).Has(v1alpha1.CheckUnsupportedKubernetes) && KubernetesIn(kubernetes, release.Status.KubernetesVersion) {
		return nil
	}
	return Refuse(v1alpha1.ReasonUnsupportedKubernetes, "%s %s is for Kubernetes %s, and the cluster reports %s",
		release.Spec.AddOn, release.Spec.Version, release.KubernetesRange(), cmp.Or(kubernetes, "no version yet"))
}
