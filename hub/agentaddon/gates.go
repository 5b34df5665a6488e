package agentaddon

import (
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

const notEnabled = "the cluster has no ManagedClusterAddOn " + v1alpha1.AgentName + ": create it, or select the cluster with a Placement"

// gates are asked in order before a step starts. The first refusal is the answer.
var gates = []func(snapshot) *policy.Refusal{undeliverable, configUnknown, diverged, plannedAsInstall, clusterAway, agentAway}

func (s snapshot) refusal() *policy.Refusal {
	for _, gate := range gates {
		if refusal := gate(s); refusal != nil {
			return refusal
		}
	}
	return nil
}

// unsettled reports whether the last attempt is running, or failed.
func (s snapshot) unsettled() bool {
	attempts := s.order.Status.Attempts
	return len(attempts) > 0 && attempts[0].State != v1alpha1.StateSucceeded
}

func undeliverable(s snapshot) *policy.Refusal {
	spec := &s.order.Spec
	if spec.Action != v1alpha1.ActionApply || spec.Agent == nil {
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
	case s.configError != "" && !s.goesBack():
		return policy.Refuse(v1alpha1.ReasonInvalidConfig, "the hub cannot %s. Nothing was changed: this starts when it can", s.configError)
	case s.order.Spec.Selection.AgentConfigs.Wanted == "" || (!s.configured && s.deployed.version == ""):
		return policy.Refuse(v1alpha1.ReasonWaitingForOCM, "OCM has not configured the ManagedClusterAddOn yet. If this lasts, check OCM's add-on manager")
	default:
		return nil
	}
}

// goesBack reports whether the order returns to what last ran, from an attempt that did not succeed.
func (s snapshot) goesBack() bool {
	configs := s.order.Spec.Selection.AgentConfigs
	return s.unsettled() && s.order.Spec.Version == s.order.Status.CurrentVersion && configs.Ordered == configs.Fallback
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
	if spec.From != "" || !s.foundRunning() || (spec.Version == s.deployed.version && !s.reconfigures()) {
		return nil
	}
	return policy.Refuse(v1alpha1.ReasonReplanning, "the cluster has %s; the hub is planning the way from there", s.deployed.version)
}

// diverged holds back a pin that nobody has confirmed since it appeared, and that
// would lower the agent or has come from a backup. The Lease counts here, as it
// can only hold a change back.
func diverged(s snapshot) *policy.Refusal {
	spec, waiting := &s.order.Spec, s.order.Status.Waiting
	running := s.deployed.version
	if running == "" {
		running = s.heard.version
	}
	unconfirmed := !spec.Confirms && (spec.Pin.Generation == 1 || len(s.order.Status.Attempts) == 0)

	var cause string
	switch {
	case running == spec.Version && !s.reconfigures():
		return nil
	case running == spec.Version && len(s.order.Status.Attempts) > 0:
		// The pin has been seen to match, so this is a later edit of the configuration.
		return nil
	case unconfirmed && spec.Pin.Restored:
		cause = "was restored from a backup"
	case unconfirmed && running != "" && version.Lower(spec.Version, running):
		cause = "is new to the cluster"
	case s.failedBefore || (waiting != nil && waiting.Attempt == spec.Attempt && waiting.Reason == v1alpha1.ReasonDiverged):
		cause = "has lost the record of its last attempt"
	default:
		return nil
	}
	if running == spec.Version {
		return policy.Refuse(v1alpha1.ReasonDiverged,
			"the agent's configuration differs from its AddOnDeploymentConfig, and the pin %s. Nothing was changed: edit that config to match, or retry to apply it as it is", cause)
	}
	if running == "" {
		return policy.Refuse(v1alpha1.ReasonDiverged, "this pin %s, and the hub knows of no agent on the cluster. Nothing was changed: retry to go ahead", cause)
	}
	return policy.Refuse(v1alpha1.ReasonDiverged,
		"the cluster runs %s, which differs from this pin, and the pin %s. Nothing was changed: edit the pin to match, or retry to apply it as it is", running, cause)
}

// clusterAway keeps a step from spending its timeout on a cluster that cannot
// take it. The way back from an unsuccessful attempt is always open.
func clusterAway(s snapshot) *policy.Refusal {
	if s.available || s.goesBack() {
		return nil
	}
	return policy.Refuse(v1alpha1.ReasonWaitingForOCM, "OCM does not have the ManagedCluster as available; this starts when it is back. Check its klusterlet")
}

// agentAway does the same for an agent that is silent though its pod is ready,
// which points to its link. A pod that is not ready is no obstacle: another
// version may be the cure. So may another configuration, which names the proxy.
func agentAway(s snapshot) *policy.Refusal {
	waiting := s.order.Status.Waiting
	insisted := waiting != nil && waiting.Reason == v1alpha1.ReasonWaitingForAgent && waiting.Attempt != s.order.Spec.Attempt
	if !s.silent || !s.deployed.ready() || s.unsettled() || s.reconfigures() || insisted {
		return nil
	}
	return policy.Refuse(v1alpha1.ReasonWaitingForAgent,
		"the agent's pod is ready and yet silent; this starts when it is back. Check its link to the hub, or retry to replace it regardless")
}
