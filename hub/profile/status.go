package profile

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// maxNote is the API's bound on the message about one cluster.
const maxNote = 512

// count sums up the selected clusters, and notes the first that are not current, those that lack pins first.
func count(s snapshot, selected []profile.Cluster, joinWaits map[string]*policy.Refusal) (counts v1alpha1.ProfileCounts, notes []v1alpha1.ClusterNote) {
	noted := map[profile.State][]v1alpha1.ClusterNote{}
	for _, c := range selected {
		standing := s.fleet.StandingAt(s.profile.Revision, c.ManagedCluster, c.Pins)
		standing.State.CountIn(&counts)
		if standing.State != profile.Current && len(noted[standing.State]) < v1alpha1.MaxNotedClusters {
			why := cmp.Or(joinWaits[c.Name], standing.Why())
			noted[standing.State] = append(noted[standing.State], v1alpha1.ClusterNote{Cluster: c.Name, Reason: why.Reason, Message: message.Truncate(why.Message, maxNote)})
		}
	}
	notes = slices.Concat(noted[profile.Missing], noted[profile.Differing], noted[profile.Behind])
	return counts, notes[:min(len(notes), v1alpha1.MaxNotedClusters)]
}

// summary says how a profile as a whole stands. Without a rollout under way it is Ready, however
// far its clusters are behind, since nothing more happens by itself and a GitOps tool would wait for ever.
func summary(s snapshot, d *decision) (conditions.Phase, v1alpha1.Reason, string) {
	latest := d.start
	for i := range s.rollouts {
		if r := &s.rollouts[i]; d.start == nil && brings(r, s.profile) && (latest == nil || moreTelling(r, latest)) {
			latest = r
		}
	}
	underWay := latest != nil && latest.Status.State != v1alpha1.RolloutFinished
	counts := d.status.Clusters
	standing := fmt.Sprintf("%d of %s at revision %d", counts.Current, message.Count(counts.Total, "cluster"), d.status.Revision)
	switch {
	case s.problem != nil:
		return conditions.Stalled, s.problem.Reason, s.problem.Message
	case underWay && pinstate.MeaningOf(latest.Status.Reason).WaitsFor == pinstate.Person:
		return conditions.Stalled, latest.Status.Reason, fmt.Sprintf("AddOnRollout %s: %s", latest.Name, latest.Status.Message)
	case underWay:
		return conditions.Reconciling, v1alpha1.ReasonRollingOut, fmt.Sprintf("AddOnRollout %s brings revision %d", latest.Name, d.status.Revision)
	case counts.Current == counts.Total:
		return conditions.Ready, v1alpha1.ReasonAllCurrent, standing
	case latest != nil && latest.Status.Outcome == v1alpha1.OutcomeFailure && counts.Behind+counts.Missing > 0:
		return conditions.Stalled, v1alpha1.ReasonRolloutFailed, fmt.Sprintf("AddOnRollout %s has failed: %s", latest.Name, latest.Status.Message)
	default:
		return conditions.Ready, v1alpha1.ReasonNotAllCurrent, standing
	}
}

// moreTelling prefers a rollout that is under way, and then the newer.
func moreTelling(a, b *v1alpha1.AddOnRollout) bool {
	if runsA, runsB := a.Status.State != v1alpha1.RolloutFinished, b.Status.State != v1alpha1.RolloutFinished; runsA != runsB {
		return runsA
	}
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name)) > 0
}

// overlap says where other profiles name the profile's add-ons too, or returns "".
func overlap(s snapshot, selected []profile.Cluster) string {
	others, addOns, clusters := sets.New[string](), sets.New[string](), sets.New[string]()
	lost := 0
	for _, c := range selected {
		for _, a := range s.profile.Revision.AddOns {
			rivals := s.fleet.Rivals(s.profile.Name, a.Name, c.ManagedCluster)
			if len(rivals) == 0 {
				continue
			}
			others.Insert(rivals...)
			addOns.Insert(a.Name)
			clusters.Insert(c.Name)
			if s.fleet.Taken(s.profile.Name, a.Name, c.ManagedCluster, profile.PinOf(c.Pins, a.Name)) != nil {
				lost++
			}
		}
	}
	if len(others) == 0 {
		return ""
	}
	return fmt.Sprintf("%s is also in the profile %s for %s. Each pin stays with the profile that had it first, and this one goes without %s. Take the add-on or the clusters out of one",
		message.List(sets.List(addOns), 3), message.List(sets.List(others), 3), message.List(sets.List(clusters), 3), message.Count(lost, "pin"))
}

// onlyProgress reports whether a status differs from the stored one only in how the clusters stand, while a rollout is under way.
func onlyProgress(stored, status v1alpha1.AddOnProfileStatus) bool {
	status.Clusters, status.NotCurrent = stored.Clusters, stored.NotCurrent
	return meta.IsStatusConditionTrue(stored.Conditions, v1alpha1.ConditionReconciling) && equality.Semantic.DeepEqual(stored, status)
}
