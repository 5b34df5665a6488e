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
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/storage"
)

// concurrentTrials bounds the objects that one plan asks the API server about at a time.
const concurrentTrials = 8

// Plan renders the chart as Apply would, and tries each write as a dry run.
func (d *Delivery) Plan(ctx context.Context, step delivery.Step) (*delivery.Plan, error) {
	archive, err := d.charts.get(ctx, step.Order)
	if err != nil {
		return nil, err
	}
	h, last, err := d.latest(ctx, step.At)
	if err != nil {
		return nil, err
	}
	s := d.open(ctx, step, step.Order.Version, h, last)
	plan := &delivery.Plan{At: step.At, Upgrade: h.everDeployed()}
	chart, err := s.render(archive, plan.Upgrade)
	if err != nil {
		return nil, err
	}
	if err := s.describe(plan, chart); err != nil {
		return nil, err
	}
	if err := s.describeData(plan, archive); err != nil {
		return nil, err
	}

	t := trial{session: s, upgrade: plan.Upgrade, latest: byIdentity(plan.Installed)}
	if t.deployed, err = s.deployedObjects(t.latest); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentTrials)
	for i := range plan.Writes {
		group.Go(func() error { return t.try(ctx, &plan.Writes[i]) })
	}
	return plan, group.Wait()
}

// describe fills in a plan's objects.
func (s *session) describe(plan *delivery.Plan, chart *rendered) error {
	for _, info := range chart.bundled {
		if o, ok := info.Object.(*unstructured.Unstructured); ok {
			plan.Writes = append(plan.Writes, delivery.Write{Object: o, Bundled: true})
		}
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
		plan.Installed, err = s.decode(s.last.Manifest)
	}
	return err
}

// describeData adds to a plan what the step would keep.
func (s *session) describeData(plan *delivery.Plan, archive []byte) error {
	s.next = slices.Concat(plan.Objects(), plan.Hooks)
	if err := s.previewKeys(plan, archive); err != nil {
		return err
	}
	staying := byIdentity(plan.Objects())
	r, err := s.planRemoval(slices.DeleteFunc(slices.Clone(plan.Installed), func(o *unstructured.Unstructured) bool {
		return staying[delivery.IdentityOf(o)] != nil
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
				r.protect(protection{Object: claim, why: fmt.Sprintf("it holds the data of a pod that %s will not have", delivery.NameOf(o))})
			}
		}
	}
	plan.Spared = r.spared
	for name, live := range byName(r.doomed) {
		if name.Custom() && len(live.Finalizers) > 0 {
			plan.Finalized = append(plan.Finalized, name)
		}
	}
	for _, p := range r.protected {
		plan.Kept = append(plan.Kept, delivery.Kept{Object: p.Object, Why: p.why})
	}
	return nil
}

// previewKeys gives a plan's Secrets the keys that the step would keep. Its other
// objects go without, since a plan may show their fields.
func (s *session) previewKeys(plan *delivery.Plan, archive []byte) error {
	in := s.inventory()
	atStake := false
	for _, o := range s.next {
		name := delivery.NameOf(o)
		if !delivery.IsSecret(name) || name.Name == "" {
			continue
		}
		live, err := in.liveKey(name)
		if err != nil {
			return err
		}
		used := slices.ContainsFunc(consumersOf(s.next), func(c storage.Consumer) bool { return slices.Contains(c.Secrets, name) })
		if live != nil || (used && plan.Upgrade) {
			atStake = atStake || !maps.Equal(delivery.SecretData(o), delivery.SecretData(live))
		}
	}
	if !atStake {
		return nil
	}
	chart, err := s.render(archive, plan.Upgrade)
	if err != nil {
		return err
	}
	again, err := s.decodeWithHooks(chart.manifest, chart.hooks)
	if err != nil {
		return renderFailed(err)
	}
	keys, err := s.keepKeys(s.next, again)
	plan.ReplacedKeys = keys.replaced
	for _, o := range plan.Objects() {
		if delivery.IsSecret(delivery.NameOf(o)) {
			keys.putBack(o)
		}
	}
	return err
}

// deployedObjects returns the objects of the revision that Helm upgrades from:
// the last deployed one, or else the latest.
func (s *session) deployedObjects(latest objectSet) (objectSet, error) {
	for _, e := range slices.Backward(s.history) {
		if e.status != common.StatusDeployed {
			continue
		}
		if e.number == s.last.Version {
			break
		}
		release, err := s.delivery.revision(s.step.At, e.number)
		if err != nil {
			return nil, err
		}
		objects, err := s.decode(release.Manifest)
		return byIdentity(objects), err
	}
	return latest, nil
}

type objectSet map[health.Object]*unstructured.Unstructured

func byIdentity(objects []*unstructured.Unstructured) objectSet {
	set := objectSet{}
	for _, o := range objects {
		set[delivery.IdentityOf(o)] = o
	}
	return set
}
