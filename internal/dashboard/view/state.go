package view

import (
	"fmt"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Cell is a pin in brief.
type Cell struct {
	AddOn          string           `json:"addOn"`
	State          pinstate.State   `json:"state"`
	CurrentVersion v1alpha1.Version `json:"currentVersion,omitempty"`
	// DesiredVersion is empty during an uninstall.
	DesiredVersion v1alpha1.Version `json:"desiredVersion,omitempty"`
	Held           bool             `json:"held,omitempty"`
}

func cellOf(pin *v1alpha1.AddOnPin, now time.Time) Cell {
	cell := Cell{
		AddOn: pin.Name, State: pinstate.Of(pin).State, CurrentVersion: pin.Status.CurrentVersion,
		Held: policy.Held(&pin.Spec, now),
	}
	if !pinstate.Uninstalling(pin) {
		cell.DesiredVersion = version.Canonical(pin.Spec.DesiredVersion)
	}
	return cell
}

// Explanation answers what is happening, why, and what happens next.
type Explanation struct {
	What string `json:"what"`
	Why  string `json:"why,omitempty"`
	Next string `json:"next,omitempty"`
}

func explain(pin *v1alpha1.AddOnPin) Explanation {
	explanation, status := Explanation{What: describe.Headline(pin), Why: describe.Account(pin)}, pinstate.Latest(pin)
	const rests = "Nothing more happens until someone retries or pins another version."
	standing := pinstate.Of(pin)
	switch state := standing.State; {
	case state == pinstate.Unreachable:
		explanation.What = "The agent is silent"
		explanation.Why = message.Sentence(message.Clean(conditions.Get(status.Conditions, v1alpha1.ConditionReachable).Message))
		explanation.Next = "What is shown is the last report. Started work finishes on the cluster, and the rest waits for the agent's return."
	case state == pinstate.Failed && status.Recovery.Running():
		explanation.Next = "The agent finishes the rollback by itself."
	case state == pinstate.Failed && standing.RecoveryFailed:
		explanation.What += ", and so did the rollback"
		explanation.Next = "The add-on may be down. " + rests
	case state == pinstate.Failed && status.Recovery == nil:
		explanation.Next = "The cluster is left as the failure found it. " + rests
	case state == pinstate.Failed:
		explanation.Next = rests
	case state == pinstate.Blocked:
		explanation.What = describe.Request(pin) + " is blocked"
		explanation.Next = "It goes ahead once someone removes the cause. " + message.Sentence(standing.Remedy)
	case state == pinstate.Unhealthy:
		explanation.What = message.Clean(fmt.Sprintf("%s is unhealthy", status.CurrentVersion))
		explanation.Why = message.Sentence(message.Clean(conditions.Get(status.Conditions, v1alpha1.ConditionAvailable).Message))
		explanation.Next = "Pinion does not undo a version that had succeeded. Mend it, or roll back."
	case state == pinstate.Unknown:
		explanation.What = message.Clean(fmt.Sprintf("The health of %s is unknown", status.CurrentVersion))
		explanation.Next = message.Sentence(pinstate.MeaningOf(v1alpha1.ReasonHealthUnknown).Remedy)
	case state == pinstate.Drifted:
		explanation.What, explanation.Next = "Changed behind Pinion's back", "The change stays. A retry applies the pin again."
		if pin.Spec.OnDrift == v1alpha1.DriftCorrect {
			explanation.Next = "Pinion applies the pin again, within the cluster's windows."
		}
	case state == pinstate.Pending && pin.Current() && status.MayStartAt != nil:
		explanation.Next = "It may start at " + Stamp(status.MayStartAt.Time) + "."
	case state == pinstate.InProgress && standing.WaitsFor == pinstate.Person:
		explanation.Next = "It has no timeout, and goes on once someone removes the cause. " + message.Sentence(standing.Remedy)
	case state == pinstate.InProgress:
		explanation.Next = "It succeeds when its workloads are ready, or fails at its timeout."
	}
	return explanation
}

// Stamp writes a time as every page does.
func Stamp(t time.Time) string { return t.UTC().Format("2 Jan 2006 15:04 UTC") }
