package agent

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/keyring"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/lock"
	"github.com/pinion-fleet/pinion/agent/nodes"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/agent/storage"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/promquery"
)

// readTimeout bounds a single look at the cluster.
const readTimeout = 30 * time.Second

const apiServerSilent = "the cluster's API server does not answer"

// spoke is the agent's own cluster.
type spoke struct {
	client client.Client
	// namespace holds the records, and the Secrets that orders name.
	namespace string
	records   record.Store
	keys      *keyring.Keyring
	monitor   *health.Monitor
	nodes     *nodes.Cluster
	helm      delivery.Charts
	metrics   *promquery.Client
	veto      *vetoWatch
	// lock is nil where the agent takes none.
	lock *lock.Lock
}

// deletableByOCM returns the objects that OCM may delete when a version lacks them.
// A Helm release has none: there the agent makes each deletion, and protects data as it does.
func deletableByOCM(site v1alpha1.Site, installed *delivery.Installed) []kubeobj.Ref {
	if installed == nil || site.Delivery != v1alpha1.DeliveryConfigs {
		return nil
	}
	return installed.Objects
}

// holders returns those of the objects that data depends on. The hub must know of them before it changes what OCM delivers.
func (s *spoke) holders(ctx context.Context, objects []kubeobj.Ref) ([]kubeobj.Ref, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return storage.Holders(ctx, s.client, objects)
}

// disown keeps OCM from deleting the data among the objects, and its holders.
func (s *spoke) disown(ctx context.Context, objects, holders []kubeobj.Ref) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return storage.Disown(ctx, s.client, objects, holders)
}

// firstReport returns how far the objects are from a goal now.
func firstReport(ctx context.Context, monitor *health.Monitor, objects []kubeobj.Ref, goal health.Goal) health.Report {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	report, ok := <-monitor.Watch(ctx, objects, goal)
	if !ok {
		return health.Report{Level: health.Progressing, Unknown: true, Message: apiServerSilent}
	}
	return report
}

// monitorOf returns a monitor that counts an installation's lasting hooks, and applies a release's own health checks.
func (s *spoke) monitorOf(installed *delivery.Installed, checks []v1alpha1.HealthCheck) *health.Monitor {
	return s.monitor.With(checks).WithOptional(installed.Hooks)
}

// absent returns those of the objects that are known not to exist.
func (s *spoke) absent(ctx context.Context, objects []kubeobj.Ref) []kubeobj.Ref {
	var gone []kubeobj.Ref
	for _, o := range objects {
		if firstReport(ctx, s.monitor, []kubeobj.Ref{o}, health.Deleted).Level == health.Met {
			gone = append(gone, o)
		}
	}
	return gone
}
