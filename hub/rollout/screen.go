package rollout

import (
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// screen leaves out a cluster that has not started and may not.
func (s snapshot) screen(m *member, now time.Time) {
	if refusal := s.barred(m, now); refusal != nil {
		m.set(leftOut, refusal)
	}
}

// barred returns the first reason why a cluster may not start, or nil.
func (s snapshot) barred(m *member, now time.Time) *policy.Refusal {
	if s.setBack(m.cluster) {
		return policy.Refuse(v1alpha1.ReasonDiverged,
			"its agent found at %s that the hub had been set back, and this rollout may have ended since the snapshot. Abort it, and create a new one",
			m.setBackAt.UTC().Format(time.RFC3339))
	}
	for _, next := range m.moves {
		if next.pin == nil {
			continue
		}
		if s.wouldConfirm(next.pin) {
			return policy.Refuse(v1alpha1.ReasonDiverged, "%s: %s", next.addOn, next.pin.Status.Message)
		}
		if hold := next.pin.Spec.Hold; policy.Held(&next.pin.Spec, now) {
			if hold.Until != nil {
				m.wake = hold.Until.Time
			}
			return policy.Refuse(v1alpha1.ReasonHeld, "%s is held: %s", next.addOn, hold.Reason)
		}
		if !s.automatic() {
			continue
		}
		if back := policy.RolledBack(next.pin, now); policy.ReversesRollback(back, s.offers[next.addOn].Release(next.to)) {
			return policy.Refuse(v1alpha1.ReasonRolledBack, "%s was rolled back from %s, which an automatic upgrade does not reverse", next.addOn, back.FromVersion)
		}
	}
	if m.silent && s.rollout.Spec.Unreachable == v1alpha1.UnreachableSkip {
		return policy.Refuse(v1alpha1.ReasonAgentSilent, "its agent is silent")
	}
	if refusal := s.unwritable(m, now); refusal != nil {
		return refusal
	}
	return s.verdict(m).refusal
}

// setBack reports whether a cluster's agent has found the hub set back since the
// rollout was created. The rollout then came from a snapshot, and is out of date.
func (s snapshot) setBack(c *cluster) bool {
	return c.setBackAt.After(s.rollout.CreationTimestamp.Time)
}

// wouldConfirm reports whether the rollout's edit of a diverged pin would wrongly pass for
// a person's confirmation. It is one only if a person asked for the rollout afterwards.
func (s snapshot) wouldConfirm(pin *v1alpha1.AddOnPin) bool {
	return pin.Status.Reason == v1alpha1.ReasonDiverged &&
		(s.automatic() || conditions.Get(pin.Status.Conditions, v1alpha1.ConditionStalled).LastTransitionTime.After(s.rollout.CreationTimestamp.Time))
}
