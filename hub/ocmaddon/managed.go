package ocmaddon

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/index"
	"github.com/pinion-fleet/pinion/hub/requeue"
)

const workers = 4

// managedReconciler keeps each pin's ManagedClusterAddOn.
type managedReconciler struct {
	client client.Client
}

// Setup adds the controllers for both of OCM's add-on kinds to the manager.
func Setup(mgr manager.Manager) error {
	if err := setupManagement(mgr); err != nil {
		return err
	}
	r := &managedReconciler{client: mgr.GetClient()}
	return builder.ControllerManagedBy(mgr).
		Named("managedclusteraddon").
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&addonv1beta1.ManagedClusterAddOn{}).
		Watches(&v1alpha1.AddOnPin{}, &handler.EnqueueRequestForObject{}).
		Watches(&clusterv1.ManagedCluster{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, cluster client.Object) []reconcile.Request {
			return index.Requests(index.ClusterPins(ctx, r.client, cluster.GetName()))
		})).
		Watches(&addonv1beta1.ClusterManagementAddOn{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, addOn client.Object) []reconcile.Request {
			return index.Requests(index.Pins(ctx, r.client, addOn.GetName()))
		}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(requeue.OnRace(r))
}

func (r *managedReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	pin, err := index.Find[v1alpha1.AddOnPin](ctx, r.client, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	addOn, err := index.Find[addonv1beta1.ManagedClusterAddOn](ctx, r.client, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if pin == nil {
		return reconcile.Result{}, r.release(ctx, addOn)
	}
	return reconcile.Result{}, r.keep(ctx, pin, addOn)
}

func (r *managedReconciler) keep(ctx context.Context, pin *v1alpha1.AddOnPin, addOn *addonv1beta1.ManagedClusterAddOn) error {
	cluster, err := index.Find[clusterv1.ManagedCluster](ctx, r.client, client.ObjectKey{Name: pin.Namespace})
	if err != nil || cluster == nil || cluster.DeletionTimestamp != nil || len(pin.Status.History) == 0 {
		return err
	}
	if addOn == nil {
		management, err := index.Find[addonv1beta1.ClusterManagementAddOn](ctx, r.client, client.ObjectKey{Name: pin.Name})
		// Under Placements, OCM's installer would delete what it did not choose.
		if err != nil || management == nil || management.DeletionTimestamp != nil || pin.DeletionTimestamp != nil ||
			management.Spec.InstallStrategy.Type == addonv1beta1.AddonInstallStrategyPlacements {
			return err
		}
		addOn = &addonv1beta1.ManagedClusterAddOn{ObjectMeta: createdMeta(pin.Namespace, pin.Name)}
		if err := r.client.Create(ctx, addOn); err != nil {
			return fmt.Errorf("create the ManagedClusterAddOn: %w", err)
		}
	}
	before := addOn.DeepCopy()
	mirror(addOn, pin, cluster, time.Now())
	return r.writeStatus(ctx, before, addOn)
}

func (r *managedReconciler) release(ctx context.Context, addOn *addonv1beta1.ManagedClusterAddOn) error {
	if addOn == nil || addOn.DeletionTimestamp != nil {
		return nil
	}
	if created(addOn) {
		if err := r.client.Delete(ctx, addOn, client.Preconditions{UID: &addOn.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete the ManagedClusterAddOn: %w", err)
		}
		return nil
	}
	before := addOn.DeepCopy()
	unmirror(addOn)
	return r.writeStatus(ctx, before, addOn)
}

// writeStatus takes the optimistic lock, because OCM writes the same conditions list.
func (r *managedReconciler) writeStatus(ctx context.Context, before, after *addonv1beta1.ManagedClusterAddOn) error {
	if equality.Semantic.DeepEqual(before.Status, after.Status) {
		return nil
	}
	if err := r.client.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("write the ManagedClusterAddOn's status: %w", err)
	}
	return nil
}
