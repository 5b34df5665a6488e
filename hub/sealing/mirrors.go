package sealing

import (
	"context"
	"fmt"

	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/mirror"
)

// mirrorsFor returns the mirrors that a cluster has now for an order's chart, without their Secrets.
func (s Sealer) mirrorsFor(ctx context.Context, clusterName string, order *v1alpha1.AddOnOrderSpec) ([]v1alpha1.OrderedMirror, error) {
	if !order.PullsChart() {
		return nil, nil
	}
	var all v1alpha1.ChartMirrorList
	if err := s.Client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the ChartMirrors: %w", err)
	}
	if len(all.Items) == 0 {
		return nil, nil
	}
	cluster, err := index.Find[clusterv1.ManagedCluster](ctx, s.Client, client.ObjectKey{Name: clusterName})
	if cluster == nil || err != nil {
		// Without its labels, a selector such as DoesNotExist would give it another group's Secrets.
		return nil, err
	}
	return mirror.For(all.Items, cluster.Name, cluster.Labels, order.Helm.ChartSource), nil
}
