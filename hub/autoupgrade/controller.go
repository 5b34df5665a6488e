package autoupgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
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
	// recheck is how soon what is not watched is noticed: a cluster's labels and its Kubernetes, an opening, the end of a hold or a veto.
	recheck = time.Minute
)

type reconciler struct {
	client    client.Client
	live      client.Reader
	revisions *revision.Store
	schedules *index.Schedules
	refusals  Refusals
}

// Setup adds the controller of automatic upgrades to the manager.
func Setup(mgr manager.Manager, schedules *index.Schedules, revisions *revision.Store) (*Refusals, error) {
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), revisions: revisions, schedules: schedules}
	editedOrSettled := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, wasPin := e.ObjectOld.(*v1alpha1.AddOnPin)
		after, isPin := e.ObjectNew.(*v1alpha1.AddOnPin)
		return wasPin && isPin && (before.Generation != after.Generation || (isSettled(after) && !isSettled(before)))
	}}
	return &r.refusals, builder.ControllerManagedBy(mgr).
		Named("autoupgrade").
		For(&v1alpha1.AddOnCatalog{}).
		Watches(&v1alpha1.AddOnRelease{}, requeue.AddOnAfter(0)).
		Watches(&v1alpha1.AddOnPin{}, requeue.AddOnAfter(batch), builder.WithPredicates(editedOrSettled)).
		Watches(&v1alpha1.AddOnRollout{}, Targets()).
		Complete(r)
}

// Targets queues the add-ons of a rollout that changes.
func Targets() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) (requests []reconcile.Request) {
		if rollout, ok := o.(*v1alpha1.AddOnRollout); ok {
			for _, target := range rollout.Targets() {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: v1alpha1.BaseAddOn(target.AddOn)}})
			}
		}
		return requests
	})
}

// Rollouts returns the rollouts that target an add-on, or an instance of it. They are shared with the
// cache: read them, never change them.
func Rollouts(ctx context.Context, reader client.Reader, addOn string) ([]v1alpha1.AddOnRollout, error) {
	var list v1alpha1.AddOnRolloutList
	if err := reader.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list rollouts: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(r v1alpha1.AddOnRollout) bool {
		return !slices.ContainsFunc(r.Targets(), func(t v1alpha1.RolloutTarget) bool { return v1alpha1.BaseAddOn(t.AddOn) == addOn })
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
	template := &s.catalog.Spec.AutoUpgrade.Rollout
	s.now, s.placements = time.Now(), selector.Placements{}
	for _, clusters := range template.Selectors() {
		if clusters != nil && clusters.PlacementRef != nil {
			if s.placements[*clusters.PlacementRef], err = index.Placed(ctx, r.client, *clusters.PlacementRef); err != nil {
				return nil, err
			}
		}
	}
	if s.schedules, err = r.schedules.All(ctx, s.now); err != nil {
		return nil, err
	}
	if s.pinned, err = r.pinned(ctx, s); err != nil {
		return nil, err
	}
	return decide(s), nil
}

// pinned returns what the selected clusters are pinned to, given the rest of a snapshot.
func (r *reconciler) pinned(ctx context.Context, s snapshot) ([]pinnedVersion, error) {
	addOn := s.catalog.Name
	selected, errSelected := r.selected(ctx, addOn, &s.catalog.Spec.AutoUpgrade.Rollout.Clusters, s.placements)
	pins, errPins := index.Pins(ctx, r.client, addOn)
	agents, errAgents := index.Pins(ctx, r.client, v1alpha1.AgentName)
	if err := errors.Join(errSelected, errPins, errAgents); err != nil {
		return nil, err
	}
	vetoes := map[string]*v1alpha1.Veto{}
	for i := range agents {
		vetoes[agents[i].Namespace] = agents[i].Status.Veto
	}
	var found []pinnedVersion
	for i := range pins {
		if pin := &pins[i]; selected[pin.Namespace] != nil && pin.DeletionTimestamp == nil {
			found = append(found, pinnedOn(selected[pin.Namespace], pin, vetoes[pin.Namespace], s.now))
		}
	}
	slices.SortFunc(found, func(a, b pinnedVersion) int { return strings.Compare(a.cluster.Name, b.cluster.Name) })
	return found, nil
}

// selected returns the clusters that an automatic rollout of an add-on, with a selector, would take.
func (r *reconciler) selected(ctx context.Context, addOn string, spec *v1alpha1.ClusterSelector, placements selector.Placements) (map[string]*clusterv1.ManagedCluster, error) {
	selected := map[string]*clusterv1.ManagedCluster{}
	if _, faults := selector.Compile(spec, field.NewPath("clusters")); len(faults) > 0 {
		return selected, nil // the catalog's status reports them
	}
	profiles, err := index.Profiles(ctx, r.client, r.revisions.Of)
	if err != nil {
		return nil, err
	}
	clusters, err := index.Clusters(ctx, r.client)
	selects := placements.Selector(spec)
	for _, c := range clusters {
		if selects(c.Name, c.Labels) && profiles.Reserved(addOn, c) == nil {
			selected[c.Name] = c
		}
	}
	return selected, err
}
