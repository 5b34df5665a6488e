package requeue

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Trigger lets one controller make another look again at a cluster-scoped object.
// The zero value is ready, and safe for concurrent use.
type Trigger struct {
	mu    sync.Mutex // guards queue
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// Source is for the one controller that the trigger wakes.
func (b *Trigger) Source() source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.queue = queue
		return nil
	})
}

// Fire queues an object, and never blocks. A controller that has not started
// misses it, and will look at every object anyway.
func (b *Trigger) Fire(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queue != nil {
		b.queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}})
	}
}
