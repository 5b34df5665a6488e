package agent

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// heartbeat renews the cluster's Lease on the hub until ctx ends. It is all
// that a settled agent writes. The holder is unique to the process, so that the
// hub can tell an upgraded agent from the one that it replaced.
func heartbeat(ctx context.Context, hub client.Client, options Options) {
	holder := v1alpha1.AgentName + "_" + string(uuid.NewUUID())
	connected := true
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		err := renew(ctx, hub, options, holder)
		switch {
		case err != nil && connected && ctx.Err() == nil:
			log.FromContext(ctx).Error(err, "The hub is out of reach; started work goes on")
		case err == nil && !connected:
			log.FromContext(ctx).Info("The hub is back")
		}
		connected = err == nil
	}, options.Heartbeat, 0.1, true)
}

func renew(ctx context.Context, hub client.Client, options Options, holder string) error {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	lease := coordinationv1.Lease(v1alpha1.AgentName, options.Cluster).
		WithAnnotations(map[string]string{v1alpha1.AgentVersionAnnotation: string(options.Release)}).
		WithSpec(coordinationv1.LeaseSpec().WithHolderIdentity(holder).WithRenewTime(metav1.NowMicro()))
	if err := hub.Apply(ctx, lease, client.FieldOwner(v1alpha1.AgentName), client.ForceOwnership); err != nil {
		return fmt.Errorf("renew the Lease: %w", err)
	}
	return nil
}
