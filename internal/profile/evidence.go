package profile

import (
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Evidence gathers what clusters show about one add-on of a revision.
type Evidence struct {
	revision *Revision
	addOn    string
	ran      bool
	// proven has a bit for each override of a cluster that runs the add-on as the revision has it, and
	// doubted for each of a cluster on which that has failed, or which someone has rolled back from it.
	proven, doubted uint64
}

// EvidenceOn returns the evidence of no cluster.
func (r *Revision) EvidenceOn(addOn string) Evidence { return Evidence{revision: r, addOn: addOn} }

// Add takes note of a cluster's pin, which may be nil. Its success counts only if the cluster has passed.
func (e *Evidence) Add(cluster *clusterv1.ManagedCluster, pin *v1alpha1.AddOnPin, passed bool) {
	if pin == nil || pin.DeletionTimestamp != nil {
		return
	}
	change, refusal := e.revision.Change(e.addOn, cluster, &pin.Spec, Options{})
	switch state := pinstate.RequestState(pin); {
	case refusal != nil || change.Edits:
		// It has not been offered what the revision has.
	case change.Differs && version.Lower(change.offer.Version, change.Version):
		// An upgrade by hand is no verdict on the revision.
	case change.Differs || state == v1alpha1.StateFailed:
		e.doubted |= e.overridesOf(cluster)
	case passed && state == v1alpha1.StateSucceeded:
		e.ran, e.proven = true, e.proven|e.overridesOf(cluster)
	}
}

func (e *Evidence) overridesOf(cluster *clusterv1.ManagedCluster) (bits uint64) {
	for i, override := range e.revision.addOns[e.addOn].layers[1:] {
		if override.selector.Matches(cluster.Name, cluster.Labels) {
			bits |= 1 << i
		}
	}
	return bits
}

// Untried reports whether no cluster runs the add-on as the revision has it, or none with an override that is in doubt.
func (e *Evidence) Untried() bool { return !e.ran || e.doubted&^e.proven != 0 }

// UntriedFor is Untried, but only for the overrides that one cluster would get.
func (e *Evidence) UntriedFor(cluster *clusterv1.ManagedCluster) bool {
	return !e.ran || e.overridesOf(cluster)&e.doubted&^e.proven != 0
}
