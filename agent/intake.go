package agent

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/attempt"
	"github.com/pinion-fleet/pinion/internal/policy"
)

const (
	// recheck is how often a refused order is looked at again. That costs only
	// reads on the agent's own cluster.
	recheck = 5 * time.Second
	// maxRecheck is what that rises to for the checks, which cost more.
	maxRecheck = time.Minute
	// quietRound is how long a round may take before the hub is told of it.
	quietRound = 2 * time.Second
	// passValidity is how long after its checks have passed a step may be claimed.
	passValidity = 30 * time.Second
)

// intake is the worker's progress with an order that has not started.
type intake struct {
	attempt    v1alpha1.AttemptID
	generation int64
	// waiting is why it has not, once that is known.
	waiting *v1alpha1.Waiting
	// next is when to look at it again, unless its spec changes.
	next time.Time

	// running is the round under way, and passed the latest if nothing in it
	// blocked. Each may be nil.
	running, passed *round
	// failures counts the rounds in a row that could not pull the chart or read
	// the cluster, and blocked those in which a finding held the step back.
	failures, blocked int
	// pullFailed is true if an image was among those findings.
	pullFailed bool
}

func (in *intake) wait(refusal *policy.Refusal, delay time.Duration) {
	in.waiting = attempt.Waiting(in.attempt, refusal)
	in.next = time.Now().Add(delay)
}

// stop ends the round under way, if any, which clears up after itself.
func (in *intake) stop() {
	if in.running != nil {
		in.running.stop()
		in.running = nil
	}
}

// consider takes a new order as far as it can go: through the gates, a round of
// pulls and checks, and the claim. A running step is left alone until its
// successor is sure to start, so an order that waits never strands a
// half-applied add-on.
func (w *worker) consider(ctx context.Context, order *v1alpha1.AddOnOrder) error {
	in := w.intake
	if in.running != nil && in.running.ended() {
		w.concludeRound()
	}
	// No edit hurries a registry that has asked for a pause.
	if in.generation != order.Generation && in.failures == 0 {
		if in.blocked > 0 {
			in.waiting = nil
		}
		in.generation, in.next, in.blocked, in.pullFailed = order.Generation, time.Time{}, 0, false
		if in.running != nil && in.running.doing.Load().Reason != v1alpha1.ReasonPullingChart {
			in.stop()
		}
	}
	if in.running != nil {
		w.followRound()
		return nil
	}
	if time.Now().Before(in.next) {
		return nil
	}

	if running := w.state.view().progress; running.hookRuns {
		// It may be a migration. The step wakes the worker when it ends or is in trouble.
		in.wait(policy.Refuse(v1alpha1.ReasonWaitingForHooks, "a hook of the previous request is finishing first: %s", running.message), 0)
		in.next = time.Time{}
		return nil
	}

	passed := in.passed != nil && time.Since(in.passed.endedAt) < passValidity
	s, refusal := w.assess(ctx, order)
	if refusal != nil {
		in.wait(refusal, recheck)
		return nil
	}
	switch {
	case claimOf(order) != nil:
	case s.order.Site().Delivery != v1alpha1.DeliveryHelm || s.move(s.repair()) != apply:
		// Going back, or staying, passes every check.
		w.dropFindings(order.Status.Checked)
	case !passed || in.passed.premise != premiseOf(order, s):
		in.running, in.next = w.startRound(ctx, order, s), time.Now().Add(quietRound)
		return nil
	}
	return w.start(ctx, order, s)
}

// claimOf returns the agent's own earlier claim on an order, if it made one
// and was stopped before it could record that.
func claimOf(order *v1alpha1.AddOnOrder) *v1alpha1.Attempt {
	if claim := order.Status.Attempt(order.Spec.Attempt); claim != nil && claim.State == v1alpha1.StateInProgress {
		return claim
	}
	return nil
}

// start claims the order on the hub and then begins it. The claim is written
// under the order's optimistic lock, so it fails if the order is stale.
func (w *worker) start(ctx context.Context, order *v1alpha1.AddOnOrder, s situation) error {
	startedAt := time.Now()
	if earlier := claimOf(order); earlier != nil {
		startedAt = earlier.StartedAt.Time
	}
	if s.installed != nil && len(s.installed.Objects) > 0 && s.move(s.repair()) == apply {
		var earlier health.Baseline
		if s.record.Step != nil {
			earlier = s.record.Step.Baseline
		}
		// A release's own health checks would hide the pods, which are what a baseline counts.
		s.baseline = health.BaselineOf(firstReport(ctx, w.monitorOf(s.installed, nil), s.installed.Objects, health.Healthy), earlier)
	}
	var err error
	deletable := deletableByOCM(s.record.Site, s.installed)
	if s.holders, err = w.holders(ctx, deletable); err != nil {
		return err
	}
	if err := w.disown(ctx, deletable, s.holders); err != nil {
		w.intake.wait(policy.Refuse(v1alpha1.ReasonWaitingForOCM, "%v. This starts once it can be", err), recheck)
		return nil
	}
	claimed := w.state.view()
	claimed.drift, claimed.record = new(""), claimed.record.Clone()
	claimed.record.Step = nil // what the previous step waits for is not about this attempt
	claim(&claimed.record, s, startedAt)
	if err := w.write(ctx, order, reportOn(order, claimed, nil, w.hidden, time.Now())); err != nil {
		return fmt.Errorf("claim the order: %w", err)
	}
	log.FromContext(ctx).Info("Step starts", "attempt", s.order.Attempt, "action", s.order.Action, "version", s.order.Version)

	w.stopWatching()
	if w.step != nil {
		w.step.stop()
		s.record = w.state.view().record
		if err := persist(ctx, func() (err error) {
			s.installed, err = w.installedAt(ctx, s.record)
			return err
		}); err != nil {
			return err
		}
	}
	if err := w.state.commit(ctx, func(r *record.Record) { begin(r, s, startedAt, time.Now()) }); err != nil {
		return err
	}
	w.intake = nil
	w.launch(ctx)
	return nil
}
