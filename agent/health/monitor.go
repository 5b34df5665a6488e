package health

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// Monitor watches objects on one cluster. It is safe for concurrent use, and
// holds no objects between watches.
//
// It needs the verbs list and watch on the objects that it is given, and on
// pods, workloads, ControllerRevisions, StorageClasses and custom resources.
type Monitor struct {
	dynamic  dynamic.Interface
	metadata metadata.Interface
	// mapper asks the cluster again whenever it does not know a kind.
	mapper meta.RESTMapper
	// discovery is for when the cluster has stopped serving a kind as mapper knows it.
	discovery discovery.DiscoveryInterface
	// rules replace the usual ones for their kinds.
	rules map[schema.GroupKind]rule
	// optional are judged beside the objects of each watch, while they exist.
	optional []kubeobj.Ref
}

// WithOptional returns a Monitor on the same connection whose watches also
// judge these objects, for as long as they exist.
func (m *Monitor) WithOptional(objects []kubeobj.Ref) *Monitor {
	with := *m
	with.optional = objects
	return &with
}

// NewMonitor returns a Monitor for a cluster, without contacting it.
func NewMonitor(config *rest.Config) (*Monitor, error) {
	config = rest.CopyConfig(config)
	// A Watch starts with a burst of small reads, which the API server's own
	// flow control is better placed to pace.
	config.QPS, config.RateLimiter = -1, nil
	// A timeout would cut watches short.
	config.Timeout = 0
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("create HTTP client: %w", err)
	}

	m := &Monitor{}
	if m.dynamic, err = dynamic.NewForConfigAndClient(config, client); err != nil {
		return nil, fmt.Errorf("create dynamic client: %w", err)
	}
	if m.metadata, err = metadata.NewForConfigAndClient(config, client); err != nil {
		return nil, fmt.Errorf("create metadata client: %w", err)
	}
	// The mapper takes no context.
	bounded := *client
	bounded.Timeout = requestTimeout
	if m.mapper, err = apiutil.NewDynamicRESTMapper(config, &bounded); err != nil {
		return nil, fmt.Errorf("create REST mapper: %w", err)
	}
	if m.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, &bounded); err != nil {
		return nil, fmt.Errorf("create discovery client: %w", err)
	}
	return m, nil
}

// Watch sends a first report once every object has been read, then one whenever
// the report changes; a slow receiver gets the latest. It closes the channel
// when ctx ends.
//
// API errors and unknown kinds are retried, and meanwhile reported as Unknown,
// with the cause. Under Deleted, an object of an unknown kind counts as gone.
func (m *Monitor) Watch(ctx context.Context, objects []kubeobj.Ref, goal Goal) <-chan Report {
	reports := make(chan Report)
	go m.run(ctx, m.relevant(objects, goal), goal, reports)
	return reports
}

// relevant returns those of the objects that can stand in the way of a goal.
func (m *Monitor) relevant(objects []kubeobj.Ref, goal Goal) sets.Set[kubeobj.Ref] {
	watched := sets.New[kubeobj.Ref]()
	for _, o := range objects {
		if affectsGoal(o.GVK().GroupKind(), goal) || m.ruleFor(o, goal) != nil {
			watched.Insert(o)
		}
	}
	return watched
}

func (m *Monitor) run(ctx context.Context, objects sets.Set[kubeobj.Ref], goal Goal, reports chan<- Report) {
	g := newGatherer(m, objects)
	defer g.running.Wait()
	defer close(reports)

	var sent *Report
	for {
		report, complete := assess(ctx, g, objects, goal)
		if ctx.Err() != nil {
			// The feeds now fail only because ctx has ended, which must not be reported.
			return
		}
		// Sending to a nil channel blocks, which leaves the other two cases.
		var out chan<- Report
		if complete && !reflect.DeepEqual(&report, sent) {
			out = reports
		}
		select {
		case out <- report:
			sent = &report
		case <-g.changed:
		case <-ctx.Done():
			return
		}
	}
}
