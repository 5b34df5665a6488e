package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// latest returns the status of a pin's latest request. Until the hub has seen
// that request it is Pending, whatever became of the one before.
func latest(p *v1alpha1.AddOnPin) v1alpha1.AddOnPinStatus {
	status := p.Status
	if !p.Current() || status.State == "" {
		status.State, status.Message = v1alpha1.StatePending, "waiting for the hub to see the request"
		status.Operation, status.Reason, status.Recovery = "", "", nil
		status.StartedAt, status.CompletedAt, status.Step, status.Findings = nil, nil, nil, nil
	}
	return status
}

// atTarget reports whether a pin runs what it asks for, healthily, as far as is known now.
func atTarget(p *v1alpha1.AddOnPin) bool {
	return p.DeletionTimestamp == nil && latest(p).State == v1alpha1.StateSucceeded &&
		meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ConditionReady)
}

func uninstalling(p *v1alpha1.AddOnPin) bool {
	return p.DeletionTimestamp != nil && p.Spec.DeletionPolicy == v1alpha1.DeletionUninstall
}

func unhealthy(p *v1alpha1.AddOnPin) bool {
	return meta.IsStatusConditionFalse(p.Status.Conditions, v1alpha1.ConditionAvailable)
}

func drifted(p *v1alpha1.AddOnPin) bool {
	return meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ConditionDrifted)
}

func condition(conditions []metav1.Condition, kind string) metav1.Condition {
	if c := meta.FindStatusCondition(conditions, kind); c != nil {
		return *c
	}
	return metav1.Condition{Type: kind, Status: metav1.ConditionUnknown}
}

// account says in sentences how a pin's latest request stands, and what else is wrong.
func account(p *v1alpha1.AddOnPin) string {
	status := latest(p)
	var parts []string
	if status.State != v1alpha1.StateSucceeded {
		parts = append(parts, sentence(cmp.Or(status.Message, string(status.Reason))), recoveryText(status.Operation, status.Recovery))
	} else if unhealthy(p) {
		parts = append(parts, sentence("Unhealthy now: "+condition(status.Conditions, v1alpha1.ConditionAvailable).Message))
	}
	if drifted(p) {
		parts = append(parts, sentence("Drifted: "+condition(status.Conditions, v1alpha1.ConditionDrifted).Message))
	}
	if p.Unreachable() {
		silence := "The cluster is unreachable"
		if seen := status.LastSeenAt; !seen.IsZero() {
			silence += ", last seen " + seen.UTC().Format(time.RFC3339)
		}
		parts = append(parts, sentence(silence))
	}
	return clean(strings.Join(parts, " "))
}

func recoveryText(failed v1alpha1.Operation, r *v1alpha1.Recovery) string {
	if r == nil {
		return ""
	}
	to := string(r.ToVersion)
	if failed == v1alpha1.OperationReconfigure {
		to = "the last good values"
	}
	detail := "."
	if r.Message != "" {
		detail = ": " + sentence(r.Message)
	}
	switch r.State {
	case v1alpha1.StateSucceeded:
		return fmt.Sprintf("Rolled back to %s.", to)
	case v1alpha1.StateFailed:
		return fmt.Sprintf("The rollback to %s failed too%s", to, detail)
	case v1alpha1.StateSuperseded:
		return fmt.Sprintf("A new request replaced the rollback to %s.", to)
	default:
		return fmt.Sprintf("Rolling back to %s%s", to, detail)
	}
}

func keptText(kept *v1alpha1.Kept) string {
	if kept == nil {
		return ""
	}
	// A chart can leave dozens of CRDs, so a run of one kind names it once.
	var objects, lastKind string
	for i, object := range kept.Objects {
		switch kind, name, _ := strings.Cut(object, " "); {
		case i == 0:
			objects, lastKind = object, kind
		case kind == lastKind:
			objects += ", " + name
		default:
			objects, lastKind = objects+"; "+object, kind
		}
	}
	if unnamed := int(kept.Count) - len(kept.Objects); unnamed > 0 {
		objects += fmt.Sprintf(" and %d more", unnamed)
	}
	return clean("Kept, not deleted: " + objects + ".")
}

// brief is a pin in a few words, such as "1.1.0 -> 1.2.0 (Failed)".
func brief(p *v1alpha1.AddOnPin) string {
	status := latest(p)
	text := string(cmp.Or(status.CurrentVersion, "none"))
	if desired := version.Canonical(p.Spec.DesiredVersion); uninstalling(p) {
		text += " -> none"
	} else if desired != status.CurrentVersion {
		text += " -> " + string(desired)
	}
	var notes []string
	if status.State != v1alpha1.StateSucceeded {
		notes = append(notes, string(status.State))
	} else if unhealthy(p) {
		notes = append(notes, "unhealthy")
	}
	if drifted(p) {
		notes = append(notes, "drifted")
	}
	if p.Unreachable() {
		notes = append(notes, "unreachable")
	}
	if len(notes) > 0 {
		text += " (" + strings.Join(notes, ", ") + ")"
	}
	return clean(text)
}

// headline names a request and its state, such as "Upgrade to 1.2.0 failed".
func headline(p *v1alpha1.AddOnPin) string {
	status := latest(p)
	desired := version.Canonical(p.Spec.DesiredVersion)
	var subject string
	switch operation := status.Operation; {
	case uninstalling(p):
		subject = "Uninstall"
	case operation == v1alpha1.OperationInstall, operation == v1alpha1.OperationReconfigure:
		subject = fmt.Sprintf("%s of %s", operation, desired)
	default:
		subject = fmt.Sprintf("%s to %s", cmp.Or(operation, "Change"), desired)
	}
	if step := status.Step; step != nil {
		subject += fmt.Sprintf(" (hop %s to %s)", step.FromVersion, step.ToVersion)
	}
	return clean(subject + " " + stateWords(status.State))
}

func stateWords(state v1alpha1.State) string {
	if state == v1alpha1.StateInProgress {
		return "in progress"
	}
	return strings.ToLower(string(state))
}

// report is everything worth saying about a pin, on one line.
func report(p *v1alpha1.AddOnPin) string {
	text := headline(p)
	if status := latest(p); status.State == v1alpha1.StateSucceeded {
		text += "."
		if status.Reason == v1alpha1.ReasonAdopted || status.Reason == v1alpha1.ReasonUpToDate {
			text += " It was already running, so nothing was applied."
		}
	} else {
		text += ":"
	}
	return strings.TrimSpace(text + " " + account(p))
}
