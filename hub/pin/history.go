package pin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

const (
	maxRequesterBytes = 256
	maxCauseBytes     = 512
	// driftRequester stands in the history for a correction that no person asked for.
	driftRequester = "onDrift: Correct"
	// stableForSince is the lowest version of an agent that waits for stableFor.
	stableForSince v1alpha1.Version = "0.2.0-0"
)

// updateHistory adds the order to the history if it is new, and brings the
// entries up to date with the agent's report. Only the hub creates entries and
// says who asked, so a cluster cannot write itself another past.
func updateHistory(status *v1alpha1.AddOnPinStatus, s snapshot, order *v1alpha1.AddOnOrderSpec, now time.Time) {
	if order != nil && order.Pin.UID == s.Pin.UID && (len(status.History) == 0 || status.History[0].Attempt != order.Attempt.Request()) {
		requester := s.Pin.Annotations[v1alpha1.RequestedByAnnotation]
		if claim := s.Claim(); claim != nil {
			requester = v1alpha1.RolloutRequester + claim.Rollout
		}
		if order.Repair {
			requester = driftRequester
		}
		if s.agentConfigEdited() && order.Pin == s.Order.Spec.Pin {
			requester = v1alpha1.AgentConfigRequester
		}
		status.History = slices.Insert(status.History, 0, v1alpha1.HistoryEntry{
			Attempt:     order.Attempt.Request(),
			ToVersion:   plan.Destination(order),
			State:       v1alpha1.StatePending,
			RequestedBy: message.Truncate(requester, maxRequesterBytes),
			Profile:     s.Pin.Spec.Profile.Reference(),
			OrderedAt:   new(metav1.NewMicroTime(now.Truncate(time.Microsecond))),
		})
		status.History = status.History[:min(len(status.History), v1alpha1.MaxHistory)]
	}

	report := s.Report()
	for i := len(status.History) - 1; i >= 0; i-- {
		entry := &status.History[i]
		was := *entry
		reported := report != nil && foldHops(entry, report.Attempts)
		switch {
		case i > 0 && !entry.State.Final() && (!reported || !runs(entry.Attempt, report)):
			entry.State, entry.Reason = v1alpha1.StateSuperseded, v1alpha1.ReasonSuperseded
			entry.CompletedAt = cmp.Or(was.CompletedAt, new(conditions.Time(now)))
		case entry.State == v1alpha1.StatePending:
			entry.FromVersion = s.BaseVersion()
		}
		stampEnd(entry, was.State, latestHop(entry.Attempt, report), now)
		if was.State.Final() {
			continue
		}
		// After an uninstall the agent sees no cluster, and the one that it saw before is meant.
		if cluster := cmp.Or(status.WorkloadCluster, s.Pin.Status.WorkloadCluster); cluster != nil && entry.State.Final() {
			entry.WorkloadCluster = new(cluster.WorkloadIdentity)
		}
		entry.Operation = operationOf(*entry, status.History[i+1:])
		if order != nil && order.Attempt.Request() == entry.Attempt {
			noteOverride(entry, s, order, now)
		}
		if entry.State == v1alpha1.StateSucceeded {
			entry.Message = ignoredStableFor(s)
		}
		if entry.State == v1alpha1.StateSucceeded && entry.FromVersion != entry.ToVersion {
			status.PreviousVersion = entry.FromVersion
		}
	}
}

// noteOverride notes the override that is in force for a request's order. One that comes after the step has
// started has had no effect on it, and nor has one that has lapsed while the request still waits.
func noteOverride(entry *v1alpha1.HistoryEntry, s snapshot, order *v1alpha1.AddOnOrderSpec, now time.Time) {
	spec := s.Timing(now)
	switch {
	case policy.Overridden(spec, now) && order.Exempt && !order.Withdrawn:
		entry.Override = spec.Override.Reason
	case entry.StartedAt == nil && !order.Exempt:
		entry.Override = ""
	}
}

