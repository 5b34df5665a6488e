package policy

import (
	"bytes"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// SameTarget reports whether two targets ask for the same, however they are spelled.
// A nil target is the same as no other.
func SameTarget(a, b *v1alpha1.PinTarget) bool {
	return a != nil && b != nil && version.Canonical(a.Version) == version.Canonical(b.Version) &&
		version.Canonical(a.ValuesFor) == version.Canonical(b.ValuesFor) &&
		slices.Equal(a.ValuesFrom, b.ValuesFrom) && SameValues(a.Values, b.Values) &&
		equality.Semantic.DeepEqual(a.Patches, b.Patches) && SameProfile(a.Profile, b.Profile)
}

// SameProfile reports whether a profile has given two pins the same at the same revision. Either may be nil.
func SameProfile(a, b *v1alpha1.PinProfile) bool {
	if a == nil || b == nil {
		return a == b
	}
	restA, restB := *a, *b
	restA.Layers, restB.Layers = nil, nil
	return equality.Semantic.DeepEqual(restA, restB) && slices.EqualFunc(a.Layers, b.Layers, func(a, b v1alpha1.ValuesLayer) bool {
		return a.Override == b.Override && SameValues(a.Values, b.Values)
	})
}

// SameValues reports whether two sets of values are the same, however they are spelled.
func SameValues(a, b *runtime.RawExtension) bool {
	if a != nil && b != nil && bytes.Equal(a.Raw, b.Raw) {
		return true
	}
	va, errA := values.FromRaw(a)
	vb, errB := values.FromRaw(b)
	return errA == nil && errB == nil && (len(va)+len(vb) == 0 || reflect.DeepEqual(va, vb))
}

// LastGood returns the target that a pin's cluster last ran, or nil if the hub does
// not know the settings of that version: it was adopted, or installed by hand.
func LastGood(status *v1alpha1.AddOnPinStatus) *v1alpha1.PinTarget {
	good := status.LastGoodTarget
	if good == nil || (status.CurrentVersion != "" && !version.Same(good.Version, status.CurrentVersion)) {
		return nil
	}
	return good
}
