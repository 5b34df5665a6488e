package configs

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/storage"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
)

// concurrentDryRuns bounds the requests that one plan has under way.
const concurrentDryRuns = 8

// Plan says what the klusterlet would do with the hub's preview of a step, and tries each write as a dry run.
func Plan(ctx context.Context, c client.Client, preview ocmconfig.Preview) (*delivery.Plan, error) {
	// A template may give a namespace to a kind that has none.
	for _, o := range slices.Concat(preview.Changed, preview.Unchanged, preview.Replaced) {
		namespace, err := kubeobj.NamespaceFor(c.RESTMapper(), o.GetNamespace(), o.GroupVersionKind().GroupKind())
		if err != nil {
			return nil, err
		}
		o.SetNamespace(namespace)
	}
	plan := &delivery.Plan{ByOCM: true, Installed: slices.Concat(preview.Unchanged, preview.Replaced)}
	plan.Upgrade = len(plan.Installed) > 0
	for _, o := range slices.Concat(preview.Changed, preview.Unchanged) {
		plan.Writes = append(plan.Writes, delivery.Write{Object: o})
	}
	group, trying := errgroup.WithContext(ctx)
	group.SetLimit(concurrentDryRuns)
	for i := range plan.Writes {
		group.Go(func() error {
			return klusterlet{client: c, preview: preview}.dryRun(trying, &plan.Writes[i], i >= len(preview.Changed))
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return plan, describeRemoval(ctx, c, plan)
}

// describeRemoval adds to a plan what becomes of the installed objects that the step does not write.
func describeRemoval(ctx context.Context, c client.Client, plan *delivery.Plan) error {
	next := sets.New[kubeobj.Ref]()
	for _, w := range plan.Writes {
		next.Insert(kubeobj.IdentityOf(w.Object))
		if w.Left {
			plan.Spared = append(plan.Spared, kubeobj.RefOf(w.Object))
		}
	}
	var (
		installed []kubeobj.Ref
		dropped   []*unstructured.Unstructured
	)
	for _, o := range plan.Installed {
		installed = append(installed, kubeobj.RefOf(o))
		if !next.Has(kubeobj.IdentityOf(o)) {
			dropped = append(dropped, o)
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	holders, err := storage.Holders(ctx, c, installed)
	if err != nil {
		return err
	}
	for _, o := range dropped {
		name := kubeobj.RefOf(o)
		_, orphaned := o.GetAnnotations()[addonv1beta1.DeletionOrphanAnnotationKey]
		switch {
		case name.Protected():
			plan.Spared, plan.Kept = append(plan.Spared, name), append(plan.Kept, delivery.Kept{Ref: name})
		case slices.Contains(holders, name):
			plan.Spared, plan.Kept = append(plan.Spared, name), append(plan.Kept, delivery.Kept{Ref: name, Why: "the new manifests lack it, and data depends on it"})
		case orphaned:
			plan.Spared = append(plan.Spared, name)
		case name.IsCustom():
			live, err := kubeobj.GetMetadata(ctx, c, name)
			if err != nil {
				return err
			}
			if live != nil && len(live.Finalizers) > 0 && storage.OwnedByKlusterlet(live) {
				plan.Finalized = append(plan.Finalized, name)
			}
		}
	}
	return nil
}
