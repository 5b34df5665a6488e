package agent

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/nodes"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// lookTimeout bounds a single look at the cluster.
const lookTimeout = 30 * time.Second

// spoke is the agent's own cluster.
type spoke struct {
	client client.Client
	// namespace holds the records, and the Secrets that orders name.
	namespace string
	records   record.Store
	monitor   *health.Monitor
	nodes     *nodes.Cluster
	helm      delivery.Charts
	// configs follows one add-on's order, so each worker has a spoke of its own.
	configs delivery.Delivery
}

// judging returns the spoke with a release's own health checks in force.
func (s *spoke) judging(checks []v1alpha1.HealthCheck) *spoke {
	with := *s
	with.monitor = s.monitor.With(checks)
	return &with
}

// via returns the delivery that serves a site.
func (s *spoke) via(site v1alpha1.Site) delivery.Delivery {
	if site.Delivery == v1alpha1.DeliveryConfigs {
		return s.configs
	}
	return s.helm
}

// installedAt returns nil if nothing is installed, or there is no place to look.
func (s *spoke) installedAt(ctx context.Context, site v1alpha1.Site) (*delivery.Installed, error) {
	if site == (v1alpha1.Site{}) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	return s.via(site).Inspect(ctx, site.Location)
}

// look returns the verdict on the objects as they are now.
func (s *spoke) look(ctx context.Context, objects []health.Object, goal health.Goal) health.Report {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	report, ok := <-s.monitor.Watch(ctx, objects, goal)
	if !ok {
		return health.Report{Level: health.Progressing, Unknown: true, Message: "the API server did not answer"}
	}
	return report
}

// absent returns those of the objects that are known not to exist.
func (s *spoke) absent(ctx context.Context, objects []health.Object) []health.Object {
	var gone []health.Object
	for _, o := range objects {
		if s.look(ctx, []health.Object{o}, health.Deleted).Level == health.Met {
			gone = append(gone, o)
		}
	}
	return gone
}
