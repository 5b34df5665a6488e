package helm

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// Plan renders the chart as Apply would, and tries each write as a dry run.
func (d *Delivery) Plan(ctx context.Context, step delivery.Step) (*delivery.Plan, error) {
	archive, err := d.charts.get(ctx, step.Order)
	if err != nil {
		return nil, err
	}
	s, err := d.preview(ctx, step)
	if err != nil {
		return nil, err
	}
	plan := &delivery.Plan{At: step.At, Upgrade: s.operation == upgrading, Intermediate: len(step.Order.Then) > 0}
	chart, err := s.render(archive)
	if err != nil {
		return nil, err
	}
	if plan.Patches, err = s.withOtherOperation(chart.patches, archive); err != nil {
		return nil, err
	}
	if plan.Unchanged, err = s.hasInstalledResult(chart); err != nil || plan.Unchanged {
		return plan, err
	}
	if err := s.refuseUntestable(chart); err != nil {
		return nil, err
	}
	if err := s.describe(plan, chart); err != nil {
		return nil, err
	}
	if err := s.describeData(plan, chart, archive); err != nil {
		return nil, err
	}

	if _, err := s.earlierForms(); err != nil {
		return nil, err
	}
	group, trying := errgroup.WithContext(ctx)
	group.SetLimit(concurrentWrites)
	for i := range plan.Writes {
		group.Go(func() error { return s.dryRun(trying, &plan.Writes[i]) })
	}
	if err := group.Wait(); err != nil {
		return plan, err
	}
	// A cluster-scoped object exists wherever the add-on is installed, so only namespaced ones show that it is here.
	namespaced := slices.DeleteFunc(slices.Clone(plan.Writes), func(w delivery.Write) bool { return w.Object.GetNamespace() == "" })
	if len(namespaced) == 0 {
		namespaced = plan.Writes
	}
	if step.MustAdopt && !slices.ContainsFunc(namespaced, func(w delivery.Write) bool { return w.Live != nil }) {
		plan.NothingToAdopt = true
		plan.Lookalikes, err = s.similarInstallations(chart.chart.Name(), plan.Objects())
	}
	return plan, err
}

// describe fills in a plan's objects.
func (s *session) describe(plan *delivery.Plan, chart *rendered) error {
	for _, o := range chart.bundled {
		plan.Writes = append(plan.Writes, delivery.Write{Object: o, Bundled: true})
	}
	objects, err := s.decode(chart.manifest)
	if err != nil {
		return renderFailed(err)
	}
	for _, o := range objects {
		plan.Writes = append(plan.Writes, delivery.Write{Object: o})
	}

	before, after := releasev1.HookPreInstall, releasev1.HookPostInstall
	if plan.Upgrade {
		before, after = releasev1.HookPreUpgrade, releasev1.HookPostUpgrade
	}
	for _, hook := range chart.hooks {
		if slices.Contains(hook.Events, before) || slices.Contains(hook.Events, after) {
			if objects, err = s.decode(hook.Manifest); err != nil {
				return renderFailed(fmt.Errorf("%s: %w", hook.Path, err))
			}
			plan.Hooks = append(plan.Hooks, objects...)
		}
	}
	if s.last != nil && s.last.Info.Status != common.StatusUninstalled {
		plan.Installed, err = s.decodeStored(s.last.Manifest)
	}
	return err
}

// describeData adds to a plan what the step would keep.
func (s *session) describeData(plan *delivery.Plan, chart *rendered, archive []byte) error {
	s.next = slices.Concat(plan.Objects(), plan.Hooks)
	if err := s.previewKeys(plan, archive); err != nil {
		return err
	}
	hooks, err := s.decode("", chart.hooks...)
	if err != nil {
		return renderFailed(err)
	}
	staying := byIdentity(slices.Concat(plan.Objects(), hooks))
	r, err := s.planRemoval(slices.DeleteFunc(slices.Clone(plan.Installed), func(o *unstructured.Unstructured) bool {
		return staying[kubeobj.IdentityOf(o)] != nil
	}))
	if err != nil {
		return err
	}
	in := s.inventory()
	for _, o := range plan.Objects() {
		claims, err := in.scaledAway(o)
		if err != nil {
			return err
		}
		if _, stated := ordinalsOf(o); stated {
			for _, claim := range claims {
				r.protect(protection{Ref: claim, why: fmt.Sprintf("it holds the data of a pod that %s will not have", kubeobj.RefOf(o))})
			}
		}
	}
	plan.Spared = slices.Concat(r.spared, refsOf(hooks))
	for name, live := range byName(r.deletable) {
		if name.IsCustom() && len(live.Finalizers) > 0 {
			plan.Finalized = append(plan.Finalized, name)
		}
	}
	for _, p := range r.protected {
		plan.Kept = append(plan.Kept, delivery.Kept{Ref: p.Ref, Why: p.why})
	}
	return nil
}

// previewKeys gives a plan's Secrets the keys that the step would keep. Its other
// objects go without, since a plan may show their fields.
func (s *session) previewKeys(plan *delivery.Plan, archive []byte) error {
	in := s.inventory()
	keyMayChange := false
	for _, o := range s.next {
		name := kubeobj.RefOf(o)
		if !name.IsSecret() || name.Name == "" {
			continue
		}
		live, err := in.liveKey(name)
		if err != nil {
			return err
		}
		if live != nil || (s.willOpen(name) && plan.Upgrade) {
			keyMayChange = keyMayChange || !maps.Equal(kubeobj.SecretData(o), kubeobj.SecretData(live))
		}
	}
	if !keyMayChange {
		return nil
	}
	chart, err := s.render(archive)
	if err != nil {
		return err
	}
	again, err := s.decode(chart.manifest, chart.hooks...)
	if err != nil {
		return renderFailed(err)
	}
	keys, err := s.findKeysToKeep(s.next, again)
	plan.ReplacedKeys = keys.replaced
	for _, o := range plan.Objects() {
		if kubeobj.RefOf(o).IsSecret() {
			keys.applyTo(o)
		}
	}
	return err
}
