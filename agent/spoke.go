package agent

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/configs"
	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/lock"
	"github.com/pinion-fleet/pinion/agent/nodes"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/agent/redact"
	"github.com/pinion-fleet/pinion/agent/storage"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// lookTimeout bounds a single look at the cluster.
const lookTimeout = 30 * time.Second

const unanswered = "the cluster's API server does not answer"

// spoke is the agent's own cluster.
type spoke struct {
	client client.Client
	// namespace holds the records, and the Secrets that orders name.
	namespace string
	records   record.Store
	monitor   *health.Monitor
	nodes     *nodes.Cluster
	helm      delivery.Charts
	// lock is nil where the agent takes none.
	lock *lock.Lock

	// The rest is about one add-on: see about.
	configs delivery.Delivery
	// standing returns its order, or nil.
	standing func() *v1alpha1.AddOnOrder
	hidden   *redact.Set
}

// about returns the spoke for work on one add-on.
func (s *spoke) about(addOn string, orders *orders) *spoke {
	own := *s
	own.configs = configs.Delivery{Order: func() (*v1alpha1.AddOnOrder, <-chan struct{}) { return orders.follow(addOn) }}
	own.standing = func() *v1alpha1.AddOnOrder { return orders.get(addOn) }
	own.hidden = &redact.Set{}
	own.hidden.AllowNames(addOn)
	return &own
}

// logging returns a context whose log leaves out the add-on's secrets.
func (s *spoke) logging(ctx context.Context) context.Context {
	return log.IntoContext(ctx, s.hidden.Logger(log.FromContext(ctx)))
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

// installedAt looks at a record's site. It returns nil if nothing is installed, or there is no place to look.
func (s *spoke) installedAt(ctx context.Context, r record.Record) (*delivery.Installed, error) {
	if r.Site == (v1alpha1.Site{}) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	installed, err := s.via(r.Site).Inspect(ctx, r.Site.Location)
	if installed != nil {
		s.learnInstalled(r, installed)
	}
	return installed, err
}

// holders returns the objects that OCM must not delete because data depends on them.
// The hub has to know of them beforehand. A Helm step works that out as it deletes.
func (s *spoke) holders(ctx context.Context, r record.Record, installed *delivery.Installed) ([]kubeobj.Ref, error) {
	if installed == nil || r.Site.Delivery != v1alpha1.DeliveryConfigs {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return storage.Holders(ctx, s.client, installed.Objects)
}

// disown keeps OCM from deleting an installation's data, or these holders of it.
func (s *spoke) disown(ctx context.Context, r record.Record, installed *delivery.Installed, holders []kubeobj.Ref) error {
	if installed == nil || r.Site.Delivery != v1alpha1.DeliveryConfigs {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return storage.Disown(ctx, s.client, installed.Objects, holders)
}

// look returns the verdict on the objects as they are now.
func (s *spoke) look(ctx context.Context, objects []kubeobj.Ref, goal health.Goal) health.Report {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	report, ok := <-s.monitor.Watch(ctx, objects, goal)
	if !ok {
		return health.Report{Level: health.Progressing, Unknown: true, Message: unanswered}
	}
	return report
}

// lookAt returns the health of an installation as it is now.
func (s *spoke) lookAt(ctx context.Context, installed *delivery.Installed) health.Report {
	with := *s
	with.monitor = s.monitor.WithOptional(installed.Hooks)
	return with.look(ctx, installed.Objects, health.Healthy)
}

// absent returns those of the objects that are known not to exist.
func (s *spoke) absent(ctx context.Context, objects []kubeobj.Ref) []kubeobj.Ref {
	var gone []kubeobj.Ref
	for _, o := range objects {
		if s.look(ctx, []kubeobj.Ref{o}, health.Deleted).Level == health.Met {
			gone = append(gone, o)
		}
	}
	return gone
}
