package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/preflight"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/attempt"
	"github.com/pinion-fleet/pinion/internal/finding"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// premise is what a round's result depends on, apart from the rest of the cluster.
type premise struct {
	generation int64
	revision   delivery.Revision
	valuesHash string
}

func premiseOf(order *v1alpha1.AddOnOrder, s situation) premise {
	p := premise{generation: order.Generation, valuesHash: hashOf(s.values)}
	if s.installed != nil {
		p.revision = s.installed.Revision
	}
	return p
}

// round is one go at all that comes between the gates and the claim: the
// chart's pull, the checks and the images' pull. It runs beside the worker.
type round struct {
	*task
	premise premise
	// doing is what it is busy with.
	doing atomic.Pointer[policy.Refusal]

	// The rest is written before the task ends. One of checked and err is set.
	checked *v1alpha1.Checked
	err     error
	// obstacle is err as a status gives it.
	obstacle *policy.Refusal
	endedAt  time.Time
}

func (w *worker) startRound(ctx context.Context, order *v1alpha1.AddOnOrder, s situation) *round {
	r := &round{premise: premiseOf(order, s)}
	r.doing.Store(policy.Refuse(v1alpha1.ReasonPullingChart, "pulling %s", s.order.Helm.Chart))
	r.task = w.spawn(ctx, func(ctx context.Context) {
		found, err := w.runRound(ctx, r, s)
		if _, final := errors.AsType[*delivery.Failure](err); err == nil || final {
			// A final failure is the attempt's to report.
			r.checked = w.sumUp(s.order, found)
		} else {
			r.err, r.obstacle = err, obstacleOf(err)
		}
		r.endedAt = time.Now()
	})
	return r
}

// obstacleOf words an error that kept the checks from running, and may pass.
func obstacleOf(err error) *policy.Refusal {
	return policy.Refuse(cmp.Or(registry.ReasonOf(err), v1alpha1.ReasonAPIServerUnavailable), "%v", err)
}

func (w *worker) runRound(ctx context.Context, r *round, s situation) ([]v1alpha1.Finding, error) {
	if err := w.helm.Fetch(ctx, s.order); err != nil {
		return nil, err
	}
	r.doing.Store(policy.Refuse(v1alpha1.ReasonWaitingForAgent, "the agent is running the checks"))
	look := func() (*delivery.Plan, []v1alpha1.Finding, error) {
		plan, err := w.plan(ctx, s)
		if err != nil {
			return nil, nil, err
		}
		found, err := w.check(ctx, s.order, plan)
		return plan, found, err
	}
	plan, found, err := look()
	if err != nil || !s.order.PrePull || w.sumUp(s.order, found).Blocking > 0 {
		return found, err
	}

	missing, err := w.pullImages(ctx, preflight.Pull{AddOn: w.name, Plan: plan, Timeout: attempt.Timeout(s.order), Progress: func(text string) {
		if r.doing.Load().Message != text {
			r.doing.Store(policy.Refuse(v1alpha1.ReasonPullingImages, "%s", text))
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

// followRound says what a round is doing, unless that would only interrupt the
// report of why the last one failed.
func (w *worker) followRound() {
	in := w.intake
	switch doing := in.running.doing.Load(); {
	case doing.Reason == v1alpha1.ReasonPullingImages && !in.pullFailed:
		w.dropFindings(nil)
		in.wait(doing, recheck)
	case time.Now().Before(in.next):
	case in.waiting == nil || in.waiting.Reason == v1alpha1.ReasonPullingChart:
		in.wait(doing, recheck)
	default:
		in.next = time.Now().Add(recheck)
	}
}

// concludeRound takes the result of a round that has ended.
func (w *worker) concludeRound() {
	in, r := w.intake, w.intake.running
	in.running, in.passed, in.next = nil, nil, time.Time{}
	if r.err != nil {
		in.failures++
		delay := backOff(in.failures)
		if registry.ReasonOf(r.err) != "" {
			delay = registry.Backoff(in.failures, r.err)
		}
		in.wait(r.obstacle, delay)
		return
	}
	in.failures = 0
	if r.premise.generation < in.generation {
		return // it has not seen the latest waivers
	}
	w.state.observe(func(v *view) { v.checked = r.checked })
	if r.checked.Blocking == 0 {
		in.passed, in.blocked = r, 0
		return
	}
	in.blocked++
	in.pullFailed = slices.ContainsFunc(r.checked.Items, func(f v1alpha1.Finding) bool { return f.Name == v1alpha1.CheckImageNotPulled })
	in.wait(policy.Refuse(v1alpha1.ReasonChecksFailed, "%s", finding.Explain(r.checked.Findings)), backOff(in.blocked))
}

// backOff returns the pause after so many rounds in vain.
func backOff(rounds int) time.Duration { return min(recheck<<min(rounds-1, 8), maxRecheck) }

// dropFindings takes back findings that no longer hold the attempt back.
// reported is what the hub has, which may be from before a restart.
func (w *worker) dropFindings(reported *v1alpha1.Checked) {
	if last := cmp.Or(w.state.view().checked, reported); last != nil && last.Attempt == w.intake.attempt && last.Blocking > 0 {
		w.state.observe(func(v *view) { v.checked = &v1alpha1.Checked{Attempt: last.Attempt} })
	}
}
