package agentaddon

import (
	"cmp"
	"fmt"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/instant"
	"github.com/pinion-fleet/pinion/internal/message"
)

const (
	// minRecovery keeps a short timeout from failing the way back as well: a
	// klusterlet may report only every two minutes.
	minRecovery = 5 * time.Minute
	// leaderGrace lets a new leader hear from an agent before it reverts it.
	leaderGrace = 2 * time.Minute
)

// snapshot is everything that a decision about one cluster's agent depends on.
type snapshot struct {
	order *v1alpha1.AddOnOrder
	// enabled is true if the cluster has the ManagedClusterAddOn, and configured
	// once OCM has chosen its configs.
	enabled, configured bool
	// renderError is addon-framework's reason for not writing the work, if it has one.
	renderError string
	// available is OCM's verdict on the klusterlet, and silent Pinion's on the agent.
	available, silent bool
	// failedBefore is true if the pin's history has the order's attempt as failed.
	failedBefore bool
	// wanted is the cluster's AddOnDeploymentConfig. It is nil until OCM has chosen
	// one or none, and while configError says why it cannot be read.
	wanted      *configSpec
	configError string
	// configDeployed is true if the work has the selected configuration.
	configDeployed bool
	// work is nil if there is none, and deployed sums it up.
	work     *workv1.ManifestWork
	deployed deployed
	heard    heard
	// leadingSince is when this hub began to listen.
	leadingSince time.Time
}

// plan is the order's next status.
type plan struct {
	status v1alpha1.AddOnOrderStatus
	// deadline is when to decide again; zero if nothing is under way.
	deadline time.Time
}

// decide plays the agent's part for an order.
func decide(s snapshot, now time.Time) plan {
	p := plan{status: *s.order.Status.DeepCopy()}
	status, spec := &p.status, &s.order.Spec
	if s.foundRunning() {
		status.CurrentVersion = s.deployed.version
	}
	// After an edit of the configuration, the pin is about to replace this order.
	outdated := spec.Selection.AgentConfigs.Wanted != spec.Selection.AgentConfigs.Ordered
	if status.Attempt(spec.Attempt) == nil && !spec.Withdrawn && !outdated {
		if refusal := s.refusal(); refusal != nil {
			status.Waiting = &v1alpha1.Waiting{Attempt: spec.Attempt, Reason: refusal.Reason, Message: message.Cap(refusal.Message)}
		} else {
			claim(status, s, now)
		}
	}
	if len(status.Attempts) > 0 {
		p.deadline = follow(status, s, now)
	}
	status.Health = s.health()

	write := conditions.For(&status.Observed, s.order.Generation, now)
	switch attempt := status.Attempt(spec.Attempt); {
	case attempt != nil:
		write.Summarize(conditions.Of(attempt.State, attempt.Reason, attempt.Recovery), attempt.Reason, "")
	case status.Waiting != nil:
		write.Summarize(conditions.Waiting(status.Waiting.Reason), status.Waiting.Reason, "")
	default:
		write.Summarize(conditions.Reconciling, v1alpha1.ReasonWaitingForAgent, "")
	}
	return p
}

// foundRunning reports whether an order that has started nothing finds an agent at work.
func (s snapshot) foundRunning() bool {
	return len(s.order.Status.Attempts) == 0 && s.deployed.ready() && s.heard.version == s.deployed.version
}

// claim starts the order's attempt, and supersedes whatever was unfinished.
func claim(status *v1alpha1.AddOnOrderStatus, s snapshot, now time.Time) {
	at := conditions.Time(now)
	kept := status.Attempts[:min(len(status.Attempts), 1)]
	for i := range kept {
		if last := &kept[i]; last.Recovery.Running() {
			last.Recovery.State, last.Recovery.CompletedAt, last.Recovery.Message = v1alpha1.StateSuperseded, &at, ""
		} else if last.State == v1alpha1.StateInProgress {
			last.State, last.Reason, last.CompletedAt = v1alpha1.StateSuperseded, v1alpha1.ReasonSuperseded, &at
			last.Message = "a later request replaced this one"
		}
	}
	status.Waiting = nil
	status.Attempts = append([]v1alpha1.Attempt{{
		ID: s.order.Spec.Attempt, FromVersion: status.CurrentVersion, StartedAt: at, State: v1alpha1.StateInProgress,
	}}, kept...)
}

