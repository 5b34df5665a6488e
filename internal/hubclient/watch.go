package hubclient

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// EventKind says what a watch has seen.
type EventKind int

const (
	// Changed is an object that exists: first as it was at the start, and then after each change.
	Changed EventKind = iota
	// Deleted comes with the object as it was last seen.
	Deleted
	// Listed comes once for each scope, after a Changed for each object that existed at the start.
	Listed
	// Lost means that the hub does not answer. The watch tries again.
	Lost
	// Regained means that the hub answers again.
	Regained
	// Refused means that trying again will not help.
	Refused
)

// Event is what a watch has seen of objects of type T.
type Event[T client.Object] struct {
	Kind EventKind
	// Cluster is that of the watched scope, if it has one.
	Cluster string
	// Object is set for Changed and Deleted.
	Object T
	// Err is set for Lost and Refused.
	Err error
}

// PinEvent is an event of [Client.WatchPins].
type PinEvent = Event[*v1alpha1.AddOnPin]

// WatchPins reports on some scopes until stop is called. Each has a watch
// of its own, since a tenant may read only its own clusters' namespaces.
func (c *Client) WatchPins(ctx context.Context, scopes ...Scope) (events <-chan PinEvent, stop func()) {
	var keys []client.ObjectKey
	for _, scope := range scopes {
		keys = append(keys, scope.key())
	}
	return startWatches(ctx, c, &v1alpha1.AddOnPin{}, &v1alpha1.AddOnPinList{}, keys...)
}

// WatchRollout reports on one rollout until stop is called.
func (c *Client) WatchRollout(ctx context.Context, name string) (events <-chan Event[*v1alpha1.AddOnRollout], stop func()) {
	return startWatches(ctx, c, &v1alpha1.AddOnRollout{}, &v1alpha1.AddOnRolloutList{}, client.ObjectKey{Name: name})
}

func startWatches[T client.Object](ctx context.Context, c client.WithWatch, empty T, emptyList client.ObjectList, keys ...client.ObjectKey) (<-chan Event[T], func()) {
	ctx, cancel := context.WithCancel(ctx)
	events := make(chan Event[T])
	for _, key := range keys {
		w := &watcher[T]{client: c, emptyList: emptyList, key: key, events: events}
		informer := w.newInformer(ctx, empty)
		go informer.RunWithContext(ctx)
		go func() {
			select {
			case <-informer.HasSyncedChecker().Done():
				w.send(ctx, Event[T]{Kind: Listed})
			case <-ctx.Done():
			}
		}()
	}
	// Nobody waits for the informers, which may be in a back-off that no context ends.
	return events, cancel
}

// watcher feeds an informer, which does all the reconnecting and listing again. An informer
// does not say when it has lost the hub or has it back, so the watcher looks at each request.
type watcher[T client.Object] struct {
	client    client.WithWatch
	emptyList client.ObjectList
	key       client.ObjectKey
	events    chan<- Event[T]
	lost      atomic.Bool
}

func (w *watcher[T]) newInformer(ctx context.Context, empty T) cache.Controller {
	send := func(kind EventKind, object any) {
		if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = missed.Obj
		}
		if object, ok := object.(T); ok {
			w.send(ctx, Event[T]{Kind: kind, Object: object})
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		Logger:        new(klog.FromContext(ctx)),
		ListerWatcher: &cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch},
		ObjectType:    empty,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { send(Changed, object) },
			UpdateFunc: func(_, object any) { send(Changed, object) },
			DeleteFunc: func(object any) { send(Deleted, object) },
		},
	})
	return informer
}

// list asks for the latest state. The informer's own options would allow
// a cache so old that it lacks the object that the command has just created.
func (w *watcher[T]) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	return w.read(ctx)
}

func (w *watcher[T]) read(ctx context.Context, options ...client.ListOption) (client.ObjectList, error) {
	list, options := w.emptyList.DeepCopyObject().(client.ObjectList), append(options, selecting(w.key))
	err := w.client.List(ctx, list, options...)
	if apierrors.IsUnauthorized(err) {
		// A credential plugin gets a new token only once the old one has been refused.
		err = w.client.List(ctx, list, options...)
	}
	w.reportConnection(ctx, err)
	return list, err
}

func (w *watcher[T]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	// A watch that meets a timeout or a closed connection gives no error, only an empty stream.
	if _, err := w.read(ctx, client.Limit(1)); err != nil {
		return nil, err
	}
	stream, err := w.client.Watch(ctx, w.emptyList, selecting(w.key), &client.ListOptions{Raw: &options})
	// A server that cannot stream the first list refuses, and the informer then asks for a plain one.
	if options.SendInitialEvents == nil || !apierrors.IsInvalid(err) {
		w.reportConnection(ctx, err)
	}
	return stream, err
}

// reportConnection sends an event if a request shows that the hub is lost, is back, or refuses the user.
func (w *watcher[T]) reportConnection(ctx context.Context, err error) {
	if ctx.Err() != nil || apierrors.IsResourceExpired(err) {
		return
	}
	switch wasLost := w.lost.Swap(err != nil); {
	case err == nil && wasLost:
		w.send(ctx, Event[T]{Kind: Regained})
	// A refusal that follows an outage does not count: an API server that is starting refuses everyone for a moment.
	case err == nil, wasLost:
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		w.send(ctx, Event[T]{Kind: Refused, Err: err})
	default:
		w.send(ctx, Event[T]{Kind: Lost, Err: err})
	}
}

func (w *watcher[T]) send(ctx context.Context, event Event[T]) {
	event.Cluster = w.key.Namespace
	select {
	case w.events <- event:
	case <-ctx.Done():
	}
}
