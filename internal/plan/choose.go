package plan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// listedVersions bounds the valid versions that a refusal names.
const listedVersions = 20

// choice is a request to bring a cluster to a version.
type choice struct {
	// to is the version asked for, as it was typed.
	to v1alpha1.Version
	// current is the last good version, if there is one.
	current v1alpha1.Version
	// standing is true for a pin that had this version before, which a later
	// deprecation therefore does not affect.
	standing bool
	// location is the pin's own, if it has one.
	location v1alpha1.PinLocation
}

// Open says why a version is closed to new pins on any cluster, or returns nil.
func Open(releases policy.ReleaseSet, v v1alpha1.Version) *policy.Refusal {
	_, refusal := choose(releases, choice{to: v})
	return refusal
}

// choose returns the release that a choice leads to, or the first reason why
// it may not happen.
func choose(releases policy.ReleaseSet, c choice) (*v1alpha1.AddOnRelease, *policy.Refusal) {
	to, err := version.Parse(c.to)
	if err != nil {
		return nil, policy.Refuse(v1alpha1.ReasonInvalidVersion, "%v. %s", err, choices(releases))
	}
	release := releases.Release(to)
	if release == nil {
		return nil, policy.Refuse(v1alpha1.ReasonUnknownVersion, "%s has no release %s. %s", releases.AddOn, to, choices(releases))
	}
	if release.Spec.Deprecated && !c.standing && to != c.current {
		return nil, policy.Refuse(v1alpha1.ReasonDeprecatedVersion, "%s %s is deprecated. %s", releases.AddOn, to, choices(releases))
	}
	if current := releases.Release(c.current); current != nil {
		if refusal := policy.Relocated(c.location.SiteOf(&current.Spec), c.location.SiteOf(&release.Spec)); refusal != nil {
			return nil, refusal
		}
	}
	return release, nil
}

// unsupported refuses the settings of a pin that its release's delivery has no use for.
func unsupported(releases policy.ReleaseSet, pin *v1alpha1.AddOnPinSpec, release *v1alpha1.AddOnRelease) *policy.Refusal {
	delivery := release.Spec.Site().Delivery
	if delivery == v1alpha1.DeliveryHelm {
		return nil
	}
	if set, _ := values.FromRaw(pin.Values); len(set) > 0 || len(pin.ValuesFrom) > 0 || pin.Location != (v1alpha1.PinLocation{}) {
		return policy.Refuse(v1alpha1.ReasonInvalidValues,
			"values, valuesFrom and location are for Helm releases, and OCM delivers %s: use an AddOnDeploymentConfig", releases.AddOn)
	}
	if profile := profileOf(pin); len(pin.Patches)+len(profile.Layers)+len(profile.Patches)+len(profile.Secrets) > 0 {
		return TakesNoSettings(release)
	}
	if pin.AdoptFrom != "" && releases.Release(pin.AdoptFrom) == nil {
		return policy.Refuse(v1alpha1.ReasonUnknownVersion,
			"adoptFrom names %s, of which there is no release to return to after a failure. Create it, or remove adoptFrom", pin.AdoptFrom)
	}
	if delivery == v1alpha1.DeliveryAgent && pin.DeletionPolicy == v1alpha1.DeletionUninstall {
		return policy.Refuse(v1alpha1.ReasonAddOnNotOwned, "the agent cannot be uninstalled through its pin: delete its ManagedClusterAddOn")
	}
	return nil
}

// TakesNoSettings says why a release cannot have patches, or anything from a profile but its version, or returns nil.
func TakesNoSettings(release *v1alpha1.AddOnRelease) *policy.Refusal {
	if release.Spec.Site().Delivery == v1alpha1.DeliveryHelm {
		return nil
	}
	return policy.Refuse(v1alpha1.ReasonInvalidValues,
		"patches, and a profile's values and secrets, are for Helm releases, and OCM delivers %s: use an AddOnDeploymentConfig", release.Spec.AddOn)
}

func choices(releases policy.ReleaseSet) string {
	valid := releases.Valid()
	switch {
	case len(valid) > 0:
		return "Valid versions: " + message.List(valid, listedVersions)
	case slices.ContainsFunc(releases.All(), policy.FoundUntrusted):
		return "All its versions are deprecated or lack a trusted signature: sign one, or publish another"
	case len(releases.All()) > 0:
		return "All its versions are deprecated: publish another"
	case !v1alpha1.IsAddOnName(releases.AddOn) && v1alpha1.InstanceOf(releases.AddOn) != "":
		return fmt.Sprintf("An instance is named ADDON.INSTANCE, in at most 63 characters, of which INSTANCE is at most %d lower-case letters, digits and hyphens", v1alpha1.MaxHelmReleaseName)
	case v1alpha1.InstanceOf(releases.AddOn) != "":
		return fmt.Sprintf("An instance needs a release of %q with helm.allowInstances, and another name than that add-on's own Helm release", v1alpha1.BaseAddOn(releases.AddOn))
	default:
		return fmt.Sprintf("No AddOnRelease names the add-on %q: check the pin's name, or create the release first", releases.AddOn)
	}
}

// unusable says why no cluster can be sent a release yet.
func unusable(release *v1alpha1.AddOnRelease) *policy.Refusal {
	if errs := policy.CheckRelease(release); len(errs) > 0 {
		return policy.Refuse(v1alpha1.ReasonInvalidRelease, "AddOnRelease %s: %v", release.Name, errs.ToAggregate())
	}
	ready := meta.FindStatusCondition(release.Status.Conditions, v1alpha1.ConditionReady)
	switch delivery := release.Spec.Site().Delivery; {
	case delivery == v1alpha1.DeliveryAgent || (delivery == v1alpha1.DeliveryHelm && release.Spec.Helm.Digest != ""):
		return nil
	case ready == nil:
		return policy.Refuse(v1alpha1.ReasonWaitingForRelease, "the hub is resolving the digest of AddOnRelease %s", release.Name)
	case ready.Status != metav1.ConditionTrue:
		return policy.Refuse(v1alpha1.Reason(ready.Reason), "AddOnRelease %s: %s", release.Name, ready.Message)
	default:
		return nil
	}
}
