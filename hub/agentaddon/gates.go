package agentaddon

import (
	"cmp"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/attempt"
	"github.com/pinion-fleet/pinion/internal/klusterlet"
	"github.com/pinion-fleet/pinion/internal/policy"
)

const notEnabled = "the cluster has no ManagedClusterAddOn " + v1alpha1.AgentName + ": create it, or select the cluster with a Placement"

// gates are asked in order before a step starts. The first refusal is the answer.
var gates = []func(snapshot) *policy.Refusal{undeliverable, configUnknown, diverged, plannedAsInstall, clusterUnavailable, agentSilent, klusterletMoving}

func (s snapshot) refusal() *policy.Refusal {
	for _, gate := range gates {
		if refusal := gate(s); refusal != nil {
			return refusal
		}
	}
	return nil
}

// lastAttemptUnsuccessful reports whether there is a last attempt, and it has not succeeded.
func (s snapshot) lastAttemptUnsuccessful() bool {
	attempts := s.order.Status.Attempts
	return len(attempts) > 0 && attempts[0].State != v1alpha1.StateSucceeded
}

func undeliverable(s snapshot) *policy.Refusal {
	spec := &s.order.Spec
	if spec.Action != v1alpha1.ActionApply || spec.Site().Delivery != v1alpha1.DeliveryAgent {
		return policy.Refuse(v1alpha1.ReasonAddOnNotOwned,
			"the agent cannot be uninstalled through its pin: set deletionPolicy to Keep, and delete its ManagedClusterAddOn")
	}
	switch err := checkLayout(spec.Version, *spec.Agent); {
	case err != nil:
		return policy.Refuse(v1alpha1.ReasonInvalidRelease, "%v", err)
	case !s.enabled:
		return policy.Refuse(v1alpha1.ReasonAddOnNotEnabled, notEnabled)
	default:
		return nil
	}
}

// configUnknown holds a step back until the hub can tell which configuration it should apply.
func configUnknown(s snapshot) *policy.Refusal {
	switch {
	case s.configError != nil && !s.goesBack():
		return policy.Refuse(v1alpha1.ReasonInvalidConfig, "the hub cannot %v. Nothing was changed: this starts when it can", s.configError)
	case s.order.Spec.Selection.AgentConfigs.Wanted == "" || (!s.configured && s.deployed.version == ""):
		return policy.Refuse(v1alpha1.ReasonWaitingForOCM, "OCM has not configured the ManagedClusterAddOn yet. If this lasts, check OCM's add-on manager")
	default:
		return nil
	}
}

// goesBack reports whether the order returns to what last ran, from an attempt that did not succeed.
func (s snapshot) goesBack() bool {
	configs := s.order.Spec.Selection.AgentConfigs
	return s.lastAttemptUnsuccessful() && s.order.Spec.Version == s.order.Status.CurrentVersion && configs.Ordered == configs.Fallback
}

// reconfigures reports whether the order would change the agent's configuration.
func (s snapshot) reconfigures() bool {
	configs := s.order.Spec.Selection.AgentConfigs
	return configs.Ordered != configs.Selected
}

// plannedAsInstall holds back a new pin's first order if it would change an agent
// that is running. It was made before the pin knew of that agent, and an install
// waits for no window.
func plannedAsInstall(s snapshot) *policy.Refusal {
	spec := &s.order.Spec
	if spec.From != "" || !s.findsAgentRunning() || (spec.Version == s.deployed.version && !s.reconfigures()) {
		return nil
	}
	return attempt.Replanning(s.deployed.version)
}

// diverged holds back a pin that nobody has confirmed since it appeared. The version
// in the Lease comes from the cluster, and counts here because it can only hold a change back.
func diverged(s snapshot) *policy.Refusal {
	spec, status := &s.order.Spec, &s.order.Status
	running, started := cmp.Or(s.deployed.version, s.lease.version), len(status.Attempts) > 0
	// Once an attempt has started, a change of the configuration alone is a later edit of it.
	if running == spec.Version && (started || !s.reconfigures()) {
		return nil
	}
	unconfirmed := !spec.Confirms && (spec.Pin.Generation == 1 || !started)
	// An attempt that has been held back stays so, even if the sign of it goes. Only another request confirms the pin.
	held := status.Waiting != nil && status.Waiting.Attempt == spec.Attempt && status.Waiting.Reason == v1alpha1.ReasonDiverged
	return attempt.Diverged(spec, running, attempt.Doubts{
		Restored: unconfirmed && spec.Pin.Restored, New: unconfirmed, LostAttempt: s.failedBefore || held,
	})
}

// clusterUnavailable keeps a step from spending its timeout on a cluster that cannot
// take it. The way back from an unsuccessful attempt is always open.
func clusterUnavailable(s snapshot) *policy.Refusal {
	if s.available || s.goesBack() {
		return nil
	}
	return policy.Refuse(v1alpha1.ReasonWaitingForOCM, "OCM does not have the ManagedCluster as available; this starts when it is back. Check its klusterlet")
}

// agentSilent holds a step back while the agent is silent although its pod is ready, because its link to the hub is then
// the likely cause. The step does start if the pod is not ready or the configuration changes, since either may be what
// the step repairs, and after a retry.
func agentSilent(s snapshot) *policy.Refusal {
	waiting := s.order.Status.Waiting
	retried := waiting != nil && waiting.Reason == v1alpha1.ReasonWaitingForAgent && waiting.Attempt != s.order.Spec.Attempt
	if !s.silent || !s.deployed.ready() || s.lastAttemptUnsuccessful() || s.reconfigures() || retried {
		return nil
	}
	return policy.Refuse(v1alpha1.ReasonWaitingForAgent,
		"the agent's pod is ready and yet silent; this starts when it is back. Check its link to the hub, or retry to replace it regardless")
}

// klusterletMoving keeps the agent in place while it may have to take a bad klusterlet back. An agent that is silent,
// or on its way back from a failure, may need this step before it can finish the klusterlet's, or report that it has.
func klusterletMoving(s snapshot) *policy.Refusal {
	if s.goesBack() || s.silent {
		return nil
	}
	return klusterlet.HoldsAgent(s.klusterletOrder)
}