// ignoredStableFor says that the agent did not wait for the order's stableFor, or is empty. The
// history keeps the text from the moment of success, as upgrading the agent later does not make up for it.
func ignoredStableFor(s snapshot) string {
	order := s.OwnOrder()
	if order == nil || order.StableForSeconds == 0 || order.Site().Delivery == v1alpha1.DeliveryAgent || order.Action == v1alpha1.ActionUninstall ||
		s.agent.Version == "" || !version.Lower(s.agent.Version, stableForSince) {
		return ""
	}
	return fmt.Sprintf("the workloads became ready, but nothing checked that they stayed so for %s: the agent was at %s, which ignores stableFor. Upgrade %s to have later steps checked",
		time.Duration(order.StableForSeconds)*time.Second, s.agent.Version, v1alpha1.AgentName)
}

// foldHops brings a request's entry up to date with the reports on its hops,
// and says whether there were any. It spans them: it starts with the first,
// and succeeds only with the last.
func foldHops(entry *v1alpha1.HistoryEntry, attempts []v1alpha1.Attempt) (reported bool) {
	for _, attempt := range slices.Backward(attempts) {
		if attempt.ID.Request() != entry.Attempt {
			continue
		}
		reported = true
		if entry.StartedAt == nil {
			entry.FromVersion, entry.StartedAt = attempt.FromVersion, attempt.StartedAt.DeepCopy()
		}
		entry.State, entry.Reason, entry.CompletedAt = attempt.State, attempt.Reason, attempt.CompletedAt.DeepCopy()
		if attempt.ID != entry.Attempt && attempt.State == v1alpha1.StateSucceeded {
			entry.State, entry.CompletedAt = v1alpha1.StateInProgress, nil
		}
	}
	return reported
}

// stampEnd stamps the end of a request, and of its recovery, with the hub's time,
// by which event sinks keep their place. It changes an entry only together with
// its state or its recovery's, so it costs no write of its own. hop may be nil.
func stampEnd(entry *v1alpha1.HistoryEntry, was v1alpha1.State, hop *v1alpha1.Attempt, now time.Time) {
	stamp := new(metav1.NewMicroTime(now.Truncate(time.Microsecond)))
	if entry.State != was {
		entry.RecordedAt, entry.Message, entry.Recovery = nil, "", nil
		if entry.State.Final() {
			entry.RecordedAt = stamp
		}
		if entry.State == v1alpha1.StateFailed && hop != nil {
			entry.Message = message.Truncate(hop.Message, maxCauseBytes)
		}
	}
	if entry.RecordedAt == nil || hop == nil || hop.Recovery == nil || (entry.Recovery != nil && entry.Recovery.State == hop.Recovery.State) {
		return
	}
	recovery := &v1alpha1.RecordedRecovery{Recovery: *hop.Recovery.DeepCopy()}
	recovery.Message = ""
	if recovery.State.Final() {
		recovery.RecordedAt, recovery.Message = stamp, message.Truncate(hop.Recovery.Message, maxCauseBytes)
	}
	entry.Recovery = recovery
}

// latestHop returns the newest report on a request, or nil.
func latestHop(request v1alpha1.AttemptID, report *v1alpha1.AddOnOrderStatus) *v1alpha1.Attempt {
	for i := 0; report != nil && i < len(report.Attempts); i++ {
		if report.Attempts[i].ID.Request() == request {
			return &report.Attempts[i]
		}
	}
	return nil
}

// runs reports whether the agent is still working on a request.
func runs(request v1alpha1.AttemptID, report *v1alpha1.AddOnOrderStatus) bool {
	return report.Attempts[0].ID.Request() == request && !report.Attempts[0].State.Final()
}

// operationOf names what a request does, given those before it, newest first.
func operationOf(entry v1alpha1.HistoryEntry, earlier []v1alpha1.HistoryEntry) v1alpha1.Operation {
	from, to := entry.FromVersion, entry.ToVersion
	switch operation := plan.OperationBetween(from, to); {
	case operation != v1alpha1.OperationReconfigure:
		return operation
	case entry.Reason == v1alpha1.ReasonAdopted || (len(earlier) == 0 && entry.Reason != v1alpha1.ReasonRolledOut):
		return v1alpha1.OperationInstall
	}
	// The same version: either the way back from an unsuccessful request, or new values.
	for _, before := range earlier {
		if before.State == v1alpha1.StateSucceeded {
			break
		}
		if before.ToVersion != to && before.Operation != v1alpha1.OperationRollback {
			return v1alpha1.OperationRollback
		}
	}
	return v1alpha1.OperationReconfigure
}
