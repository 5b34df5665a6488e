package plan

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// migrated returns a layer of a pin's values after the migrations of every release up to one.
func migrated(releases policy.ReleaseSet, layer *runtime.RawExtension, upTo *v1alpha1.AddOnRelease) values.Values {
	v, _ := values.FromRaw(layer) // values that cannot be read are refused elsewhere
	if len(v) == 0 {
		return v
	}
	for _, release := range releases.All() {
		if !version.Lower(upTo.Spec.Version, release.Spec.Version) {
			v = values.Migrate(v, release.Spec.ValueMigrations)
		}
	}
	return v
}

// ValuesAt returns the values of a hop that the hub can read: the release's, then the profile's, then the pin's own.
func ValuesAt(releases policy.ReleaseSet, pin *v1alpha1.AddOnPinSpec, hop *v1alpha1.AddOnRelease) values.Values {
	return MergeLayers(LayersAt(releases, pin, hop))
}

// LayerAt returns a pin's own values, or a layer of its profile's, migrated for a hop.
// Overridden images were written for the last hop, so the others go without.
func LayerAt(releases policy.ReleaseSet, pin *v1alpha1.AddOnPinSpec, layer *runtime.RawExtension, hop *v1alpha1.AddOnRelease) values.Values {
	v := migrated(releases, layer, hop)
	if !version.Same(hop.Spec.Version, pin.DesiredVersion) {
		for _, path := range values.Versioned(v, hop.Spec.VersionedValues) {
			v = v.Without(path)
		}
	}
	return v
}

// profileOf returns what a pin's profile gives it, which is nothing if it has none.
func profileOf(pin *v1alpha1.AddOnPinSpec) v1alpha1.PinProfile {
	if pin.Profile == nil {
		return v1alpha1.PinProfile{}
	}
	return *pin.Profile
}

// patchesOf returns all of a pin's patches, in the order in which they apply.
func patchesOf(pin *v1alpha1.AddOnPinSpec) v1alpha1.Patches {
	return slices.Concat(profileOf(pin).Patches, pin.Patches)
}

// TargetAt returns what a cluster runs after one hop on its way to a target. That
// is the target's settings at the hop's version, less the overridden images, as in ValuesAt.
func TargetAt(releases policy.ReleaseSet, target v1alpha1.PinTarget, hop *v1alpha1.AddOnRelease) v1alpha1.PinTarget {
	var spec v1alpha1.AddOnPinSpec
	spec.SetTarget(target)
	withoutImages := func(layer *runtime.RawExtension) *runtime.RawExtension {
		if v := LayerAt(releases, &spec, layer, hop); !reflect.DeepEqual(v, migrated(releases, layer, hop)) {
			return v.Raw()
		}
		return layer
	}
	at := *target.DeepCopy()
	at.Version, at.Values, at.ValuesFor = version.Canonical(hop.Spec.Version), withoutImages(at.Values), ""
	if profile := at.Profile; profile != nil {
		layers := profile.Layers
		profile.Layers = nil
		for _, layer := range layers {
			kept := withoutImages(layer.Values)
			if kept != layer.Values {
				// These are no longer the settings that the profile asked for.
				profile.Digest = v1alpha1.SettingsDigest(Hash(string(profile.Digest), string(at.Version)))
			}
			if kept != nil {
				profile.Layers = append(profile.Layers, v1alpha1.ValuesLayer{Override: layer.Override, Values: kept})
			}
		}
	}
	return at
}
