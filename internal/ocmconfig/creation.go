package ocmconfig

import (
	"cmp"
	"slices"

	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// PlaceholderName is that of a config which does not exist. OCM installs nothing from a ManagedClusterAddOn
// that names it, and its installer is content, since it asks only that the ManagedClusterAddOn exists.
const PlaceholderName = "pinion-waiting-for-the-pin"

// AtCreation returns the configs with which a ManagedClusterAddOn is to be created, or to go on from its placeholder. pin and order may be nil.
//
// A first install gets the placeholder, and so waits for its step like any other. What has run on the
// cluster before comes back at once: OCM has removed it, or will if its ManifestWork stays away.
func AtCreation(addOn *addonv1beta1.ManagedClusterAddOn, pin *v1alpha1.AddOnPin, order *v1alpha1.AddOnOrder, releases policy.ReleaseSet) []addonv1beta1.AddOnConfig {
	var ordered v1alpha1.AddOnOrderSpec
	if order != nil {
		ordered = order.Spec
	}
	wanted := cmp.Or(ordered.Selection.Version, ordered.Version)
	waits := pin != nil && ordered.Selection.Version == "" && isFirstInstall(addOn, pin)
	if waits {
		wanted = cmp.Or(wanted, pin.Spec.DesiredVersion)
	}
	release := releases.Release(wanted)
	if release == nil || len(release.Spec.Configs) == 0 {
		return addOn.Spec.Configs
	}
	if waits {
		release = placeholderFor(release, addOn.Namespace)
	}
	return Pin(addOn.Spec.Configs, release, nil)
}

// isFirstInstall reports whether nothing says that the add-on has run on the cluster, or that its step has started.
func isFirstInstall(addOn *addonv1beta1.ManagedClusterAddOn, pin *v1alpha1.AddOnPin) bool {
	return pin.Status.CurrentVersion == "" && pin.Spec.AdoptFrom == "" && !v1alpha1.Restored(pin) && !v1alpha1.Restored(addOn) &&
		addOn.Labels[v1alpha1.CreatedLabel] != "true"
}

// placeholderFor returns a release that names the placeholder for each kind of config that a release has.
func placeholderFor(release *v1alpha1.AddOnRelease, cluster string) *v1alpha1.AddOnRelease {
	placeholder := &v1alpha1.AddOnRelease{}
	for _, ref := range release.Spec.Configs {
		ref.Name = PlaceholderName
		if ref.Namespace != "" {
			ref.Namespace = cluster
		}
		if !slices.Contains(placeholder.Spec.Configs, ref) {
			placeholder.Spec.Configs = append(placeholder.Spec.Configs, ref)
		}
	}
	return placeholder
}

// IsPlaceholder reports whether a config is there only to make OCM wait.
func IsPlaceholder(config addonv1beta1.AddOnConfig) bool { return config.Name == PlaceholderName }
