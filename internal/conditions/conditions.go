// Package conditions writes the conditions that kstatus reads, so that every
// kind means the same by them: Reconciling and Stalled are never both true,
// and neither is true beside Ready.
package conditions

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
)

// Phase is an object's overall state.
type Phase int

const (
	// Ready has reached its spec.
	Ready Phase = iota
	// Reconciling is working, or waiting for something that needs no person.
	Reconciling
	// Stalled needs a person.
	Stalled
	// Unhealthy reached its spec and has since fallen ill.
	Unhealthy
	// Unknown reached its spec, but cannot be seen now.
	Unknown
)

// Waiting returns the phase of a wait for the given reason.
func Waiting(reason v1alpha1.Reason) Phase {
	if pinstate.NeedsPerson(reason) {
		return Stalled
	}
	return Reconciling
}

// Of returns the phase of a request.
func Of(state v1alpha1.State, reason v1alpha1.Reason, recovery *v1alpha1.Recovery) Phase {
	switch {
	case state == v1alpha1.StateSucceeded:
		return Ready
	case state == v1alpha1.StatePending:
		return Waiting(reason)
	case state == v1alpha1.StateFailed && !recovery.Running():
		return Stalled
	default:
		return Reconciling
	}
}

// Writer sets conditions on one status, for one generation at one time.
type Writer struct {
	status *v1alpha1.Observed
	now    time.Time
}

// For records that status describes the given generation, and returns a Writer for it.
func For(status *v1alpha1.Observed, generation int64, now time.Time) Writer {
	status.ObservedGeneration = generation
	return Writer{status: status, now: now}
}

// Summarize sets Ready, Reconciling and Stalled.
func (w Writer) Summarize(phase Phase, reason v1alpha1.Reason, text string) {
	ready := Status(phase == Ready)
	if phase == Unknown {
		ready = metav1.ConditionUnknown
	}
	w.Set(v1alpha1.ConditionReady, ready, reason, text)
	w.setIf(v1alpha1.ConditionReconciling, phase == Reconciling, reason, text)
	w.setIf(v1alpha1.ConditionStalled, phase == Stalled, reason, text)
}

// SummarizeBriefly is Summarize without Reconciling and Stalled while they are false, which
// kstatus reads alike. It is for objects that are written often and read by programs.
func (w Writer) SummarizeBriefly(phase Phase, reason v1alpha1.Reason) {
	w.Summarize(phase, reason, "")
	w.status.Conditions = slices.DeleteFunc(w.status.Conditions, func(c metav1.Condition) bool {
		return c.Type != v1alpha1.ConditionReady && c.Status == metav1.ConditionFalse
	})
}

func (w Writer) setIf(kind string, holds bool, reason v1alpha1.Reason, text string) {
	if !holds {
		text = ""
	}
	w.Set(kind, Status(holds), reason, text)
}

// Set sets one condition. Its transition time moves only when its status does.
func (w Writer) Set(kind string, status metav1.ConditionStatus, reason v1alpha1.Reason, text string) {
	meta.SetStatusCondition(&w.status.Conditions, metav1.Condition{
		Type:               kind,
		Status:             status,
		Reason:             string(reason),
		Message:            message.Cap(text),
		ObservedGeneration: w.status.ObservedGeneration,
		LastTransitionTime: Time(w.now),
	})
}

// Status turns a boolean into a condition's status.
func Status(holds bool) metav1.ConditionStatus {
	if holds {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

// Time returns t as the API server will store it, so that a status compares
// equal to itself after a round trip.
func Time(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

// Get returns a condition, which is Unknown if it is absent.
func Get(conditions []metav1.Condition, kind string) metav1.Condition {
	if c := meta.FindStatusCondition(conditions, kind); c != nil {
		return *c
	}
	return metav1.Condition{Type: kind, Status: metav1.ConditionUnknown}
}
