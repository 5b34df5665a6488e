package agent

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// heartbeat renews the cluster's Lease on the hub until ctx ends. It is all
// that a settled agent writes.
func heartbeat(ctx context.Context, hub client.Client, cluster string, interval time.Duration) {
	connected := true
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		err := renew(ctx, hub, cluster)
		switch {
		case err != nil && connected && ctx.Err() == nil:
			log.FromContext(ctx).Error(err, "The hub is out of reach; started work goes on")
		case err == nil && !connected:
			log.FromContext(ctx).Info("The hub is back")
		}
		connected = err == nil
	}, interval, 0.1, true)
}

func renew(ctx context.Context, hub client.Client, cluster string) error {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	lease := coordinationv1.Lease(v1alpha1.AgentName, cluster).
		WithSpec(coordinationv1.LeaseSpec().WithHolderIdentity(v1alpha1.AgentName).WithRenewTime(metav1.NowMicro()))
	if err := hub.Apply(ctx, lease, client.FieldOwner(v1alpha1.AgentName), client.ForceOwnership); err != nil {
		return fmt.Errorf("renew the Lease: %w", err)
	}
	return nil
}
