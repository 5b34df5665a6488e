package cli

import (
	"context"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

type eventKind int

const (
	pinChanged eventKind = iota
	// pinDeleted comes with the pin as it was last seen.
	pinDeleted
	// scopeListed comes once, after a pinChanged for each pin that existed at the start.
	scopeListed
	// hubLost means that the watch is broken and is trying again.
	hubLost
	hubRegained
	// watchRefused means that trying again will not help.
	watchRefused
)

// event is news of one scope.
type event struct {
	kind  eventKind
	scope scope
	pin   *v1alpha1.AddOnPin
	err   error
}

// watchPins reports on the scopes until stop is called, reconnecting and
// listing again as often as it must. Each scope has a watch of its own, since a
// tenant may read its own clusters' namespaces alone.
func (h *hub) watchPins(ctx context.Context, scopes ...scope) (events <-chan event, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	out := make(chan event)
	var running sync.WaitGroup
	for _, s := range scopes {
		w := &watcher{hub: h, scope: s, events: out}
		running.Go(func() { w.run(ctx) })
	}
	return out, func() {
		cancel()
		running.Wait()
	}
}

type watcher struct {
	hub    *hub
	scope  scope
	events chan<- event
	lost   atomic.Bool
}

func (w *watcher) run(ctx context.Context) {
	send := func(kind eventKind, object any) {
		if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = missed.Obj
		}
		if pin, ok := object.(*v1alpha1.AddOnPin); ok {
			w.send(ctx, event{kind: kind, pin: pin})
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		Logger:        new(klog.FromContext(ctx)),
		ListerWatcher: &cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch},
		ObjectType:    &v1alpha1.AddOnPin{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { send(pinChanged, object) },
			UpdateFunc: func(_, object any) { send(pinChanged, object) },
			DeleteFunc: func(object any) { send(pinDeleted, object) },
		},
	})
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	select {
	case <-informer.HasSyncedChecker().Done():
		w.send(ctx, event{kind: scopeListed})
	case <-ctx.Done():
	}
	running.Wait()
}

func (w *watcher) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	options.FieldSelector = w.scope.selector()
	// "0" allows a cache so old that it lacks a pin that was just created.
	if options.ResourceVersion == "0" {
		options.ResourceVersion = ""
	}
	pins, err := w.hub.pins(w.scope.cluster).List(ctx, options)
	w.note(ctx, err)
	return pins, err
}

func (w *watcher) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.FieldSelector = w.scope.selector()
	stream, err := w.hub.pinsOver(w.hub.watches, w.scope.cluster).Watch(ctx, options)
	// A server that cannot stream the first list refuses, and is then asked for a plain one.
	if options.SendInitialEvents == nil || !apierrors.IsInvalid(err) {
		w.note(ctx, err)
	}
	return stream, err
}

// note turns the outcome of a request into news of the connection.
func (w *watcher) note(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil, apierrors.IsResourceExpired(err):
	case err == nil:
		if w.lost.Swap(false) {
			w.send(ctx, event{kind: hubRegained})
		}
	// An API server that is starting refuses everyone for a moment.
	case apierrors.IsForbidden(err) && !w.lost.Load():
		w.send(ctx, event{kind: watchRefused, err: w.hub.explain(err)})
	case !w.lost.Swap(true):
		w.send(ctx, event{kind: hubLost, err: w.hub.explain(err)})
	}
}

func (w *watcher) send(ctx context.Context, e event) {
	e.scope = w.scope
	select {
	case w.events <- e:
	case <-ctx.Done():
	}
}
