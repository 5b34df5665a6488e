package pin

import (
	"slices"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

const maxRequesterBytes = 256

// updateHistory adds the order to the history if it is new, and brings the
// entries up to date with the agent's report. Only the hub creates entries and
// says who asked, so a cluster cannot write itself another past.
func updateHistory(status *v1alpha1.AddOnPinStatus, s snapshot, order *v1alpha1.AddOnOrderSpec, now time.Time) {
	if order != nil && order.Pin.UID == s.pin.UID && (len(status.History) == 0 || status.History[0].Attempt != order.Attempt) {
		status.History = slices.Insert(status.History, 0, v1alpha1.HistoryEntry{
			Attempt:     order.Attempt,
			ToVersion:   order.Version,
			State:       v1alpha1.StatePending,
			RequestedBy: message.Truncate(s.pin.Annotations[v1alpha1.RequestedByAnnotation], maxRequesterBytes),
		})
		status.History = status.History[:min(len(status.History), v1alpha1.MaxHistory)]
	}

	report := s.report()
	for i := len(status.History) - 1; i >= 0; i-- {
		entry := &status.History[i]
		was := *entry
		var attempt *v1alpha1.Attempt
		if report != nil {
			attempt = report.Attempt(entry.Attempt)
		}
		switch {
		case attempt != nil:
			entry.FromVersion, entry.State, entry.Reason = attempt.FromVersion, attempt.State, attempt.Reason
			entry.StartedAt, entry.CompletedAt = attempt.StartedAt.DeepCopy(), attempt.CompletedAt.DeepCopy()
		case i > 0 && !entry.State.Final():
			entry.State, entry.Reason = v1alpha1.StateSuperseded, v1alpha1.ReasonSuperseded
			entry.CompletedAt = new(conditions.Time(now))
		case entry.State == v1alpha1.StatePending:
			entry.FromVersion = status.CurrentVersion
		}
		if was.State.Final() {
			continue
		}
		entry.Operation = operationOf(*entry, status.History[i+1:])
		if entry.State == v1alpha1.StateSucceeded && entry.FromVersion != entry.ToVersion {
			status.PreviousVersion = entry.FromVersion
		}
	}
}

// operationOf names what a request does, given those before it, newest first.
func operationOf(entry v1alpha1.HistoryEntry, earlier []v1alpha1.HistoryEntry) v1alpha1.Operation {
	from, to := entry.FromVersion, entry.ToVersion
	switch {
	case to == "":
		return v1alpha1.OperationUninstall
	case from == "":
		return v1alpha1.OperationInstall
	case version.Lower(to, from):
		return v1alpha1.OperationRollback
	case to != from:
		return v1alpha1.OperationUpgrade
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
