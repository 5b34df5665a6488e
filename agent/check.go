package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
func (a *addOn) plan(ctx context.Context, now situation) (*delivery.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	step, secretPaths := a.preview(now), values.Differing(now.values, sentWith(now.order))
	hasSecrets := len(secretPaths) > 0
	step.LookedUp = func(secret *unstructured.Unstructured) {
		hasSecrets = true
		a.learnLookedUp(secret)
	}
	plan, err := a.helm.Plan(ctx, step)
	if plan != nil {
		a.learnRendered(slices.Concat(plan.Objects(), plan.Hooks))
	}
	failure, _ := errors.AsType[*delivery.Failure](err)
	if hasSecrets && (err == nil || failure != nil) {
		twins, twinErr := a.helm.Twins(ctx, step, delivery.Disguised{Next: disguise(now.values, secretPaths, redact.DisguiseValues)})
		a.learnDerived(plan, failure, twins)
		err = cmp.Or(err, twinErr)
	}
	return plan, err
}

func disguise(v values.Values, secretPaths []string, how func(values.Values) values.Values) values.Values {
	secret, _ := values.Split(v, secretPaths)
	return values.Merge(v, how(secret))
}

// changes describes a plan, without the fields that depend on a secret.
func (a *addOn) changes(ctx context.Context, now situation, plan *delivery.Plan) (string, error) {
	if now.installed == nil {
		return preflight.Changes(plan, delivery.Twins{}, a.hidden.Text), nil
	}
	var digest v1alpha1.Digest
	if good := now.record.LastGood; good != nil && good.Version == now.installed.Version {
		digest = good.Digest
	}
	if order := a.order(); order != nil && order.Spec.Version == now.installed.Version {
		digest = digestOf(&order.Spec)
	}
	next, installed := values.Differing(now.values, sentWith(now.order)), a.secretPaths(now.record, now.installed)
	render := func(how func(values.Values) values.Values) (delivery.Twins, error) {
		return a.helm.Twins(ctx, a.preview(now), delivery.Disguised{
			Next: disguise(now.values, next, how), Installed: disguise(now.installed.Values, installed, how), InstalledDigest: digest,
		})
	}
	twins, err := render(redact.DisguiseValues)
	if err == nil && len(next)+len(installed) > 0 {
		var reshaped delivery.Twins
		reshaped, err = render(redact.ReshapeValues)
		preflight.Narrow(twins.Next, reshaped.Next)
		preflight.Narrow(twins.Installed, reshaped.Installed)
	}
	if err != nil {
		return "", err
	}
	return preflight.Changes(plan, twins, a.hidden.Text), nil
}

// preview returns the step that a Helm order would make.
func (a *addOn) preview(now situation) delivery.Step {
	return delivery.Step{
		AddOn: a.name, At: now.order.Helm.Location, Order: now.order, From: now.fromVersion(), Values: now.values,
		NotInstalled: now.installed == nil, MustAdopt: now.mustAdopt(), Protected: now.record.Protected, LookedUp: a.learnLookedUp,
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
func (a *addOn) sumUp(order *v1alpha1.AddOnOrderSpec, found []v1alpha1.Finding) *v1alpha1.Checked {
	found = slices.Clone(found)
	for i := range found {
		f := &found[i]
		f.Object, f.Message, f.Remedy = a.hidden.Text(f.Object), a.hidden.Text(f.Message), a.hidden.Text(f.Remedy)
	}
	return &v1alpha1.Checked{Attempt: order.Attempt, Findings: finding.Sum(found, order.Waive)}
}
