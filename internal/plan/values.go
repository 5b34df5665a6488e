package plan

import (
	"reflect"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// migrated returns a pin's values after the migrations of every release up to one.
func migrated(releases policy.ReleaseSet, pin *v1alpha1.AddOnPinSpec, upTo *v1alpha1.AddOnRelease) values.Values {
	v, _ := values.FromRaw(pin.Values) // values that cannot be read are refused elsewhere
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

// ValuesAt returns the values of a hop: the pin's over the release's.
func ValuesAt(releases policy.ReleaseSet, pin *v1alpha1.AddOnPinSpec, hop *v1alpha1.AddOnRelease) values.Values {
	base, _ := values.FromRaw(hop.Spec.Helm.Values) // CheckRelease has read them
	return values.Merge(base, ownValuesAt(releases, pin, hop))
}

// ownValuesAt returns a pin's values, migrated for a hop. Overridden images were
// written for the last hop, so the others go without.
func ownValuesAt(releases policy.ReleaseSet, pin *v1alpha1.AddOnPinSpec, hop *v1alpha1.AddOnRelease) values.Values {
	own := migrated(releases, pin, hop)
	if !version.Same(hop.Spec.Version, pin.DesiredVersion) {
		for _, path := range values.Versioned(own, hop.Spec.VersionedValues) {
			own = own.Without(path)
		}
	}
	return own
}

// TargetAt returns what a cluster runs after one hop on its way to a target. That
// is the target's settings at the hop's version, less the overridden images, as in ValuesAt.
func TargetAt(releases policy.ReleaseSet, target v1alpha1.PinTarget, hop *v1alpha1.AddOnRelease) v1alpha1.PinTarget {
	var spec v1alpha1.AddOnPinSpec
	spec.SetTarget(target)
	at := v1alpha1.PinTarget{Version: version.Canonical(hop.Spec.Version), Values: target.Values, ValuesFrom: target.ValuesFrom}
	if own := ownValuesAt(releases, &spec, hop); !reflect.DeepEqual(own, migrated(releases, &spec, hop)) {
		at.Values = own.Raw()
	}
	return at
}
