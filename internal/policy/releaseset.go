package policy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// ReleaseSet is the versions that exist for one add-on. It shares the releases that
// it was made from, and changes none of them.
type ReleaseSet struct {
	AddOn     string
	byVersion map[v1alpha1.Version]*v1alpha1.AddOnRelease
}

// NewReleaseSet picks the releases that serve an add-on, or an instance of one, out of a list. Should two releases of
// one version have got past admission, the older one counts.
func NewReleaseSet(addOn string, releases []v1alpha1.AddOnRelease) ReleaseSet {
	set := ReleaseSet{AddOn: addOn, byVersion: map[v1alpha1.Version]*v1alpha1.AddOnRelease{}}
	for i := range releases {
		release := releases[i].For(addOn)
		if release == nil {
			continue
		}
		v, err := version.Parse(release.Spec.Version)
		if err != nil {
			continue
		}
		if other := set.byVersion[v]; other == nil || older(release, other) {
			set.byVersion[v] = release
		}
	}
	return set
}

func older(a, b *v1alpha1.AddOnRelease) bool {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name)) < 0
}

// Release returns the release of a version in any spelling, or nil.
func (s ReleaseSet) Release(v v1alpha1.Version) *v1alpha1.AddOnRelease {
	canonical, err := version.Parse(v)
	if err != nil {
		return nil
	}
	return s.byVersion[canonical]
}

// Valid returns the versions that are open to new pins, highest first.
func (s ReleaseSet) Valid() []v1alpha1.Version {
	var valid []v1alpha1.Version
	for v, release := range s.byVersion {
		if !Withdrawn(release) && !FoundUntrusted(release) {
			valid = append(valid, v)
		}
	}
	slices.SortFunc(valid, func(a, b v1alpha1.Version) int { return version.Compare(b, a) })
	return valid
}

// Withdrawn reports whether a release is no longer suggested, nor chosen for anyone. A pin may
// still ask for a deleted one, as it does when the commit that deleted it is reverted.
func Withdrawn(release *v1alpha1.AddOnRelease) bool {
	return release.Spec.Deprecated || release.DeletionTimestamp != nil
}

// Latest returns the highest valid version, a prerelease only if there is
// nothing else. It is empty if no version is valid.
func (s ReleaseSet) Latest() v1alpha1.Version {
	valid := s.Valid()
	if len(valid) == 0 {
		return ""
	}
	stable := slices.IndexFunc(valid, func(v v1alpha1.Version) bool { return !version.Prerelease(v) })
	return valid[max(stable, 0)]
}

// All returns every release, deprecated ones too, the lowest version first.
func (s ReleaseSet) All() []*v1alpha1.AddOnRelease {
	return slices.SortedFunc(maps.Values(s.byVersion), func(a, b *v1alpha1.AddOnRelease) int {
		return version.Compare(a.Spec.Version, b.Spec.Version)
	})
}
