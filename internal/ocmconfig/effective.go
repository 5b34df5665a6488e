package ocmconfig

import (
	"slices"

	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Effective are the configs that OCM renders an add-on from. Each is zero if there is none.
type Effective struct {
	Template, Config v1alpha1.ConfigReference
	// DefaultTemplate is the ClusterManagementAddOn's, from which OCM takes the update strategies.
	DefaultTemplate v1alpha1.ConfigReference
	// ConfigBefore is the AddOnDeploymentConfig that counts until then.
	ConfigBefore v1alpha1.ConfigReference
}

// EffectiveAfter returns the configs that count once a release is handed to OCM. previous may be nil. placed are
// those of the last of the add-on's Placements that selects the cluster.
//
// It reads no status and no ManifestWork: the cluster may write those, and could then have any config sent to it.
func (s State) EffectiveAfter(release, previous *v1alpha1.AddOnRelease, placed []addonv1beta1.AddOnConfig) Effective {
	var own, defaults []addonv1beta1.AddOnConfig
	if s.AddOn != nil {
		own = s.AddOn.Spec.Configs
	}
	if s.Management != nil {
		defaults = s.Management.Spec.DefaultConfigs
	}
	all := slices.Concat(Pin(own, release, previous), placed, defaults)
	return Effective{
		Template: firstOf(all, v1alpha1.ConfigTemplate), Config: firstOf(all, v1alpha1.ConfigDeployment),
		DefaultTemplate: firstOf(defaults, v1alpha1.ConfigTemplate),
		ConfigBefore:    firstOf(slices.Concat(own, placed, defaults), v1alpha1.ConfigDeployment),
	}
}

// firstOf returns the first config of a kind, since OCM renders a template with no other.
func firstOf(configs []addonv1beta1.AddOnConfig, resource v1alpha1.ConfigResource) v1alpha1.ConfigReference {
	for _, config := range configs {
		// A default with no name only declares that the add-on supports the kind.
		named := config.Name != "" && config.Name != addonv1beta1.ReservedNoDefaultConfigName && !IsPlaceholder(config)
		if named && config.Group == addonv1beta1.GroupName && config.Resource == string(resource) {
			return Reference(resource, config.Namespace, config.Name)
		}
	}
	return v1alpha1.ConfigReference{}
}
