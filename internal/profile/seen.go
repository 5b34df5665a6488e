package profile

import (
	"slices"

	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinset"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// seenName identifies a cluster in a profile's record. One that is registered anew under the same name is another.
func seenName(cluster *clusterv1.ManagedCluster) string {
	return cluster.Name + "/" + string(cluster.UID)
}

func (p Profile) hasSeen(addOn string, cluster *clusterv1.ManagedCluster) bool {
	i := slices.Index(p.Status.SeenPins.AddOns, addOn)
	return i >= 0 && p.seen.Has(seenName(cluster), i)
}

// Removed says that a person has deleted a cluster's pin, which is nil if it is gone, or returns nil.
func (f Fleet) Removed(profile, addOn string, cluster *clusterv1.ManagedCluster, pin *v1alpha1.AddOnPin) *policy.Refusal {
	removed := pin != nil && pin.DeletionTimestamp != nil
	if i := slices.IndexFunc(f.Profiles, func(p Profile) bool { return p.Name == profile }); pin == nil && i >= 0 {
		removed = f.Profiles[i].hasSeen(addOn, cluster)
	}
	if !removed {
		return nil
	}
	return policy.Refuse(v1alpha1.ReasonRemoved, "someone has deleted its pin, and the profile does not create it again")
}

// maxSeenAddOns is how many add-ons a set of pins can tell apart.
const maxSeenAddOns = 32

// SeenPins returns the profile's status.seenPins, given the whole fleet. It keeps a cluster that has left the selection,
// and forgets one that is gone. Of an add-on that has been dropped, it keeps the pins that had been removed before
// that, so that reverting the edit does not install them, and adding the add-on again installs all others.
func (f Fleet) SeenPins(p Profile, clusters []Cluster, rollouts []v1alpha1.AddOnRollout) v1alpha1.SeenPins {
	addOns, seen := p.Revision.Names(), pinset.Set{}
	for _, c := range clusters {
		selected := f.Selects(p.Revision, c.ManagedCluster)
		for i, addOn := range addOns {
			if pin := PinOf(c.Pins, addOn); p.hasSeen(addOn, c.ManagedCluster) || (selected && pin != nil && !mayBeGivenBack(pin, rollouts)) {
				seen.Add(seenName(c.ManagedCluster), i)
			}
		}
	}
	for _, dropped := range p.Status.SeenPins.AddOns {
		if slices.Contains(addOns, dropped) || len(addOns) == maxSeenAddOns {
			continue
		}
		index := len(addOns)
		for _, c := range clusters {
			if pin := PinOf(c.Pins, dropped); (pin == nil || pin.DeletionTimestamp != nil) && p.hasSeen(dropped, c.ManagedCluster) {
				seen.Add(seenName(c.ManagedCluster), index)
				addOns = append(addOns[:index], dropped)
			}
		}
	}
	if len(seen) == 0 {
		return v1alpha1.SeenPins{}
	}
	return v1alpha1.SeenPins{AddOns: addOns, Clusters: seen.Encode(len(addOns))}
}

// mayBeGivenBack reports whether a rollout has created a pin, and would delete it again if it stopped now.
func mayBeGivenBack(pin *v1alpha1.AddOnPin, rollouts []v1alpha1.AddOnRollout) bool {
	if pin.Status.StartedAt != nil || pin.Status.CurrentVersion != "" {
		return false
	}
	claim, _ := pin.Claim() // one that cannot be read gives nothing back
	return claim != nil && claim.From == "" && slices.ContainsFunc(rollouts, func(r v1alpha1.AddOnRollout) bool {
		return r.UID == claim.UID && r.Status.State != v1alpha1.RolloutFinished
	})
}

// WithCreated returns what [Fleet.SeenPins] has returned for a revision, with some pins that have been created since.
func WithCreated(stored v1alpha1.SeenPins, r *Revision, clusters []Cluster, created []*v1alpha1.AddOnPin) v1alpha1.SeenPins {
	names := make(map[string]string, len(clusters))
	for _, c := range clusters {
		names[c.Name] = seenName(c.ManagedCluster)
	}
	addOns := stored.AddOns
	if len(addOns) == 0 {
		addOns = r.Names()
	}
	seen := pinset.Decode(stored.Clusters, len(addOns))
	for _, pin := range created {
		seen.Add(names[pin.Namespace], slices.Index(addOns, pin.Name))
	}
	return v1alpha1.SeenPins{AddOns: addOns, Clusters: seen.Encode(len(addOns))}
}
