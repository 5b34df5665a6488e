// Package requeue decides when the hub's controllers look again: quietly after
// a lost race, once for a burst of changes to one add-on, and when another
// controller has news. Nothing here blocks, or drops work for a running controller.
package requeue

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
)

// raceDelay is a backstop: the write that won the race normally brings the
// object back sooner.
const raceDelay = time.Second

// OnRace makes a reconciler quietly look again when another writer was faster.
func OnRace(r reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		result, err := r.Reconcile(ctx, req)
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
			apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return reconcile.Result{RequeueAfter: raceDelay}, nil
		}
		return result, err
	})
}

// At looks again at a time, at once if that has passed, and never if it is zero.
func At(t time.Time) reconcile.Result {
	if t.IsZero() {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(time.Until(t), time.Millisecond)}
}

// Edited passes all but a change of status, which is a controller's own doing.
var Edited = predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{})

// Pace is how long changes gather before work that spans the fleet is done again:
// longer in a larger fleet, so that this work keeps a small share of the hub's time.
// The zero value is ready, and safe for concurrent use.
type Pace struct {
	pins atomic.Int64
}

// Worked takes note of how many pins the work has just covered.
func (p *Pace) Worked(pins int) { p.pins.Store(int64(pins)) }

// Delay is 200 ms for up to 500 pins, and 4 s for 10,000.
func (p *Pace) Delay() time.Duration {
	return max(200*time.Millisecond, time.Duration(p.pins.Load())*400*time.Microsecond)
}

// AddOnAfter queues the add-on that a changed object is about, after a delay
// in which further changes join it.
func AddOnAfter(delay time.Duration) handler.EventHandler {
	return AddOnAt(func() time.Duration { return delay })
}

// AddOnAt is AddOnAfter with a delay that varies.
func AddOnAt(delay func() time.Duration) handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	add := func(q queue, o client.Object) {
		q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Name: v1alpha1.BaseAddOn(index.AddOnOf(o))}}, delay())
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { add(q, e.Object) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { add(q, e.ObjectNew) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { add(q, e.Object) },
	}
}
