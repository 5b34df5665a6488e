package profile

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinset"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/selector"
)

// Profile is an AddOnProfile with its present revision.
type Profile struct {
	*v1alpha1.AddOnProfile
	Revision *Revision
	seen     pinset.Set
}

// Of compiles a profile from its own spec and status.
func Of(p *v1alpha1.AddOnProfile) Profile { return At(p, Compile(SourceOf(p), field.NewPath("spec"))) }

// At is Of for those who keep compiled revisions.
func At(p *v1alpha1.AddOnProfile, revision *Revision) Profile {
	return Profile{AddOnProfile: p, Revision: revision, seen: pinset.Decode(p.Status.SeenPins.Clusters, len(p.Status.SeenPins.AddOns))}
}

// Fleet is all the profiles of a hub. The zero value has none.
type Fleet struct {
	// Profiles are in order of age, the oldest first.
	Profiles   []Profile
	Placements selector.Placements
}

// NewFleet orders some profiles. placements has at least those of their own selectors.
func NewFleet(profiles []Profile, placements selector.Placements) Fleet {
	return Fleet{Placements: placements, Profiles: slices.SortedFunc(slices.Values(profiles), func(a, b Profile) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})}
}

// Has reports whether there is a profile of a name.
func (f Fleet) Has(name string) bool {
	return slices.ContainsFunc(f.Profiles, func(p Profile) bool { return p.Name == name })
}

// Selects reports whether a cluster is one of a revision's.
func (f Fleet) Selects(r *Revision, cluster *clusterv1.ManagedCluster) bool {
	placement := r.Clusters.PlacementRef
	return len(r.Faults) == 0 && r.selector.Matches(cluster.Name, cluster.Labels) && (placement == nil || f.Placements[*placement].Has(cluster.Name))
}

// Rivals returns the other profiles that name an add-on for a cluster, the oldest first.
func (f Fleet) Rivals(profile, addOn string, cluster *clusterv1.ManagedCluster) (rivals []string) {
	for _, other := range f.Profiles {
		if other.Name != profile && other.Revision.Has(addOn) && f.Selects(other.Revision, cluster) {
			rivals = append(rivals, other.Name)
		}
	}
	return rivals
}

// Reserved says why an automatic upgrade leaves a cluster's add-on alone, or returns nil. A profile that names it decides its version.
func (f Fleet) Reserved(addOn string, cluster *clusterv1.ManagedCluster) *policy.Refusal {
	if naming := f.Rivals("", addOn, cluster); len(naming) > 0 {
		return policy.Refuse(v1alpha1.ReasonInAnotherProfile, "the profile %s decides the version of %s", naming[0], addOn)
	}
	return nil
}

// Taken says why a profile may not have a cluster's pin, which may be nil, or returns nil. Of
// several that name it, the one that has given it an offer keeps it, and otherwise the oldest gets it.
func (f Fleet) Taken(profile, addOn string, cluster *clusterv1.ManagedCluster, pin *v1alpha1.AddOnPin) *policy.Refusal {
	var owner string
	if pin != nil && pin.Spec.Offer != nil {
		owner = pin.Spec.Offer.Profile
	}
	if owner == profile {
		return nil
	}
	rivals := f.Rivals(profile, addOn, cluster)
	if !slices.Contains(rivals, owner) {
		first := slices.IndexFunc(f.Profiles, func(p Profile) bool { return p.Name == profile || slices.Contains(rivals, p.Name) })
		if first < 0 || f.Profiles[first].Name == profile {
			return nil
		}
		owner = f.Profiles[first].Name
	}
	return policy.Refuse(v1alpha1.ReasonInAnotherProfile, "it stays with the profile %s, which names it too", owner)
}
