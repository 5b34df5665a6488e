package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// State is how a pin stands, in one word. It refines the pin's own state by its
// conditions, so that a success which has since gone wrong does not look well.
type State string

// The states.
const (
	Failed      State = "Failed"
	Unhealthy   State = "Unhealthy"
	Blocked     State = "Blocked"
	Unreachable State = "Unreachable"
	Drifted     State = "Drifted"
	InProgress  State = "InProgress"
	Pending     State = "Pending"
	Succeeded   State = "Succeeded"
)

// States lists them all, the worst first.
var States = []State{Failed, Unhealthy, Blocked, Unreachable, Drifted, InProgress, Pending, Succeeded}

// Troubled reports whether a person should look.
func (s State) Troubled() bool { return s != InProgress && s != Pending && s != Succeeded }

func (s State) rank() int { return slices.Index(States, s) }

func stateOf(pin *v1alpha1.AddOnPin) State {
	switch status := &pin.Status; {
	case pin.Unreachable():
		return Unreachable
	case !pin.Current():
		return Pending
	case status.State == v1alpha1.StateFailed:
		return Failed
	case status.State == v1alpha1.StateInProgress:
		return InProgress
	case status.State == v1alpha1.StatePending && status.Reason.NeedsPerson():
		return Blocked
	case status.CurrentVersion != "" && describe.Unhealthy(pin):
		return Unhealthy
	case status.State != v1alpha1.StateSucceeded:
		return Pending
	case describe.Drifted(pin):
		return Drifted
	default:
		return Succeeded
	}
}

func recoveryFailed(pin *v1alpha1.AddOnPin) bool {
	return pin.Current() && pin.Status.Recovery != nil && pin.Status.Recovery.State == v1alpha1.StateFailed
}

// Cell is a pin in brief.
type Cell struct {
	AddOn          string           `json:"addOn"`
	State          State            `json:"state"`
	CurrentVersion v1alpha1.Version `json:"currentVersion,omitempty"`
	// DesiredVersion is empty during an uninstall.
	DesiredVersion v1alpha1.Version `json:"desiredVersion,omitempty"`
	Held           bool             `json:"held,omitempty"`
}

func cellOf(pin *v1alpha1.AddOnPin, now time.Time) Cell {
	cell := Cell{
		AddOn: pin.Name, State: stateOf(pin), CurrentVersion: pin.Status.CurrentVersion,
		Held: policy.Held(&pin.Spec, now),
	}
	if !describe.Uninstalling(pin) {
		cell.DesiredVersion = version.Canonical(pin.Spec.DesiredVersion)
	}
	return cell
}

// Story answers what is happening, why, and what happens next.
type Story struct {
	What string `json:"what"`
	Why  string `json:"why,omitempty"`
	Next string `json:"next,omitempty"`
}

func storyOf(pin *v1alpha1.AddOnPin) Story {
	story, status := Story{What: describe.Headline(pin), Why: describe.Account(pin)}, describe.Latest(pin)
	const rests = "Nothing more happens until someone retries or pins another version."
	switch state := stateOf(pin); {
	case state == Unreachable:
		story.What = "The agent is silent"
		story.Why = message.Sentence(message.Clean(conditions.Get(status.Conditions, v1alpha1.ConditionReachable).Message))
		story.Next = "What is shown is the last report. Started work finishes on the cluster, and the rest waits for the agent's return."
	case state == Failed && status.Recovery.Running():
		story.Next = "The agent finishes the rollback by itself."
	case state == Failed && recoveryFailed(pin):
		story.What += ", and so did the rollback"
		story.Next = "The add-on may be down. " + rests
	case state == Failed && status.Recovery == nil:
		story.Next = "The cluster is left as the failure found it. " + rests
	case state == Failed:
		story.Next = rests
	case state == Blocked:
		story.What = strings.TrimSuffix(story.What, "pending") + "is blocked"
		story.Next = "It goes ahead once someone removes the cause."
	case state == Unhealthy:
		story.What = message.Clean(fmt.Sprintf("%s is unhealthy", status.CurrentVersion))
		story.Why = message.Sentence(message.Clean(conditions.Get(status.Conditions, v1alpha1.ConditionAvailable).Message))
		story.Next = "Pinion does not undo a version that had succeeded. Mend it, or roll back."
	case state == Drifted:
		story.What, story.Next = "Changed behind Pinion's back", "The change stays. A retry applies the pin again."
		if pin.Spec.OnDrift == v1alpha1.DriftCorrect {
			story.Next = "Pinion applies the pin again, within the cluster's windows."
		}
	case state == Pending && pin.Current() && status.MayStartAt != nil:
		story.Next = "It may start at " + Stamp(status.MayStartAt.Time) + "."
	case state == InProgress:
		story.Next = "It succeeds when its workloads are ready, or fails at its timeout."
	}
	return story
}

// Stamp writes a time as every page does.
func Stamp(t time.Time) string { return t.UTC().Format("2 Jan 2006 15:04 UTC") }
