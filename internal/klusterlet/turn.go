package klusterlet

import (
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/attempt"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// The klusterlet delivers Pinion's agent, and that agent is what takes a bad klusterlet back, so the two never move
// together. If both are ready to start, the agent goes first: the hub withdraws the klusterlet's order, and claims the
// agent's only once it sees that. The withdrawal and the klusterlet's claim take the same optimistic lock.

// WaitsForAgent says why the klusterlet's step may not start, given the order of Pinion's agent, which may be nil. An
// order of the agent that waits for anything else holds nothing up, since it may be waiting for the klusterlet to work again.
func WaitsForAgent(agent *v1alpha1.AddOnOrder) *policy.Refusal {
	if agent == nil {
		return nil
	}
	waiting := agent.Status.Waiting
	held := waiting != nil && waiting.Attempt == agent.Spec.Attempt && waiting.Reason != v1alpha1.ReasonWaitingForTurn
	if !underWay(agent) && (!mayStart(agent) || held) {
		return nil
	}
	return policy.Refuse(v1alpha1.ReasonWaitingForTurn, "the klusterlet never moves at the same time as %s. This starts when that has finished", v1alpha1.AgentName)
}

// HoldsAgent says why a step of Pinion's agent may not start, given the klusterlet's order, which may be nil.
// The klusterlet's way back is never withdrawn, so it counts only once it has started.
func HoldsAgent(klusterlet *v1alpha1.AddOnOrder) *policy.Refusal {
	if klusterlet == nil || (!underWay(klusterlet) && (!mayStart(klusterlet) || klusterlet.Spec.GoesBack)) {
		return nil
	}
	return policy.Refuse(v1alpha1.ReasonWaitingForTurn, "%s never moves at the same time as the klusterlet. This starts when that has finished", v1alpha1.AgentName)
}

func underWay(order *v1alpha1.AddOnOrder) bool {
	return attempt.History(order.Status.Attempts).State().Unfinished()
}

func mayStart(order *v1alpha1.AddOnOrder) bool {
	return !order.Spec.Withdrawn && order.Status.Attempt(order.Spec.Attempt) == nil
}
