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
	"github.com/pinion-fleet/pinion/agent/redact"
	"github.com/pinion-fleet/pinion/agent/safety"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/finding"
	"github.com/pinion-fleet/pinion/internal/values"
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
	plan, err := s.helm.Plan(ctx, s.preview(addOn, now))
	if plan != nil {
		s.learnPlan(plan)
	}
	return plan, err
}

// changes describes a plan, without the fields that depend on a secret.
func (s *spoke) changes(ctx context.Context, addOn string, now situation, plan *delivery.Plan) (string, error) {
	disguise := func(v values.Values, paths []string) values.Values {
		secret, _ := values.Split(v, paths)
		return values.Merge(v, redact.DisguiseValues(secret))
	}
	var twins delivery.Twins
	if now.installed != nil {
		disguised := delivery.Disguised{
			Next:      disguise(now.values, values.Differing(now.values, sentWith(now.order))),
			Installed: disguise(now.installed.Values, s.secretPaths(now.record, now.installed)),
		}
		if good := now.record.LastGood; good != nil && good.Version == now.installed.Version {
			disguised.InstalledDigest = good.Digest
		}
		if order := s.standing(); order != nil && order.Spec.Version == now.installed.Version {
			disguised.InstalledDigest = digestOf(&order.Spec)
		}
		var err error
		if twins, err = s.helm.Twins(ctx, s.preview(addOn, now), disguised); err != nil {
			return "", err
		}
	}
	return preflight.Changes(plan, twins, s.hidden.Text), nil
}

// preview returns the step that a Helm order would make.
func (s *spoke) preview(addOn string, now situation) delivery.Step {
	return delivery.Step{
		AddOn: addOn, At: now.order.Helm.Location, Order: now.order, From: now.fromVersion(), Values: now.values,
		Protected: now.record.Protected, LookedUp: s.learnLookedUp,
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
func (s *spoke) sumUp(order *v1alpha1.AddOnOrderSpec, found []v1alpha1.Finding) *v1alpha1.Checked {
	found = slices.Clone(found)
	for i := range found {
		f := &found[i]
		f.Object, f.Message, f.Remedy = s.hidden.Text(f.Object), s.hidden.Text(f.Message), s.hidden.Text(f.Remedy)
	}
	return &v1alpha1.Checked{Attempt: order.Attempt, Findings: finding.Sum(found, order.Waive)}
}
