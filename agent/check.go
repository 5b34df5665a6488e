package agent

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/nodes"
	"github.com/pinion-fleet/pinion/agent/preflight"
	"github.com/pinion-fleet/pinion/agent/safety"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/finding"
)

const (
	// checkTimeout bounds one round of checks, without its pulls.
	checkTimeout = 5 * time.Minute
	// clearTimeout bounds the clearing up after a pull of images.
	clearTimeout = 10 * time.Second
)

// plan says what a Helm order would do.
func (s *spoke) plan(ctx context.Context, addOn string, now situation) (*delivery.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return s.helm.Plan(ctx, now.preview(addOn))
}

// preview returns the step that a Helm order would make.
func (s situation) preview(addOn string) delivery.Step {
	return delivery.Step{
		AddOn: addOn, At: s.order.Helm.Location, Order: s.order, From: s.fromVersion(), Values: s.values, Protected: s.record.Protected,
	}
}

// check runs every check that changes nothing. Its findings and its error may quote secrets.
func (s *spoke) check(ctx context.Context, order *v1alpha1.AddOnOrderSpec, plan *delivery.Plan) ([]v1alpha1.Finding, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var readiness, availability []v1alpha1.Finding
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		readiness, err = preflight.Check(ctx, s.client, plan)
		return err
	})
	group.Go(func() (err error) {
		availability, err = safety.Check(ctx, s.client, safety.Input{Order: order, Objects: plan.Objects()})
		return err
	})
	err := group.Wait()
	if order.Disruption == v1alpha1.DisruptionNodes && order.PartialOK && order.From != "" {
		readiness = nodes.LeftOut(readiness)
	}
	return slices.Concat(readiness, availability), err
}

func (s *spoke) puller() preflight.Puller {
	return preflight.Puller{Client: s.client, Namespace: s.namespace}
}

// pullImages pulls a plan's images, and clears up even if ctx ends.
func (s *spoke) pullImages(ctx context.Context, pull preflight.Pull) ([]v1alpha1.Finding, error) {
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), clearTimeout)
		defer cancel()
		if err := persist(ctx, func() error { return s.puller().Clear(ctx, pull.AddOn) }); err != nil {
			log.FromContext(ctx).Error(err, "The next pull, or the agent's next start, will clear up")
		}
	}()
	return s.puller().Pull(ctx, pull)
}

// sumUp redacts findings before they are shortened, which could cut a secret in two.
func sumUp(s situation, found []v1alpha1.Finding) *v1alpha1.Checked {
	found = slices.Clone(found)
	if len(found) > 0 {
		redact := secretsOf(s).redactor()
		for i := range found {
			f := &found[i]
			f.Object, f.Message, f.Remedy = redact(f.Object), redact(f.Message), redact(f.Remedy)
		}
	}
	return &v1alpha1.Checked{Attempt: s.order.Attempt, Findings: finding.Sum(found, s.order.Waive)}
}
