// Package profile keeps each AddOnProfile's revision and status, starts the rollouts that
// its spec.rollout asks for, and creates the pins of the clusters that join.
//
// It guarantees that:
//   - it edits no pin, and creates none that has existed;
//   - each edit of a profile starts at most one rollout, across restarts and after that rollout is deleted;
//   - a profile that has come from a backup starts none until it changes;
//   - an unchanged fleet causes no write.
package profile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/revision"
	"github.com/pinion-fleet/pinion/internal/audit"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// snapshot is everything that a decision about one profile depends on.
type snapshot struct {
	profile profile.Profile
	history revision.History
	// problem says why the spec has no revision, or its selector cannot be used, if so.
	problem *policy.Refusal

	fleet profile.Fleet
	// clusters are the whole fleet.
	clusters   []profile.Cluster
	rollouts   []v1alpha1.AddOnRollout
	releasesOf func(addOn string) policy.ReleaseSet
	schedules  []*calendar.Schedule
}

// decision is what to do about a profile, in this order.
type decision struct {
	// abort are the profile's own earlier rollouts, and start is the one that replaces them, or nil.
	abort []*v1alpha1.AddOnRollout
	start *v1alpha1.AddOnRollout
	// pins are to be created. status.seenPins does not have them yet.
	pins   []*v1alpha1.AddOnPin
	status v1alpha1.AddOnProfileStatus
	// wake is when the decision changes with no event; zero if it does not.
	wake time.Time
}

func decide(s snapshot, now time.Time) decision {
	p := s.profile
	d := decision{status: *p.Status.DeepCopy()}
	d.status.Passed = profile.Passed(p.AddOnProfile, s.rollouts)
	var selected []profile.Cluster
	for _, c := range s.clusters {
		if s.fleet.Selects(p.Revision, c.ManagedCluster) {
			selected = append(selected, c)
		}
	}
	d.status.SeenPins = s.fleet.SeenPins(p, s.clusters, s.rollouts)
	if s.problem == nil {
		d.status.Revision, d.status.Secrets = p.Revision.Number, p.Revision.Secrets
		profile.WithholdDropped(d.status.Passed, p.Revision, s.history.Find)
		d.followEdit(s)
	}

	// A Secret that is missing now keeps no cluster from the revisions that have passed.
	joining := profile.Joins(profile.JoinInput{
		Fleet: s.fleet, Profile: p, Passed: d.status.Passed, RevisionOf: s.history.Find, Clusters: selected, ReleasesOf: s.releasesOf, Schedules: s.schedules,
	}, now)
	d.pins, d.wake = joining.Pins, joining.Wake

	d.status.Clusters, d.status.NotCurrent = count(s, selected, joining.Waits)
	write := conditions.For(&d.status.Observed, p.Generation, now)
	write.Summarize(summary(s, &d))
	if text := overlap(s, selected); text != "" {
		write.Set(v1alpha1.ConditionOverlapping, metav1.ConditionTrue, v1alpha1.ReasonInAnotherProfile, text)
	} else {
		meta.RemoveStatusCondition(&d.status.Conditions, v1alpha1.ConditionOverlapping)
	}
	return d
}

// followEdit starts the rollout that spec.rollout asks for, in place of any that it has started before.
func (d *decision) followEdit(s snapshot) {
	p := s.profile
	edit := fmt.Sprintf("-%.4s", plan.Hash(string(p.UID), fmt.Sprint(p.Generation)))
	name := fmt.Sprintf("auto-%s-%d%s", p.Name, p.Revision.Number, edit)
	restored := v1alpha1.Restored(p) && p.Generation == 1 && len(s.history) == 1
	if p.Spec.Rollout == nil || p.Status.StartedRollout == name || restored {
		return
	}
	d.status.StartedRollout = name
	// After an edit of the waves alone, there may be nothing left to bring.
	if slices.ContainsFunc(s.rollouts, func(r v1alpha1.AddOnRollout) bool {
		return r.Labels[v1alpha1.AutomaticLabel] == "true" && brings(&r, p) && r.Status.Outcome == v1alpha1.OutcomeSuccess
	}) {
		return
	}
	for i := range s.rollouts {
		if r := &s.rollouts[i]; r.Spec.Profile == p.Name && r.Name != name && isOwnAndRunning(r) {
			d.abort = append(d.abort, r)
		}
	}
	if rolloutNamed(s.rollouts, name) == nil {
		d.start = &v1alpha1.AddOnRollout{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{v1alpha1.AutomaticLabel: "true"},
				Annotations: map[string]string{v1alpha1.RequestedByAnnotation: requester(p, strings.HasSuffix(p.Status.StartedRollout, edit))},
			},
			Spec: v1alpha1.AddOnRolloutSpec{Profile: p.Name, Revision: p.Revision.Number, RolloutTemplate: p.Spec.Rollout.Template()},
		}
	}
}

// requester says whom a profile's rollout is for. If its last edit has had a rollout already, only a Secret can have made the new revision.
func requester(p profile.Profile, editRolledOut bool) string {
	name := v1alpha1.ProfileRequester + p.Name
	switch edit := audit.Last(audit.Acts(p), v1alpha1.ActCreated, v1alpha1.ActEdited); {
	case editRolledOut || (v1alpha1.Restored(p) && p.Generation == 1):
		return name + ", after a change of its Secrets"
	case edit == nil || edit.Unverified:
		return name
	default:
		return name + ", edited by " + edit.By
	}
}

func rolloutNamed(rollouts []v1alpha1.AddOnRollout, name string) *v1alpha1.AddOnRollout {
	if i := slices.IndexFunc(rollouts, func(r v1alpha1.AddOnRollout) bool { return r.Name == name }); i >= 0 {
		return &rollouts[i]
	}
	return nil
}

// isOwnAndRunning reports whether a profile has started a rollout, and that has yet to stop.
func isOwnAndRunning(r *v1alpha1.AddOnRollout) bool {
	return r.Spec.Profile != "" && r.Labels[v1alpha1.AutomaticLabel] == "true" && !r.Spec.Aborted && r.Status.Outcome == ""
}

// brings reports whether a rollout is for a profile's present revision.
func brings(r *v1alpha1.AddOnRollout, p profile.Profile) bool {
	unseen := r.Status.Profile == nil && r.Spec.Profile == p.Name && !r.Spec.DryRun && r.Status.State != v1alpha1.RolloutFinished
	return (unseen || profile.Brings(r, p.AddOnProfile)) && r.ProfileRevision() == p.Revision.Number
}
