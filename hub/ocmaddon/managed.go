package ocmaddon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/policy"
)

const workers = 4

// managedReconciler keeps each pin's ManagedClusterAddOn.
type managedReconciler struct {
	client client.Client
	// live has whole ManifestWorks, which the cache does not.
	live client.Reader
}

// Setup adds the controllers for both of OCM's add-on kinds to the manager.
func Setup(mgr manager.Manager) error {
	if err := setupManagement(mgr); err != nil {
		return err
	}
	r := &managedReconciler{client: mgr.GetClient(), live: mgr.GetAPIReader()}
	return builder.ControllerManagedBy(mgr).
		Named("managedclusteraddon").
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&addonv1beta1.ManagedClusterAddOn{}).
		Watches(&v1alpha1.AddOnPin{}, &handler.EnqueueRequestForObject{}).
		Watches(&v1alpha1.AddOnOrder{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			was, is := e.ObjectOld.(*v1alpha1.AddOnOrder), e.ObjectNew.(*v1alpha1.AddOnOrder)
			return was.Generation != is.Generation || !slices.Equal(was.Status.Holders, is.Status.Holders)
		}})).
		Watches(&workv1.ManifestWork{}, handler.EnqueueRequestsFromMapFunc(index.PinOfWork), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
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
	ocm, err := index.OCM(ctx, r.client, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if pin == nil {
		return reconcile.Result{}, r.release(ctx, ocm)
	}
	releases, err := index.ReleaseSet(ctx, r.client, pin.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if ocmconfig.Delivers(pin, releases) {
		if err := r.protect(ctx, ocm); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, r.keep(ctx, pin, releases, ocm)
}

// protect sees to works that OCM wrote before the add-on was pinned, or before
// the agent knew its holders. Admission does so for later writes.
func (r *managedReconciler) protect(ctx context.Context, ocm ocmconfig.State) error {
	for _, cached := range ocm.Works {
		if !ocmconfig.Protect(cached.DeepCopy(), ocm.Holders) {
			continue
		}
		var work workv1.ManifestWork
		err := r.live.Get(ctx, client.ObjectKeyFromObject(&cached), &work)
		if patch := client.MergeFromWithOptions(work.DeepCopy(), client.MergeFromWithOptimisticLock{}); err == nil && ocmconfig.Protect(&work, ocm.Holders) {
			err = r.client.Patch(ctx, &work, patch)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("protect the data in the ManifestWork %s: %w", cached.Name, err)
		}
	}
	return nil
}

func (r *managedReconciler) keep(ctx context.Context, pin *v1alpha1.AddOnPin, releases policy.ReleaseSet, ocm ocmconfig.State) error {
	cluster, err := index.Find[clusterv1.ManagedCluster](ctx, r.client, client.ObjectKey{Name: pin.Namespace})
	if err != nil || cluster == nil || cluster.DeletionTimestamp != nil {
		return err
	}
	order, err := index.Find[v1alpha1.AddOnOrder](ctx, r.client, client.ObjectKeyFromObject(pin))
	if err != nil || order == nil || order.Spec.Pin.UID != pin.UID {
		return err
	}
	addOn, delivery := ocm.AddOn, order.Spec.Site().Delivery
	if order.Spec.Action == v1alpha1.ActionUninstall && order.Spec.Selection.Attempt == order.Spec.Attempt {
		return r.deleteCreated(ctx, addOn)
	}

	var selected *v1alpha1.AddOnRelease
	if delivery == v1alpha1.DeliveryConfigs {
		selected = releases.Release(order.Spec.Selection.Version)
	}
	if addOn == nil {
		// For the other deliveries, creating it installs something.
		wanted := delivery == v1alpha1.DeliveryHelm || selected != nil
		if !wanted || pin.DeletionTimestamp != nil || ocm.Disabled(pin.Name) != nil || ocm.Management.DeletionTimestamp != nil {
			return nil
		}
		addOn = &addonv1beta1.ManagedClusterAddOn{ObjectMeta: createdMeta(pin.Namespace, pin.Name)}
	}
	if addOn.DeletionTimestamp != nil {
		return nil
	}
	before := addOn.DeepCopy()
	if selected != nil {
		addOn.Spec.Configs = ocmconfig.Pin(addOn.Spec.Configs, selected, releases.Release(order.Spec.Selection.Previous))
	} else if slices.ContainsFunc(addOn.Spec.Configs, ocmconfig.IsPlaceholder) {
		// It may have turned out since that the add-on runs on the cluster, and OCM removes one that waits too long.
		addOn.Spec.Configs = ocmconfig.AtCreation(addOn, pin, order, releases)
	}
	if ocm.AddOn == nil {
		err = r.client.Create(ctx, addOn)
	} else if !slices.Equal(before.Spec.Configs, addOn.Spec.Configs) {
		err = r.client.Patch(ctx, addOn, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}
	if err != nil {
		return fmt.Errorf("write the ManagedClusterAddOn: %w", err)
	}

	before = addOn.DeepCopy()
	mirror(addOn, pin, delivery, cluster, time.Now())
	return r.writeStatus(ctx, before, addOn)
}

// release follows the deletion of a pin. A ManagedClusterAddOn through which
// OCM delivers stays, whoever created it: deleting it would uninstall.
func (r *managedReconciler) release(ctx context.Context, ocm ocmconfig.State) error {
	addOn := ocm.AddOn
	if addOn == nil || addOn.DeletionTimestamp != nil {
		return nil
	}
	if created(addOn) && len(addOn.Spec.Configs)+len(ocm.Works) == 0 {
		return r.deleteCreated(ctx, addOn)
	}
	before := addOn.DeepCopy()
	// With no pin to wait for, the add-on is OCM's to install.
	if addOn.Spec.Configs = slices.DeleteFunc(addOn.Spec.Configs, ocmconfig.IsPlaceholder); len(addOn.Spec.Configs) < len(before.Spec.Configs) {
		if err := r.client.Patch(ctx, addOn, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return fmt.Errorf("take the placeholder off the ManagedClusterAddOn: %w", err)
		}
		before = addOn.DeepCopy()
	}
	unmirror(addOn)
	return r.writeStatus(ctx, before, addOn)
}

func (r *managedReconciler) deleteCreated(ctx context.Context, addOn *addonv1beta1.ManagedClusterAddOn) error {
	if addOn == nil || addOn.DeletionTimestamp != nil || !created(addOn) {
		return nil
	}
	if err := r.client.Delete(ctx, addOn, client.Preconditions{UID: &addOn.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the ManagedClusterAddOn: %w", err)
	}
	return nil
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