// follow moves the latest attempt or its recovery on, and returns its deadline.
func follow(status *v1alpha1.AddOnOrderStatus, s snapshot, now time.Time) time.Time {
	attempt, spec := &status.Attempts[0], &s.order.Spec
	timeout := time.Duration(spec.TimeoutSeconds) * time.Second
	if attempt.State == v1alpha1.StateInProgress {
		// The order may be about the next request already.
		configs := spec.Selection.AgentConfigs
		to, config := spec.Version, configs.Ordered
		if spec.Selection.Attempt == attempt.ID {
			to, config = spec.Selection.Version, configs.Selected
		}
		reconfigures := config != configs.Fallback
		reason, blocker := s.blocker(attempt, to)
		switch deadline := s.deadline(attempt.StartedAt.Time, timeout); {
		case blocker == "":
			attempt.State, attempt.Reason, attempt.Message = v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut, fmt.Sprintf("%s is running and reports to the hub", to)
			if reconfigures {
				attempt.Message = fmt.Sprintf("%s is running with its new configuration and reports to the hub", to)
			} else if len(status.Attempts) == 1 && attempt.FromVersion == to {
				attempt.Reason, attempt.Message = v1alpha1.ReasonAdopted, fmt.Sprintf("%s was running already and reports to the hub; nothing was changed", to)
			}
			status.CurrentVersion = to
		case now.Before(deadline):
			attempt.Reason, attempt.Message = reason, message.Cap(blocker)
			return deadline
		default:
			attempt.State, attempt.Reason = v1alpha1.StateFailed, v1alpha1.ReasonTimedOut
			attempt.Message = message.Cap(fmt.Sprintf("not back after %s: %s", timeout, blocker))
			if good := status.CurrentVersion; spec.OnFailure == v1alpha1.FailureRollback && good != "" && (good != to || reconfigures) && good == spec.Selection.Fallback {
				attempt.Recovery = &v1alpha1.Recovery{ToVersion: good, State: v1alpha1.StateInProgress, StartedAt: new(conditions.Time(now))}
			}
		}
		attempt.CompletedAt = new(conditions.Time(now))
	}

	recovery := attempt.Recovery
	if !recovery.Running() {
		return time.Time{}
	}
	_, blocker := s.blocker(attempt, recovery.ToVersion)
	recovery.Message = message.Cap(blocker)
	switch deadline := s.deadline(cmp.Or(recovery.StartedAt, &attempt.StartedAt).Time, max(timeout, minRecovery)); {
	case blocker == "":
		recovery.State = v1alpha1.StateSucceeded
	case now.Before(deadline):
		return deadline
	default:
		recovery.State = v1alpha1.StateFailed
	}
	recovery.CompletedAt = new(conditions.Time(now))
	return time.Time{}
}

func (s snapshot) deadline(start time.Time, timeout time.Duration) time.Time {
	return instant.Later(start.Add(timeout), s.leadingSince.Add(min(timeout, leaderGrace)))
}

// blocker says what keeps an attempt from having reached a version, if anything.
func (s snapshot) blocker(attempt *v1alpha1.Attempt, to v1alpha1.Version) (v1alpha1.Reason, string) {
	rendered := s.deployed.version == to && s.configDeployed
	switch selection := s.order.Spec.Selection; {
	case !s.enabled:
		return v1alpha1.ReasonWaitingForOCM, notEnabled
	case !rendered && s.renderError != "":
		return v1alpha1.ReasonWaitingForOCM, s.renderError
	case !rendered || selection.Attempt != attempt.ID || selection.Version != to || selection.Recovery != (attempt.Recovery != nil):
		return v1alpha1.ReasonApplying, fmt.Sprintf("handing %s to OCM", to)
	case !s.deployed.applied:
		return v1alpha1.ReasonWaitingForOCM, s.deployed.problem
	case !s.deployed.ready():
		return v1alpha1.ReasonWaitingForWorkloads, s.deployed.problem
	case s.heard.version != to || !s.heard.steady:
		return v1alpha1.ReasonWaitingForAgent, fmt.Sprintf("the pod of %s is ready, and the hub has yet to hear from it twice. If this lasts, check its log and its link to the hub", to)
	default:
		return "", ""
	}
}

func (s snapshot) health() *v1alpha1.Health {
	switch {
	case s.deployed.version == "":
		return &v1alpha1.Health{Reason: v1alpha1.ReasonNotInstalled}
	case s.deployed.ready() && s.configError != "":
		return &v1alpha1.Health{Reason: v1alpha1.ReasonHealthy, Message: message.Cap("the agent keeps its configuration, because the hub cannot " + s.configError)}
	case s.deployed.ready():
		return &v1alpha1.Health{Reason: v1alpha1.ReasonHealthy}
	default:
		return &v1alpha1.Health{Reason: v1alpha1.ReasonUnhealthy, Message: message.Cap(s.deployed.problem)}
	}
}

// seed returns the selection for an order that has started nothing on a cluster
// that has an agent, as after its pin was deleted or restored. Naming what is
// deployed changes nothing, and gives a first step its way back. It returns nil
// if the order's selection stands.
func seed(s snapshot) *v1alpha1.Selection {
	selection, running := s.order.Spec.Selection, s.deployed.version
	if len(s.order.Status.Attempts) > 0 || (selection.Version == running && selection.Attempt == "") {
		return nil
	}
	return &v1alpha1.Selection{Version: running}
}
