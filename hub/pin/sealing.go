package pin

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/sealing"
	"github.com/pinion-fleet/pinion/internal/index"
)

// This file keeps orders sealed while agents' keys and the hub's Secrets change.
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

// resealCheckOrder brings the Secrets of a check order up to date, unless its cluster has answered.
func (r *reconciler) resealCheckOrder(ctx context.Context, order *v1alpha1.AddOnOrder) error {
	if order.Status.Checked != nil || !hasSeals(&order.Spec) {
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
