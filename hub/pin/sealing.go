package pin

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/sealing"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/mirror"
)

// This file keeps orders sealed while agents' keys, the hub's Secrets and the mirrors change.
// That includes check orders, which have no pin, and which their rollouts write only once.

// ordersThat returns those orders of a cluster, or of all clusters, that pass a test.
func (r *reconciler) ordersThat(ctx context.Context, cluster string, test func(*v1alpha1.AddOnOrderSpec) bool) []reconcile.Request {
	var orders v1alpha1.AddOnOrderList
	err := r.client.List(ctx, &orders, client.InNamespace(cluster), client.UnsafeDisableDeepCopy)
	return index.Requests(slices.DeleteFunc(orders.Items, func(order v1alpha1.AddOnOrder) bool { return !test(&order.Spec) }), err)
}

// hasSeals reports whether an order is to carry anything that is sealed.
func hasSeals(order *v1alpha1.AddOnOrderSpec) bool {
	return order.Manifests != nil || len(sealing.SecretNames(order)) > 0
}

// checksChart reports whether an order is a check order that may have mirrors.
func checksChart(order *v1alpha1.AddOnOrderSpec) bool {
	return order.Action == v1alpha1.ActionCheck && order.PullsChart()
}

// ordersMirroredBy returns the orders whose charts a ChartMirror covers. An edit asks for both the old and the new one.
func (r *reconciler) ordersMirroredBy(ctx context.Context, changed client.Object) []reconcile.Request {
	spec := &changed.(*v1alpha1.ChartMirror).Spec
	return r.ordersThat(ctx, metav1.NamespaceAll, func(order *v1alpha1.AddOnOrderSpec) bool {
		return order.PullsChart() && mirror.Covers(spec, order.Helm.ChartSource)
	})
}

// resealCheckOrder brings the mirrors and Secrets of a check order up to date, unless its cluster has answered.
func (r *reconciler) resealCheckOrder(ctx context.Context, order *v1alpha1.AddOnOrder) error {
	if order.Status.Checked != nil || (!hasSeals(&order.Spec) && !checksChart(&order.Spec)) {
		return nil
	}
	spec := order.Spec.DeepCopy()
	releases, err := index.ReleaseSet(ctx, r.client, order.CheckedAddOn())
	if err != nil {
		return err
	}
	followDistribution(releases, spec)
	if err := r.sealer.Seal(ctx, client.ObjectKey{Namespace: order.Namespace, Name: order.CheckedAddOn()}, spec, order); err != nil || equality.Semantic.DeepEqual(order.Spec, *spec) {
		return err
	}
	order.Spec = *spec
	if err := r.client.Update(ctx, order); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("seal the check order again: %w", err))
	}
	r.orders.Wrote(order)
	return nil
}
