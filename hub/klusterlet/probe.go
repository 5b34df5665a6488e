// Package klusterlet answers the probes with which an agent asks whether the hub hears from the klusterlet that it has just changed.
//
// A probe is confirmed once the cluster's Lease has been renewed and a ManifestWork applied, both after the hub learnt
// of it. The probe's ManifestWork holds all of its state, so a hub that restarts goes on. The work changes nothing on the cluster.
//
// It also reads the version of OCM on the hub, which no klusterlet may exceed.
package klusterlet

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/index"
)

const (
	workers = 4
	// workName is that of the probe's ManifestWork, and clusterLease that of the Lease which the klusterlet renews.
	workName     = "pinion-klusterlet-probe"
	clusterLease = "managed-cluster-lease"
	// The work's annotations have its probe, and the Lease's renewTime as it was when the probe began.
	probeAnnotation   = v1alpha1.GroupName + "/probe"
	renewedAnnotation = v1alpha1.GroupName + "/lease-renewed"

	// The Leases and works of a whole fleet are not worth caching for this. They are read less often as a probe ages.
	minInterval, maxInterval = 500 * time.Millisecond, 10 * time.Second
)

type reconciler struct {
	client client.Client
	live   client.Reader
}

// Setup adds the controller to the manager.
func Setup(mgr manager.Manager) error {
	isKlusterlet := predicate.NewPredicateFuncs(func(o client.Object) bool { return o.GetName() == v1alpha1.KlusterletName })
	return builder.ControllerManagedBy(mgr).
		Named("klusterlet").
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&v1alpha1.AddOnOrder{}, builder.WithPredicates(isKlusterlet)).
		Complete(requeue.OnRace(&reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader()}))
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	order, err := index.Find[v1alpha1.AddOnOrder](ctx, r.client, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if order == nil {
		return reconcile.Result{}, r.deleteWork(ctx, req.Namespace)
	}
	probe, stored := order.Status.Probe, v1alpha1.ProbeResultOn(order)
	switch {
	case probe == "" && stored.Probe == "", probe == stored.Probe && stored.Confirmed():
		return reconcile.Result{}, nil
	case probe == "":
		if err := r.deleteWork(ctx, order.Namespace); err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{}, r.writeResult(ctx, order, v1alpha1.ProbeResult{})
	case probe != stored.Probe:
		// This comes before the work, so that an order with no result has no work to clear up.
		return reconcile.Result{}, r.writeResult(ctx, order, v1alpha1.ProbeResult{Probe: probe})
	}

	lease, err := index.Find[coordinationv1.Lease](ctx, r.live, client.ObjectKey{Namespace: order.Namespace, Name: clusterLease})
	if err != nil {
		return reconcile.Result{}, err
	}
	work, err := index.Find[workv1.ManifestWork](ctx, r.live, client.ObjectKey{Namespace: order.Namespace, Name: workName})
	if err != nil {
		return reconcile.Result{}, err
	}
	next := reconcile.Result{RequeueAfter: minInterval}
	switch {
	case work == nil:
		if err := r.client.Create(ctx, probeWork(order, lease)); err != nil {
			return reconcile.Result{}, fmt.Errorf("create the ManifestWork %s: %w", workName, err)
		}
		return next, nil
	case work.DeletionTimestamp != nil: // it goes once a work agent runs
	case work.Annotations[probeAnnotation] != string(probe):
		err = r.deleteWork(ctx, order.Namespace)
	default:
		if result := judge(work, lease); result != stored {
			err = r.writeResult(ctx, order, result)
		}
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	next.RequeueAfter = min(max(time.Since(work.CreationTimestamp.Time)/4, minInterval), maxInterval)
	return next, nil
}

// probeWork returns a work that only reads an object which every cluster has. The Lease may be nil.
func probeWork(order *v1alpha1.AddOnOrder, lease *coordinationv1.Lease) *workv1.ManifestWork {
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{
		Namespace: order.Namespace, Name: workName, Labels: map[string]string{v1alpha1.CreatedLabel: "true"},
		Annotations:     map[string]string{probeAnnotation: string(order.Status.Probe), renewedAnnotation: renewTime(lease)},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "AddOnOrder", Name: order.Name, UID: order.UID}},
	}}
	work.Spec.Workload.Manifests = []workv1.Manifest{{RawExtension: runtime.RawExtension{
		Raw: fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, metav1.NamespaceDefault),
	}}}
	work.Spec.DeleteOption = &workv1.DeleteOption{PropagationPolicy: workv1.DeletePropagationPolicyTypeOrphan}
	work.Spec.ManifestConfigs = []workv1.ManifestConfigOption{{
		ResourceIdentifier: workv1.ResourceIdentifier{Resource: "namespaces", Name: metav1.NamespaceDefault},
		UpdateStrategy:     &workv1.UpdateStrategy{Type: workv1.UpdateStrategyTypeReadOnly},
	}}
	return work
}

// judge returns what a probe's work and the cluster's Lease, which may be nil, show. It compares no clocks: any other renewTime is a renewal.
func judge(work *workv1.ManifestWork, lease *coordinationv1.Lease) v1alpha1.ProbeResult {
	renewed := renewTime(lease)
	return v1alpha1.ProbeResult{
		Probe:        v1alpha1.ProbeID(work.Annotations[probeAnnotation]),
		LeaseRenewed: renewed != "" && renewed != work.Annotations[renewedAnnotation],
		WorkApplied:  meta.IsStatusConditionTrue(work.Status.Conditions, workv1.WorkApplied),
	}
}

func renewTime(lease *coordinationv1.Lease) string {
	if lease == nil || lease.Spec.RenewTime == nil {
		return ""
	}
	return lease.Spec.RenewTime.UTC().Format(time.RFC3339Nano)
}

func (r *reconciler) deleteWork(ctx context.Context, cluster string) error {
	if err := r.client.Delete(ctx, &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: workName}}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the ManifestWork %s: %w", workName, err)
	}
	return nil
}

// writeResult removes the annotation if the result is zero.
func (r *reconciler) writeResult(ctx context.Context, order *v1alpha1.AddOnOrder, result v1alpha1.ProbeResult) error {
	if result.Probe == "" {
		delete(order.Annotations, v1alpha1.ProbeResultAnnotation)
	} else {
		metav1.SetMetaDataAnnotation(&order.ObjectMeta, v1alpha1.ProbeResultAnnotation, result.String())
	}
	if err := r.client.Update(ctx, order); err != nil {
		return fmt.Errorf("write the probe's result: %w", err)
	}
	return nil
}
