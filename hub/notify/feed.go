package notify

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// maxDeletedObjects bounds the deleted objects whose events a feed remembers.
const maxDeletedObjects = 1024

// listener hears of events. It may hear of one twice, and must not block.
type listener interface {
	// found reports events that may be old.
	found(ctx context.Context, events []event)
	// recorded reports events that have only now appeared, whatever their times.
	recorded(ctx context.Context, events []event)
	// orphaned reports events that no object records any longer. They may be old.
	orphaned(ctx context.Context, events []event)
}

// feed reads events from the hub's caches of pins and rollouts.
type feed struct {
	cache     cache.Cache
	informers []cache.Informer

	mu sync.Mutex // guards the rest
	// deletedEvents holds the events of the objects that were deleted last. A new hub
	// can finish an uninstall, and let its pin go, before anyone listens.
	deletedEvents [][]event
	listeners     map[listener]struct{}
}

// newFeed must be called before the cache starts.
func newFeed(ctx context.Context, c cache.Cache) (*feed, error) {
	f := &feed{cache: c, listeners: map[listener]struct{}{}}
	for _, kind := range []client.Object{&v1alpha1.AddOnPin{}, &v1alpha1.AddOnRollout{}} {
		informer, err := c.GetInformer(ctx, kind)
		if err == nil {
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) { f.deleted(ctx, object) }})
		}
		if err != nil {
			return nil, fmt.Errorf("watch for events: %w", err)
		}
		f.informers = append(f.informers, informer)
	}
	return f, nil
}

func (f *feed) deleted(ctx context.Context, object any) {
	if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	var sinks v1alpha1.EventSinkList
	if err := f.cache.List(ctx, &sinks, client.Limit(1)); err == nil && len(sinks.Items) == 0 {
		return
	}
	events := eventsIn(object, time.Time{})
	if len(events) == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.deletedEvents = append(f.deletedEvents[max(len(f.deletedEvents)-maxDeletedObjects+1, 0):], events)
	for l := range f.listeners {
		l.orphaned(ctx, events)
	}
}

// listen tells l of the events that are recorded as later than after, and then
// returns. It goes on to tell of new ones until stop is called, which must be
// done even after an error.
func (f *feed) listen(ctx context.Context, l listener, after time.Time) (stop func(), err error) {
	f.mu.Lock()
	f.listeners[l] = struct{}{}
	for _, events := range f.deletedEvents {
		l.orphaned(ctx, events)
	}
	f.mu.Unlock()

	var registrations []toolscache.ResourceEventHandlerRegistration
	stop = func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.listeners, l)
		for i, registration := range registrations {
			_ = f.informers[i].RemoveEventHandler(registration) // fails only for another informer's registration
		}
	}
	for _, informer := range f.informers {
		registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc: func(object any) { l.found(ctx, eventsIn(object, after)) },
			UpdateFunc: func(old, object any) {
				was, is := eventsIn(old, time.Time{}), eventsIn(object, time.Time{})
				l.recorded(ctx, missing(is, was))
				l.orphaned(ctx, missing(was, is))
			},
		})
		if err != nil {
			return stop, fmt.Errorf("watch for events: %w", err)
		}
		registrations = append(registrations, registration)
		if !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
			return stop, ctx.Err()
		}
	}
	return stop, nil
}

// scan tells l once more of the events that are recorded as later than after.
func (f *feed) scan(ctx context.Context, l listener, after time.Time) error {
	for _, list := range []client.ObjectList{&v1alpha1.AddOnPinList{}, &v1alpha1.AddOnRolloutList{}} {
		if err := f.cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("list the records of events: %w", err)
		}
		if err := meta.EachListItem(list, func(object runtime.Object) error {
			l.found(ctx, eventsIn(object, after))
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func eventsIn(object any, after time.Time) []event {
	if object, ok := object.(client.Object); ok {
		return eventsOf(object, after)
	}
	return nil
}
