package waves

import (
	"cmp"
	"slices"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
	"github.com/pinion-fleet/pinion/internal/version"
	"github.com/pinion-fleet/pinion/internal/veto"
)

// screen returns the first reason, apart from its checks, why a cluster's moves may not start; or nil.
func screen(f *facts, m *member) *policy.Refusal {
	if foundSetBack(f, m.Cluster) {
		return policy.Refuse(v1alpha1.ReasonDiverged,
			"its agent found at %s that the hub had been set back, and this rollout may have ended since the snapshot. Abort it, and create a new one",
			m.SetBackAt.UTC().Format(time.RFC3339))
	}
	for _, one := range m.moves {
		if refusal := cmp.Or(screenPin(f, m, one), unrelatedChange(f, m, one)); refusal != nil {
			return refusal
		}
	}
	if refusal := refuseQueries(f, m); refusal != nil {
		return refusal
	}
	if m.Silent && f.spec.Unreachable == v1alpha1.UnreachableSkip {
		return policy.Refuse(v1alpha1.ReasonAgentSilent, "its agent is silent")
	}
	for _, one := range m.moves {
		if refusal := f.writer.refuseMove(m, one); refusal != nil {
			return refusal
		}
	}
	return screenCatchUp(f, m)
}

// screenCatchUp keeps a catch-up to a version that is still proven. It also leaves out the clusters that cannot start now, so that
// they hold up no others: a later catch-up takes them. One that a person must approve waits for them, since the approval would be lost.
func screenCatchUp(f *facts, m *member) *policy.Refusal {
	if !f.Rollout.CatchesUp() {
		return nil
	}
	for _, one := range m.moves {
		for _, spent := range f.AddOns[one.addOn].Catalog.Status.SpentVersions {
			if spent.Cause != v1alpha1.SpentStarted && version.Same(spent.Version, one.to) {
				return policy.Refuse(v1alpha1.ReasonNoLongerProven, "%s %s is spent as %s, by AddOnRollout %s", one.addOn, one.to, spent.Cause, spent.Rollout)
			}
		}
		// A snapshot brings back proofs, and loses the undos and rollbacks since.
		if release := f.AddOns[one.addOn].Releases.Release(one.to); release != nil && m.SetBackAt.After(release.CreationTimestamp.Time) {
			return policy.Refuse(v1alpha1.ReasonNoLongerProven, "its agent found at %s that the hub had been set back, and %s %s may have been undone since the snapshot",
				m.SetBackAt.UTC().Format(time.RFC3339), one.addOn, one.to)
		}
	}
	switch {
	case f.waves[m.wave].Approval == v1alpha1.ApprovalManual || m.stagedClaim() != nil:
		return nil
	case heldByVeto(f, m):
		return veto.Refusal(m.Veto, f.now)
	case !opening(f, m, f.now).Equal(f.now):
		return policy.Refuse(v1alpha1.ReasonOutsideWindow, "it may not change now, and catches up at its next opening")
	default:
		return nil
	}
}

func screenPin(f *facts, m *member, one move) *policy.Refusal {
	pin := one.pin
	switch {
	case pin == nil:
		return one.fault
	case wouldConfirm(f, pin):
		return policy.Refuse(v1alpha1.ReasonDiverged, "%s: %s", one.addOn, pin.Status.Message)
	case mayHaveLostClaim(f, m, one):
		return policy.Refuse(v1alpha1.ReasonSuperseded, "someone else has created or taken over the pin of %s since its wave began, and that edit stands", one.addOn)
	case policy.Held(&pin.Spec, f.now):
		refusal := policy.Refuse(v1alpha1.ReasonHeld, "%s is held: %s", one.addOn, pin.Spec.Hold.Reason)
		if until := pin.Spec.Hold.Until; until != nil {
			refusal.Until = until.Time
		}
		return refusal
	case !f.automatic() || f.spec.Profile != "" || f.spec.Undo != "":
		return one.fault
	}
	if back := policy.RolledBack(pin, f.now); policy.ReversesRollback(back, f.AddOns[one.addOn].Releases.Release(one.to)) {
		return policy.Refuse(v1alpha1.ReasonRolledBack, "%s was rolled back from %s, which an automatic upgrade does not reverse", one.addOn, back.FromVersion)
	}
	return nil
}

// mayHaveLostClaim reports whether a pin at another version, with no claim of this rollout's, may have had its
// turn already. Either its history shows that turn, or it is so new that it may have replaced a claimed pin.
// A new pin on a cluster that is as new is taken to be that cluster's first, unless status.claimedPins has it.
func mayHaveLostClaim(f *facts, m *member, one move) bool {
	began := f.status.Waves[m.wave].StartedAt
	if began == nil || one.staged() || one.pinnedToTarget() {
		return false
	}
	// The wave's time is on the hub's clock, and the other two are on the API server's.
	created := one.pin.CreationTimestamp
	if one.claim == nil && !profile.Joined(one.pin) && created.After(began.Time) && created.After(f.Rollout.CreationTimestamp.Time) && m.JoinedAt.Before(began.Time) {
		return true
	}
	// A rollout that is stopping removes its own claims from the pins that it gives back.
	return f.status.Outcome == "" && !one.hasClaimNamed(f.Rollout.Name) && slices.ContainsFunc(one.pin.Status.History, func(e v1alpha1.HistoryEntry) bool {
		return e.RecordedAt != nil && !e.RecordedAt.Time.Before(began.Time) && e.RequestedBy == v1alpha1.RolloutRequester+f.Rollout.Name
	})
}

// foundSetBack reports whether a cluster's agent has found the hub set back since the
// rollout was created. The rollout then came from a snapshot, and is out of date.
func foundSetBack(f *facts, c *Cluster) bool {
	return c.SetBackAt.After(f.Rollout.CreationTimestamp.Time)
}

// wouldConfirm reports whether the rollout's edit of a diverged pin would wrongly pass for
// a person's confirmation. It is one only if a person asked for the rollout afterwards.
func wouldConfirm(f *facts, pin *v1alpha1.AddOnPin) bool {
	return pin.Status.Reason == v1alpha1.ReasonDiverged &&
		(f.automatic() || conditions.Get(pin.Status.Conditions, v1alpha1.ConditionStalled).LastTransitionTime.After(f.Rollout.CreationTimestamp.Time))
}
