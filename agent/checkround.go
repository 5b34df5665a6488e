package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/keyring"
	"github.com/pinion-fleet/pinion/agent/preflight"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/attempt"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// roundInputs is what a round's result depends on, apart from the rest of the cluster.
type roundInputs struct {
	generation int64
	revision   delivery.Revision
	valuesHash string
}

func roundInputsOf(order *v1alpha1.AddOnOrder, s snapshot) roundInputs {
	p := roundInputs{generation: order.Generation, valuesHash: hashOf(s.values)}
	if s.installed != nil {
		p.revision = s.installed.Revision
	}
	return p
}

// checkRound is one run of all that comes between the gates and the claim: the
// chart's pull, the checks and the images' pull. It runs beside the worker.
type checkRound struct {
	*task
	inputs roundInputs
	// activity is what it is busy with.
	activity atomic.Pointer[policy.Refusal]

	// The rest is written before the task ends. One of checked and err is set.
	checked *v1alpha1.Checked
	err     error
	endedAt time.Time
}

var runningChecks = policy.Refuse(v1alpha1.ReasonWaitingForAgent, "the agent is running the checks")

func (w *worker) startRound(ctx context.Context, order *v1alpha1.AddOnOrder, s snapshot) *checkRound {
	r := &checkRound{inputs: roundInputsOf(order, s)}
	r.activity.Store(runningChecks)
	if s.order.Helm != nil {
		r.activity.Store(policy.Refuse(v1alpha1.ReasonPullingChart, "pulling %s", s.order.Helm.Chart))
	}
	r.task = w.spawn(ctx, func(ctx context.Context) {
		found, err := w.runRound(ctx, r, s)
		if _, final := errors.AsType[*delivery.Failure](err); err == nil || final {
			// A chart that cannot work is no reason to wait: the attempt starts, and fails with that reason.
			r.checked = w.summarizeFindings(s.order, found)
		} else {
			r.err = err
		}
		r.endedAt = time.Now()
	})
	return r
}

// refusalFor words a transient error that kept the checks from running.
func refusalFor(err error) *policy.Refusal {
	if sealed, isSealed := errors.AsType[*keyring.UnavailableError](err); isSealed {
		return policy.Refuse(sealed.Refusal.Reason, "%v", err) // with mirrors, err has more causes than this one
	}
	return policy.Refuse(cmp.Or(registry.ReasonOf(err), v1alpha1.ReasonAPIServerUnavailable), "%v", err)
}

func (w *worker) runRound(ctx context.Context, r *checkRound, s snapshot) ([]v1alpha1.Finding, error) {
	if s.order.Helm != nil {
		if err := w.helm.Fetch(ctx, s.order); err != nil {
			return nil, err
		}
	}
	r.activity.Store(runningChecks)
	look := func() (*delivery.Plan, []v1alpha1.Finding, error) {
		plan, err := w.plan(ctx, s)
		if err != nil {
			return nil, nil, err
		}
		found, err := w.check(ctx, s.order, plan)
		return plan, append(found, s.checkKlusterlet(plan)...), err
	}
	plan, found, err := look()
	if err != nil || !s.order.PrePull || plan.Unchanged || w.summarizeFindings(s.order, found).Blocking > 0 {
		return found, err
	}

	missing, err := w.pullImages(ctx, preflight.Pull{AddOn: w.name, Plan: plan, Timeout: attempt.Timeout(s.order), Progress: func(text string) {
		if r.activity.Load().Message != text {
			r.activity.Store(policy.Refuse(v1alpha1.ReasonPullingImages, "%s", text))
			w.wake()
		}
	}})
	if err != nil {
		return nil, err
	}
	// The pull may have taken minutes, and has used disk.
	_, found, err = look()
	return append(found, missing...), err
}

// reportRound shows a running round's activity as the reason for the wait. If the status says why the previous round
// failed, that stays, so that the message does not flap.
func (w *worker) reportRound() {
	pending := w.pending
	switch activity := pending.running.activity.Load(); {
	case activity.Reason == v1alpha1.ReasonPullingImages && !pending.pullFailed:
		w.dropFindings(nil)
		pending.wait(activity, recheckInterval)
	case time.Now().Before(pending.next):
	case pending.waiting == nil || pending.waiting.Reason == v1alpha1.ReasonPullingChart:
		pending.wait(activity, recheckInterval)
	default:
		pending.next = time.Now().Add(recheckInterval)
	}
}

// finishRound takes the result of a round that has ended.
func (w *worker) finishRound() {
	pending, r := w.pending, w.pending.running
	pending.running, pending.passed, pending.next = nil, nil, time.Time{}
	if r.err != nil {
		pending.failures++
		delay := recheckDelay(pending.failures)
		if registry.ReasonOf(r.err) != "" {
			delay = registry.Backoff(pending.failures, r.err)
		}
		pending.wait(refusalFor(r.err), delay)
		return
	}
	pending.failures = 0
	if r.inputs.generation < pending.generation {
		return // the order was edited during the round, and may have new waivers
	}
	w.state.update(func(v *view) { v.checked = r.checked })
	if r.checked.Blocking == 0 {
		pending.passed, pending.blocked = r, 0
		return
	}
	pending.blocked++
	pending.pullFailed = slices.ContainsFunc(r.checked.Items, func(f v1alpha1.Finding) bool { return f.Name == v1alpha1.CheckImageNotPulled })
	pending.wait(policy.Refuse(v1alpha1.ReasonChecksFailed, "%s", policy.ExplainFindings(r.checked.Findings)), recheckDelay(pending.blocked))
}

// recheckDelay returns the pause after so many rounds in a row that did not let the step start.
func recheckDelay(rounds int) time.Duration {
	return min(recheckInterval<<min(rounds-1, 8), maxRecheckInterval)
}

// dropFindings takes back findings that no longer hold the attempt back.
// reported is what the hub has, which may be from before a restart.
func (w *worker) dropFindings(reported *v1alpha1.Checked) {
	if last := cmp.Or(w.state.view().checked, reported); last != nil && last.Attempt == w.pending.attempt && last.Blocking > 0 {
		w.state.update(func(v *view) { v.checked = &v1alpha1.Checked{Attempt: last.Attempt} })
	}
}
