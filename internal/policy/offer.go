package policy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Offer is the versions that exist for one add-on. It shares the releases that
// it was made from, and changes none of them.
type Offer struct {
	AddOn     string
	byVersion map[v1alpha1.Version]*v1alpha1.AddOnRelease
}

// NewOffer picks the add-on's releases out of a list. Should two releases of
// one version have got past admission, the older one counts.
func NewOffer(addOn string, releases []v1alpha1.AddOnRelease) Offer {
	offer := Offer{AddOn: addOn, byVersion: map[v1alpha1.Version]*v1alpha1.AddOnRelease{}}
	for i := range releases {
		release := &releases[i]
		if release.Spec.AddOn != addOn {
			continue
		}
		v, err := version.Parse(release.Spec.Version)
		if err != nil {
			continue
		}
		if other := offer.byVersion[v]; other == nil || older(release, other) {
			offer.byVersion[v] = release
		}
	}
	return offer
}

func older(a, b *v1alpha1.AddOnRelease) bool {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name)) < 0
}

// Release returns the release of a version in any spelling, or nil.
func (o Offer) Release(v v1alpha1.Version) *v1alpha1.AddOnRelease {
	canonical, err := version.Parse(v)
	if err != nil {
		return nil
	}
	return o.byVersion[canonical]
}

// Valid returns the versions that are open to new pins, highest first.
func (o Offer) Valid() []v1alpha1.Version {
	var valid []v1alpha1.Version
	for v, release := range o.byVersion {
		if !withdrawn(release) {
			valid = append(valid, v)
		}
	}
	slices.SortFunc(valid, func(a, b v1alpha1.Version) int { return version.Compare(b, a) })
	return valid
}

// withdrawn reports whether a release is no longer suggested, nor chosen for anyone. A pin may
// still ask for a deleted one, as it does when the commit that deleted it is reverted.
func withdrawn(release *v1alpha1.AddOnRelease) bool {
	return release.Spec.Deprecated || release.DeletionTimestamp != nil
}

// Latest returns the highest valid version, a prerelease only if there is
// nothing else. It is empty if no version is valid.
func (o Offer) Latest() v1alpha1.Version {
	valid := o.Valid()
	if len(valid) == 0 {
		return ""
	}
	stable := slices.IndexFunc(valid, func(v v1alpha1.Version) bool { return !version.Prerelease(v) })
	return valid[max(stable, 0)]
}

// All returns every release, deprecated ones too, the lowest version first.
func (o Offer) All() []*v1alpha1.AddOnRelease {
	return slices.SortedFunc(maps.Values(o.byVersion), func(a, b *v1alpha1.AddOnRelease) int {
		return version.Compare(a.Spec.Version, b.Spec.Version)
	})
}
