package autoupgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/hub/revision"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/selector"
)

const (
	// batch is how long edits of pins gather before they are looked at.
	batch = time.Second
	// recheck is how soon a cluster that has joined the template's selection, or left a profile's, is noticed.
	recheck = time.Minute
)

type reconciler struct {
	client    client.Client
	live      client.Reader
	revisions *revision.Store
	refusals  Refusals
}

// Setup adds the controller of automatic upgrades to the manager.
func Setup(mgr manager.Manager, revisions *revision.Store) (*Refusals, error) {
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), revisions: revisions}
	return &r.refusals, builder.ControllerManagedBy(mgr).
		Named("autoupgrade").
		For(&v1alpha1.AddOnCatalog{}).
		Watches(&v1alpha1.AddOnRelease{}, requeue.AddOnAfter(0)).
		Watches(&v1alpha1.AddOnPin{}, requeue.AddOnAfter(batch), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.AddOnRollout{}, Targets()).
		Complete(r)
}

// Targets queues the add-ons of a rollout that changes.
func Targets() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) (requests []reconcile.Request) {
		if rollout, ok := o.(*v1alpha1.AddOnRollout); ok {
			for _, target := range rollout.Targets() {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: target.AddOn}})
			}
		}
		return requests
	})
}

// Rollouts returns the rollouts that target an add-on. They are shared with the
// cache: read them, never change them.
func Rollouts(ctx context.Context, reader client.Reader, addOn string) ([]v1alpha1.AddOnRollout, error) {
	var list v1alpha1.AddOnRolloutList
	if err := reader.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list rollouts: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(r v1alpha1.AddOnRollout) bool {
		return !slices.ContainsFunc(r.Targets(), func(t v1alpha1.RolloutTarget) bool { return t.AddOn == addOn })
	}), nil
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	catalog, err := index.Find[v1alpha1.AddOnCatalog](ctx, r.client, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if catalog == nil || catalog.Spec.AutoUpgrade == nil {
		r.refusals.record(req.Name, nil)
		return reconcile.Result{}, nil
	}
	rollout, err := r.next(ctx, r.client, req.Name)
	if rollout != nil {
		// The cache may lack others' writes: a rollout that has just begun, the catalog's
		// note of one that was deleted, or the edit that switched this off.
		rollout, err = r.next(ctx, r.live, req.Name)
	}
	if err == nil {
		err = r.start(ctx, req.Name, rollout)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

// start creates an add-on's next rollout, if it has one. A refusal is no error: the catalog reports it.
func (r *reconciler) start(ctx context.Context, addOn string, rollout *v1alpha1.AddOnRollout) error {
	var refusal *policy.Refusal
	if rollout != nil {
		if err := r.client.Create(ctx, rollout); err == nil {
			log.FromContext(ctx).Info("Started an automatic upgrade", "rollout", rollout.Name)
		} else if refusal = refusalOf(rollout.Name, err); refusal == nil {
			return fmt.Errorf("create the rollout %s: %w", rollout.Name, err)
		}
	}
	r.refusals.record(addOn, refusal)
	return nil
}

// next decides on the rollouts and the catalog as reader has them. The rollouts
// are read first: one that is gone by then has left its note in the catalog.
func (r *reconciler) next(ctx context.Context, reader client.Reader, addOn string) (*v1alpha1.AddOnRollout, error) {
	var (
		s   snapshot
		err error
	)
	if s.rollouts, err = Rollouts(ctx, reader, addOn); err != nil || slices.ContainsFunc(s.rollouts, isUnderWay) {
		return nil, err
	}
	s.catalog, err = index.Find[v1alpha1.AddOnCatalog](ctx, reader, client.ObjectKey{Name: addOn})
	if err != nil || s.catalog == nil || s.catalog.Spec.AutoUpgrade == nil {
		return nil, err
	}
	if s.releases, err = index.ReleaseSet(ctx, r.client, addOn); err != nil {
		return nil, err
	}
	if s.pinned, err = r.pinned(ctx, addOn, &s.catalog.Spec.AutoUpgrade.Rollout.Clusters); err != nil {
		return nil, err
	}
	return decide(s), nil
}

// pinned returns the versions that the selected clusters are pinned to.
func (r *reconciler) pinned(ctx context.Context, addOn string, clusters *v1alpha1.ClusterSelector) ([]pinnedVersion, error) {
	selected, err := r.selected(ctx, addOn, clusters)
	if err != nil {
		return nil, err
	}
	pins, err := index.Pins(ctx, r.client, addOn)
	found, now := map[pinnedVersion]bool{}, time.Now()
	for i := range pins {
		if pin := &pins[i]; selected.Has(pin.Namespace) && pin.DeletionTimestamp == nil {
			found[pinnedVersion{pin.Spec.DesiredVersion, policy.RolledBack(pin, now)}] = true
		}
	}
	return slices.Collect(maps.Keys(found)), err
}

// selected returns the clusters that an automatic rollout of an add-on, with a selector, would take.
func (r *reconciler) selected(ctx context.Context, addOn string, spec *v1alpha1.ClusterSelector) (sets.Set[string], error) {
	selected, placements := sets.New[string](), selector.Placements{}
	if _, faults := selector.Compile(spec, field.NewPath("clusters")); len(faults) > 0 {
		return selected, nil // the catalog's status reports them
	}
	if ref := spec.PlacementRef; ref != nil {
		placed, err := index.Placed(ctx, r.client, *ref)
		if err != nil {
			return nil, err
		}
		placements[*ref] = placed
	}
	profiles, err := index.Profiles(ctx, r.client, r.revisions.Of)
	if err != nil {
		return nil, err
	}
	clusters, err := index.Clusters(ctx, r.client)
	selects := placements.Selector(spec)
	for _, c := range clusters {
		if selects(c.Name, c.Labels) && profiles.Reserved(addOn, c) == nil {
			selected.Insert(c.Name)
		}
	}
	return selected, err
}
