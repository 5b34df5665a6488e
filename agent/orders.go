package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// hubTimeout bounds each write to the hub.
const hubTimeout = 10 * time.Second

// orders is the agent's view of its namespace on the hub. It is safe for
// concurrent use, and simply goes stale while the hub is away.
type orders struct {
	hub       client.WithWatch
	namespace string
	// changed is told the name of each order that changes or goes.
	changed func(addOn string)
	// relisted is called whenever it is known which orders are absent.
	relisted func()

	mu      sync.Mutex // guards the rest
	byName  map[string]*v1alpha1.AddOnOrder
	listed  bool
	changes broadcast
}

// run follows the orders until ctx ends.
func (o *orders) run(ctx context.Context) {
	in := func(options metav1.ListOptions) *client.ListOptions {
		return &client.ListOptions{Namespace: o.namespace, Raw: &options, Limit: options.Limit, Continue: options.Continue}
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			var list v1alpha1.AddOnOrderList
			return &list, o.hub.List(ctx, &list, in(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return o.hub.Watch(ctx, &v1alpha1.AddOnOrderList{}, in(options))
		},
	}
	// A cluster that is back should hear of its orders soon; the default waits up to a minute.
	backoff := &wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 10, Cap: 4 * time.Second}
	cache.NewReflectorWithOptions(source, &v1alpha1.AddOnOrder{}, o, cache.ReflectorOptions{Name: "orders", Backoff: backoff}).RunWithContext(ctx)
}

// get returns an add-on's order, which the caller must not change, or nil.
func (o *orders) get(addOn string) *v1alpha1.AddOnOrder {
	o.mu.Lock()
	defer o.mu.Unlock()
	return unlessCheck(o.byName[addOn])
}

// getCheck is get for an order that asks for the checks alone. No worker ever sees one.
func (o *orders) getCheck(name string) *v1alpha1.AddOnOrder {
	o.mu.Lock()
	defer o.mu.Unlock()
	if order := o.byName[name]; order != nil && order.Spec.Action == v1alpha1.ActionCheck {
		return order
	}
	return nil
}

func unlessCheck(order *v1alpha1.AddOnOrder) *v1alpha1.AddOnOrder {
	if order == nil || order.Spec.Action == v1alpha1.ActionCheck {
		return nil
	}
	return order
}

// follow is get, with a channel that is closed when any order next changes.
func (o *orders) follow(addOn string) (*v1alpha1.AddOnOrder, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return unlessCheck(o.byName[addOn]), o.changes.subscribe()
}

func (o *orders) notify(addOn string) {
	o.mu.Lock()
	o.changes.notify()
	o.mu.Unlock()
	o.changed(addOn)
}

// synced reports whether an absent order is known to be absent.
func (o *orders) synced() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.listed
}

// writeStatus fails with a conflict if the order has changed since it was read.
func (o *orders) writeStatus(ctx context.Context, order *v1alpha1.AddOnOrder, status v1alpha1.AddOnOrderStatus) error {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	updated := order.DeepCopy()
	updated.Status = status
	// It comes from a Go type, so the API server need not look for misspelt fields.
	if err := o.hub.Status().Update(ctx, updated, client.FieldValidation(metav1.FieldValidationIgnore)); err != nil {
		return fmt.Errorf("report to the hub: %w", err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byName[order.Name] != nil {
		o.keepNewer(updated)
	}
	return nil
}

// keepNewer lets the agent see its own writes before the watch brings them.
func (o *orders) keepNewer(order *v1alpha1.AddOnOrder) {
	if known := o.byName[order.Name]; known != nil {
		if c, err := resourceversion.CompareResourceVersion(order.ResourceVersion, known.ResourceVersion); err == nil && c < 0 {
			return
		}
	}
	order.ManagedFields = nil
	o.byName[order.Name] = order
}

// Add implements cache.ReflectorStore, as do the methods below.
func (o *orders) Add(object any) error { return o.Update(object) }

func (o *orders) Update(object any) error {
	return o.apply(object, o.keepNewer)
}

func (o *orders) Delete(object any) error {
	return o.apply(object, func(order *v1alpha1.AddOnOrder) { delete(o.byName, order.Name) })
}

// Replace takes a list as the truth even if it is older than what was known,
// as it is after the hub has been restored.
func (o *orders) Replace(objects []any, _ string) error {
	current := map[string]*v1alpha1.AddOnOrder{}
	for _, object := range objects {
		if order, ok := object.(*v1alpha1.AddOnOrder); ok {
			order.ManagedFields = nil
			current[order.Name] = order
		}
	}
	o.mu.Lock()
	touched := slices.Concat(slices.Collect(maps.Keys(o.byName)), slices.Collect(maps.Keys(current)))
	o.byName, o.listed = current, true
	o.mu.Unlock()
	for _, addOn := range touched {
		o.notify(addOn)
	}
	o.relisted()
	return nil
}

func (*orders) Resync() error { return nil }

func (o *orders) apply(object any, change func(*v1alpha1.AddOnOrder)) error {
	order, ok := object.(*v1alpha1.AddOnOrder)
	if !ok {
		return fmt.Errorf("the hub sent a %T for an order", object)
	}
	o.mu.Lock()
	change(order)
	o.mu.Unlock()
	o.notify(order.Name)
	return nil
}
