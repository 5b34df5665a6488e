package pin

import (
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/audit"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// updateTargets keeps the targets that a rollback can restore. The history must be
// up to date. They change only with the spec or the report, so they cost no write of their own.
func updateTargets(status *v1alpha1.AddOnPinStatus, s snapshot, order *v1alpha1.AddOnOrderSpec, refusal *policy.Refusal) {
	asked := new(s.Pin.Spec.Target()).DeepCopy()
	asked.Version = version.Canonical(asked.Version)
	// An order may be left over from before the last edit.
	ordered := order != nil && order.Action == v1alpha1.ActionApply && order.Pin.UID == s.Pin.UID &&
		slices.ContainsFunc([]plan.Numbers{plan.ExactNumbers, plan.RoundedNumbers}, func(numbers plan.Numbers) bool {
			return order.Target == plan.TargetOf(&s.Pin.Spec, s.Releases.Release(asked.Version), numbers)
		})

	var unfinished []v1alpha1.UnfinishedTarget
	for _, request := range status.UnfinishedTargets {
		if ordered && request.Attempt == order.Attempt.Request() {
			request.Target = *asked
		}
		if !followRequest(status, s, &request) {
			unfinished = append(unfinished, request)
		}
	}
	status.UnfinishedTargets = unfinished
	if ordered {
		noteChanged(status, s, asked)
		noteLatest(status, s, order, asked, refusal == nil)
	}

	if reappliedSecrets(&s.Pin.Status, status) {
		status.PreviousTarget = nil
	}

	// Whatever comes of a new change, the target before it is the last good one.
	if good := status.LastGoodTarget; good != nil && !policy.SameTarget(asked, good) && !policy.SameTarget(asked, status.PreviousTarget) {
		status.PreviousTarget = good
	}
	status.PreviousTarget = withoutMovedSecrets(status.PreviousTarget, status.LastGoodTarget)

	if replaced := s.Pin.Status.LastGoodTarget; !policy.SameTarget(replaced, status.LastGoodTarget) {
		status.ReplacedTarget = nil
		if claim := s.Claim(); claim != nil && claim.Replaced != nil && !policy.SameTarget(replaced, status.PreviousTarget) {
			status.ReplacedTarget = replaced
		}
	}
}

// noteChanged notes which settings the latest request changes. That follows the last good target
// until the request starts, since the one before it may yet succeed.
func noteChanged(status *v1alpha1.AddOnPinStatus, s snapshot, asked *v1alpha1.PinTarget) {
	latest := &status.History[0]
	if good := status.LastGoodTarget; good != nil && (latest.State == v1alpha1.StatePending || latestAttempt(&s.Pin.Status) != latest.Attempt) {
		latest.Changed = audit.Changed(good, asked)
	}
}

// reappliedSecrets reports whether a retry has just applied the same target again, with whatever
// its Secrets hold now. That may be a change, and the hub does not know what was there before it.
func reappliedSecrets(before, after *v1alpha1.AddOnPinStatus) bool {
	good := after.LastGoodTarget
	if good == nil || len(good.ValuesFrom) == 0 || len(after.History) == 0 || !policy.SameTarget(before.LastGoodTarget, good) || policy.SameTarget(after.PreviousTarget, good) {
		return false
	}
	latest := after.History[0]
	return latest.Operation == v1alpha1.OperationReconfigure && latest.Reason == v1alpha1.ReasonRolledOut && latest.RequestedBy != driftRequester &&
		(len(before.History) == 0 || before.History[0].Attempt != latest.Attempt || before.History[0].State != latest.State)
}

// withoutMovedSecrets returns the previous target with those secrets in valuesFrom
// that have since been moved there. Otherwise they would stay on the hub, and a
// rollback would bring them back. It returns nil if that move was the only change.
func withoutMovedSecrets(previous, good *v1alpha1.PinTarget) *v1alpha1.PinTarget {
	if previous == nil || good == nil || len(good.ValuesFrom) == 0 || slices.Equal(previous.ValuesFrom, good.ValuesFrom) {
		return previous
	}
	had, _ := values.FromRaw(previous.Values) // the schema admits only maps
	has, _ := values.FromRaw(good.Values)
	dropped, _ := values.Split(had, values.Dropped(had, has))
	moved, rest := values.Split(had, dropped.SecretLooking())
	if len(moved) == 0 {
		return previous
	}
	previous = previous.DeepCopy()
	previous.Values, previous.ValuesFrom = rest.Raw(), slices.Clone(good.ValuesFrom)
	if policy.SameTarget(previous, good) {
		return nil
	}
	return previous
}

// followRequest records how far an unfinished request has come, and reports whether it has ended.
func followRequest(status *v1alpha1.AddOnPinStatus, s snapshot, request *v1alpha1.UnfinishedTarget) (ended bool) {
	i := slices.IndexFunc(status.History, func(e v1alpha1.HistoryEntry) bool { return e.Attempt == request.Attempt })
	if i < 0 {
		return true
	}
	entry := status.History[i]
	if entry.State == v1alpha1.StateSucceeded {
		if request.From != nil {
			status.LastGoodTarget = request.From
		}
		succeed(status, &request.Target, status.History[i:])
		return true
	}
	if hop := s.hopReached(request.Attempt); hop != nil {
		if good := status.LastGoodTarget; good != nil && good.Version == entry.FromVersion {
			request.From = good
		}
		status.LastGoodTarget = new(plan.TargetAt(s.Releases, request.Target, hop))
	}
	return entry.State.Final()
}

// noteLatest records the target of the latest request, for which the spec asks.
func noteLatest(status *v1alpha1.AddOnPinStatus, s snapshot, order *v1alpha1.AddOnOrderSpec, asked *v1alpha1.PinTarget, accepted bool) {
	latest, good := status.History[0], status.LastGoodTarget
	succeeded := accepted && latest.State == v1alpha1.StateSucceeded
	before := s.Pin.Status.History
	switch {
	case succeeded && good != nil && good.Version == asked.Version && len(before) > 0 && before[0].Attempt == latest.Attempt && before[0].State == latest.State:
		// An edit that was no request, such as one of valuesFor, is no change to go back from.
		if policy.SameTarget(status.PreviousTarget, good) {
			status.PreviousTarget = asked
		}
		status.LastGoodTarget = asked
	case succeeded, good == nil && len(order.Then) == 0 && plan.ContentOf(order) == status.CurrentContent:
		succeed(status, asked, status.History)
	case latest.State.Final() || policy.SameTarget(asked, good):
	case !slices.ContainsFunc(status.UnfinishedTargets, func(r v1alpha1.UnfinishedTarget) bool { return r.Attempt == latest.Attempt }):
		status.UnfinishedTargets = append(status.UnfinishedTargets, v1alpha1.UnfinishedTarget{Attempt: latest.Attempt, Target: *asked})
	}
}

// succeed makes a target the last good one. history begins with its request.
func succeed(status *v1alpha1.AddOnPinStatus, target *v1alpha1.PinTarget, history []v1alpha1.HistoryEntry) {
	good := status.LastGoodTarget
	switch {
	case policy.SameTarget(target, good):
	case good == nil || good.Version != history[0].FromVersion:
		status.PreviousTarget = previousIn(history, target)
	case policy.SameTarget(target, status.PreviousTarget) || version.Lower(target.Version, good.Version):
		// It was a rollback, and there is nowhere further to go.
		status.PreviousTarget = target
	default:
		status.PreviousTarget = good
	}
	status.LastGoodTarget = target
}

// previousIn returns what came before a target where the hub has no record of
// that, as after an adoption. The history has only versions: an upgrade is taken
// to have kept the settings, and before a change of settings nothing is known.
func previousIn(history []v1alpha1.HistoryEntry, target *v1alpha1.PinTarget) *v1alpha1.PinTarget {
	for _, entry := range history {
		switch {
		case entry.Operation == v1alpha1.OperationRollback:
			return target
		case entry.State != v1alpha1.StateSucceeded:
		case entry.Operation == v1alpha1.OperationUpgrade:
			previous := *target
			previous.Version = entry.FromVersion
			return &previous
		case entry.Reason != v1alpha1.ReasonUpToDate && entry.RequestedBy != driftRequester && entry.RequestedBy != v1alpha1.AgentConfigRequester:
			return nil
		}
	}
	return nil
}

// hopReached returns the release that the cluster runs, if a request has brought
// it there on the way to a later one. Otherwise it returns nil.
func (s snapshot) hopReached(request v1alpha1.AttemptID) *v1alpha1.AddOnRelease {
	report := s.Report()
	if report == nil {
		return nil
	}
	if hop := report.Attempt(hopAttempt(request, report.CurrentVersion)); hop == nil || hop.State != v1alpha1.StateSucceeded {
		return nil
	}
	return s.Releases.Release(report.CurrentVersion)
}
