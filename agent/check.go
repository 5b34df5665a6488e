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
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
)

const (
	// checkTimeout bounds one round of checks, without its pulls.
	checkTimeout = 5 * time.Minute
	// clearTimeout bounds the clearing up after a pull of images.
	clearTimeout = 10 * time.Second
)

// plan says what an order would do.
func (a *addOn) plan(ctx context.Context, snap snapshot) (*delivery.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if snap.order.Manifests != nil {
		return a.planByOCM(ctx, snap.order)
	}
	step, secretPaths := a.plannedStep(snap), values.Differing(snap.values, hubValues(snap.order))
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
		twins, twinErr := a.helm.Twins(ctx, step, delivery.Disguised{Next: disguise(snap.values, secretPaths, redact.DisguiseValues)})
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
func (a *addOn) changes(ctx context.Context, snap snapshot, plan *delivery.Plan) (string, error) {
	if plan.ByOCM {
		return a.changesByOCM(plan), nil
	}
	if snap.installed == nil {
		return preflight.Changes(plan, delivery.Twins{}, a.secrets.Text), nil
	}
	var digest v1alpha1.Digest
	if good := snap.record.LastGood; good != nil && good.Version == snap.installed.Version {
		digest = good.Digest
	}
	if order := a.order(); order != nil && order.Spec.Version == snap.installed.Version {
		digest = digestOf(&order.Spec)
	}
	next, installed := values.Differing(snap.values, hubValues(snap.order)), a.secretPaths(snap.record, snap.installed)
	render := func(how func(values.Values) values.Values) (delivery.Twins, error) {
		return a.helm.Twins(ctx, a.plannedStep(snap), delivery.Disguised{
			Next: disguise(snap.values, next, how), Installed: disguise(snap.installed.Values, installed, how), InstalledDigest: digest,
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
	return preflight.Changes(plan, twins, a.secrets.Text), nil
}

// plannedStep returns the step that a Helm order would make.
func (a *addOn) plannedStep(snap snapshot) delivery.Step {
	return delivery.Step{
		AddOn: a.name, At: snap.order.Helm.Location, Order: snap.order, From: snap.fromVersion(), Values: snap.values,
		NotInstalled: snap.installed == nil, MustAdopt: snap.mustAdopt(), Protected: snap.record.Protected, LookedUp: a.learnLookedUp,
		OnlyPatchesDiffer: snap.onlyPatchesDiffer(snap.reapply()),
	}
}

// check runs every check that changes nothing. Its findings and its error may quote secrets.
func (s *spoke) check(ctx context.Context, order *v1alpha1.AddOnOrderSpec, plan *delivery.Plan) ([]v1alpha1.Finding, error) {
	if plan.Unchanged {
		return preflight.CheckPatches(plan), nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var readiness, availability []v1alpha1.Finding
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		readiness, err = preflight.Check(ctx, s.client, plan, preflight.Disk{Clientset: s.nodes.Clientset, Need: order.MinFreeDisk})
		return err
	})
	group.Go(func() (err error) {
		availability, err = safety.Check(ctx, s.client, safety.Input{Order: order, Objects: plan.Objects()})
		return err
	})
	err := group.Wait()
	if order.Disruption == v1alpha1.DisruptionNodes && order.PartialOK && order.From != "" {
		readiness = nodes.NodeProblemsAsWarnings(readiness)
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
		if err := retryUntilDone(ctx, func() error { return s.puller().Clear(ctx, pull.AddOn) }); err != nil {
			log.FromContext(ctx).Error(err, "The next pull, or the agent's next start, will clear up")
		}
	}()
	return s.puller().Pull(ctx, pull)
}

// summarizeFindings redacts findings before they are shortened, which could cut a secret in two.
func (a *addOn) summarizeFindings(order *v1alpha1.AddOnOrderSpec, found []v1alpha1.Finding) *v1alpha1.Checked {
	found = slices.Clone(found)
	for i := range found {
		f := &found[i]
		f.Object, f.Message, f.Remedy = a.secrets.Text(f.Object), a.secrets.Text(f.Message), a.secrets.Text(f.Remedy)
	}
	return &v1alpha1.Checked{Attempt: order.Attempt, Findings: policy.SumFindings(found, order.Waive)}
}
