package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
)

const (
	// maxProblems bounds the problems that the fleet page lists, and maxNamedClusters the clusters that each names.
	maxProblems      = 8
	maxNamedClusters = 5
	// failedRolloutVisibleFor is how long a rollout that has failed still asks for attention.
	failedRolloutVisibleFor = 24 * time.Hour
)

// Problem is one cause that needs a person, on however many clusters. Its explanation is that of the first.
type Problem struct {
	State pinstate.State `json:"state"`
	// AddOn is empty for silent agents, and for a rollout.
	AddOn   string          `json:"addOn,omitempty"`
	Rollout string          `json:"rollout,omitempty"`
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Explanation
	Clusters Sample[string] `json:"clusters"`

	first          *v1alpha1.AddOnPin
	last           string // the cluster that was counted last
	recoveryFailed bool
}

type cause struct {
	state          pinstate.State
	addOn          string
	version        v1alpha1.Version
	reason         v1alpha1.Reason
	recoveryFailed bool
}

// problems gathers pins by cause. They must come cluster by cluster.
type problems map[cause]*Problem

func (ts problems) add(pin *v1alpha1.AddOnPin, state pinstate.State) {
	key := cause{state: state}
	switch state {
	case pinstate.Failed, pinstate.Blocked:
		key = cause{state, pin.Name, pin.Status.DesiredVersion, pin.Status.Reason, pinstate.Of(pin).RecoveryFailed}
	case pinstate.Unhealthy, pinstate.Unknown, pinstate.Drifted:
		key.addOn, key.version = pin.Name, pin.Status.CurrentVersion
	}
	t := ts[key]
	if t == nil {
		t = &Problem{State: state, AddOn: key.addOn, Reason: key.reason, first: pin, recoveryFailed: key.recoveryFailed}
		ts[key] = t
	}
	if t.last != pin.Namespace {
		t.last = pin.Namespace
		t.Clusters.add(pin.Namespace, maxNamedClusters)
	}
}

// worst returns the gravest problems, those of rollouts among them.
func (ts problems) worst(rollouts []v1alpha1.AddOnRollout, now time.Time) Sample[Problem] {
	var all []Problem
	for _, t := range ts {
		all = append(all, *t)
	}
	for i := range rollouts {
		if t, ok := rolloutProblem(&rollouts[i], now); ok {
			all = append(all, t)
		}
	}
	weight := func(t Problem) int {
		if t.recoveryFailed {
			return -1
		}
		return t.State.Rank()
	}
	slices.SortFunc(all, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(weight(a), weight(b)), strings.Compare(a.Rollout, b.Rollout), cmp.Compare(b.Clusters.Total, a.Clusters.Total),
			strings.Compare(a.AddOn, b.AddOn), strings.Compare(a.last, b.last))
	})
	worst := sampleOf(all, maxProblems)
	for i := range worst.Items {
		if t := &worst.Items[i]; t.first != nil {
			t.Explanation = explain(t.first)
		}
	}
	return worst
}

func rolloutProblem(r *v1alpha1.AddOnRollout, now time.Time) (Problem, bool) {
	status := &r.Status
	t := Problem{Rollout: r.Name, Reason: status.Reason, Explanation: Explanation{Why: message.Sentence(message.Clean(status.Message))}}
	switch {
	case r.Spec.DryRun:
		return t, false
	case describe.Stalled(r):
		t.State, t.What, t.Next = pinstate.Blocked, "The rollout waits for a person", "No further cluster starts until then."
	case status.Outcome == v1alpha1.OutcomeFailure && (status.FinishedAt == nil || now.Sub(status.FinishedAt.Time) < failedRolloutVisibleFor):
		t.State, t.What, t.Next = pinstate.Failed, "The rollout has halted", "No further cluster starts. Those that had started finish."
	default:
		return t, false
	}
	for _, note := range status.Failed {
		t.Clusters.add(note.Cluster, maxNamedClusters)
	}
	t.Clusters.Total = int(status.Clusters.Failed)
	return t, true
}
