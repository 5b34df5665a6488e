// Package klusterlet plays OCM's part for one spoke. It applies the spoke's
// ManifestWorks and reports on them, gets Pinion's agent its hub credentials,
// and prepares that agent's ManagedClusterAddOn as OCM's add-on manager would.
// If the spoke is given a Klusterlet object, it also plays OCM's operator (operator.go).
//
// It has admin rights on both clusters, sets no finalizers, and writes nothing
// while nothing changes.
package klusterlet

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	operatorv1 "open-cluster-management.io/api/operator/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Driver is a way in which a klusterlet gets credentials for an add-on.
type Driver string

// OCM's drivers.
const (
	CSR   Driver = "csr"
	Token Driver = "token"
)

// Options describes one spoke.
type Options struct {
	// Cluster is the ManagedCluster's name.
	Cluster string
	// Hub is a klusterlet's identity on the hub, and Spoke an admin's on the spoke.
	Hub, Spoke *rest.Config
	// AgentServer is the URL at which the agent reaches the hub.
	AgentServer string
	Driver      Driver
}

// resync is the longest that a change to something unwatched goes unnoticed.
const resync = 10 * time.Second

// Start runs the klusterlet until ctx ends. It logs to the logger in ctx.
func Start(ctx context.Context, o Options) error {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), addonv1beta1.Install(scheme), workv1.Install(scheme), clusterv1.Install(scheme), operatorv1.Install(scheme)); err != nil {
		return err
	}
	hub, hubErr := client.New(o.Hub, client.Options{Scheme: scheme})
	spoke, spokeErr := client.New(o.Spoke, client.Options{Scheme: scheme})
	if err := errors.Join(hubErr, spokeErr); err != nil {
		return err
	}
	p := &operator{cluster: o.Cluster, hub: hub, spoke: spoke, loop: NewLoop()}
	return errors.Join(p.start(ctx, o), startWorks(ctx, o, hub, spoke, &p.noWorkAgent), startAddOn(ctx, o, hub, spoke))
}

// Loop calls a function for each key that is added, one at a time, and again
// soon if that fails.
type Loop struct {
	workqueue.TypedRateLimitingInterface[string]
}

// NewLoop returns a loop that does not run yet.
func NewLoop() Loop {
	return Loop{workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](20*time.Millisecond, time.Second))}
}

// On adds the keys that each change to one of an informer's objects calls for.
func (l Loop) On(informer cache.SharedInformer, keys func(cache.ObjectName) []string) error {
	changed := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			for _, key := range keys(name) {
				l.Add(key)
			}
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, o any) { changed(o) }, DeleteFunc: changed})
	return err
}

// Run works until ctx ends.
func (l Loop) Run(ctx context.Context, sync func(ctx context.Context, key string) error) {
	context.AfterFunc(ctx, l.ShutDown)
	for {
		key, stopped := l.Get()
		if stopped {
			return
		}
		if err := sync(ctx, key); err != nil && ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).Info("Trying again", "key", key, "cause", err.Error())
			l.AddRateLimited(key)
		} else {
			l.Forget(key)
		}
		l.Done(key)
	}
}

// Always returns keys for Loop.On that are the same for every object.
func Always(keys ...string) func(cache.ObjectName) []string {
	return func(cache.ObjectName) []string { return keys }
}
