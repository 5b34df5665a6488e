package rollout

import (
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

// stop settles the outcome for good.
func (r *run) stop(outcome v1alpha1.Outcome, reason v1alpha1.Reason, text string) {
	r.status.Outcome = outcome
	r.say(v1alpha1.RolloutRunning, reason, "%s", text)
	r.windDown()
}

// windDown gives back the pins that have not started, and finishes once the rest have ended.
func (r *run) windDown() {
	running := false
	for i := range r.all {
		for _, one := range r.all[i].claimed {
			pin := one.pin
			switch {
			case !version.Same(pin.Spec.DesiredVersion, one.to) || pin.DeletionTimestamp != nil:
			case one.claim.Stage != "":
				// It has started, whatever was meant, and is not to be held halfway.
				r.restage(one, "")
			case one.unstarted() && one.claim.From != "" && (r.setBack(r.all[i].cluster) || r.wouldConfirm(pin)):
				// The hub has been set back, so the earlier version may be far from what runs.
			case one.unstarted() && one.claim.From != "" && r.awaitsRenewal(r.all[i].cluster):
				running = true
			case one.unstarted() && r.rollout.Spec.Git != nil:
				r.restage(one, v1alpha1.ClaimCommitted)
			case one.unstarted():
				r.giveBack(one)
			case r.all[i].busy && (!pin.Current() || pin.Status.State == v1alpha1.StateInProgress || pin.Status.Recovery.Running()) && !pin.Unreachable():
				running = true
			}
		}
	}
	const meanwhile = ". Before it ends, "
	cause, _, _ := strings.Cut(r.status.Message, meanwhile)
	switch wait := r.withdraw(); {
	case wait != nil:
		r.say(v1alpha1.RolloutRunning, r.status.Reason, "%s%s%s", cause, meanwhile, wait.Message)
	case running || len(r.edits) > 0:
		r.say(v1alpha1.RolloutRunning, r.status.Reason, "%s", cause)
	default:
		r.finish(r.status.Outcome, r.status.Reason, "%s", cause)
	}
}

// giveBack returns a pin that has not started to how the rollout found it.
func (r *run) giveBack(m move) {
	if m.claim.From == "" {
		r.seen.remove(m.pin.Namespace, slices.IndexFunc(r.rollout.Spec.Targets, func(t v1alpha1.RolloutTarget) bool { return t.AddOn == m.addOn }))
		r.edits = append(r.edits, edit{before: m.pin})
		return
	}
	restored := m.pin.DeepCopy()
	restored.SetClaim(m.claim.Earlier)
	restored.Spec.DesiredVersion = m.claim.From
	if m.claim.Replaced != nil {
		target := findTarget(m.pin, m.claim.Replaced)
		if target == nil {
			return // half a target would be one that nobody asked for
		}
		restored.Spec.SetTarget(*target)
	}
	r.edits = append(r.edits, edit{before: m.pin, after: restored})
}

// unstarted reports whether a claimed pin is as the rollout left it, and has not begun to change.
func (m move) unstarted() bool {
	status := &m.pin.Status
	return m.pin.Current() && m.pin.Generation == m.claim.Generation && m.claim.From != m.to &&
		status.State == v1alpha1.StatePending && status.StartedAt == nil && status.CurrentVersion != m.to
}

func (r *run) complete() {
	if wait := r.withdraw(); wait != nil {
		r.say(v1alpha1.RolloutRunning, wait.Reason, "%s", wait.Message)
		return
	}
	if r.failIfLeftBehind() {
		return
	}
	var ran, involved int
	for i := range r.all {
		if r.all[i].standing == succeeded {
			ran++
		}
		if !r.all[i].uninvolved() {
			involved++
		}
	}
	r.finish(r.outcome(), v1alpha1.ReasonCompleted, "%d of %s at the targets", ran, message.Count(involved, "cluster"))
}

func (r *run) outcome() v1alpha1.Outcome {
	for i := range r.all {
		if r.all[i].missed() {
			return v1alpha1.OutcomePartial
		}
	}
	return v1alpha1.OutcomeSuccess
}
