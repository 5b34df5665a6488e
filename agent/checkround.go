package agent

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/preflight"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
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
	r.doing.Store(policy.Refuse(v1alpha1.ReasonPulling, "pulling %s", s.order.Helm.Chart))
	r.task = w.spawn(ctx, func(ctx context.Context) {
		found, err := w.runRound(ctx, r, s)
		if _, final := errors.AsType[*delivery.Failure](err); err == nil || final {
			// A final failure is the attempt's to report.
			r.checked = sumUp(s, found)
		} else {
			r.err, r.obstacle = err, obstacleOf(s, err)
		}
		r.endedAt = time.Now()
	})
	return r
}

// obstacleOf words an error that kept the checks from running, and may pass.
func obstacleOf(s situation, err error) *policy.Refusal {
	return policy.Refuse(cmp.Or(registry.ReasonOf(err), v1alpha1.ReasonClusterAPIUnavailable), "%s", secretsOf(s).redact(err.Error()))
}

func (w *worker) runRound(ctx context.Context, r *round, s situation) ([]v1alpha1.Finding, error) {
	if err := w.helm.Fetch(ctx, s.order); err != nil {
		return nil, err
	}
	r.doing.Store(policy.Refuse(v1alpha1.ReasonWaitingForAgent, "the agent is running the checks"))
	look := func() (*delivery.Plan, []v1alpha1.Finding, error) {
		plan, err := w.plan(ctx, w.state.addOn, s)
		if err != nil {
			return nil, nil, err
		}
		found, err := w.check(ctx, s.order, plan)
		return plan, found, err
	}
	plan, found, err := look()
	if err != nil || !s.order.PrePull || sumUp(s, found).Blocking > 0 {
		return found, err
	}

	missing, err := w.pullImages(ctx, preflight.Pull{AddOn: w.state.addOn, Plan: plan, Timeout: timeoutOf(s.order), Progress: func(text string) {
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
