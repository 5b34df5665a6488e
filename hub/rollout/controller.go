package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/presence"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/instant"
)

const (
	// recheck is how soon a running rollout notices what is not watched: labels, Placements, schedules, silence.
	recheck = 5 * time.Second
	// writers is how many clusters are written to at once.
	writers = 16
)

// reconciler has one worker, so no two rollouts claim a pin at the same time.
type reconciler struct {
	client    client.Client
	live      client.Reader
	agents    *presence.Tracker
	schedules *index.Schedules
	gitSync   GitSync
	rollouts  index.Fresh[v1alpha1.AddOnRollout, *v1alpha1.AddOnRollout]

	// written holds the pins that may be newer than the cache's, with the resource
	// version to wait for. That is empty after a write whose outcome is unknown.
	written map[client.ObjectKey]string
	// asked holds when the latest check orders were created.
	asked map[client.ObjectKey]time.Time
	// verdicts holds each running rollout's final verdicts. They can be worked out again.
	verdicts map[string]verdicts

	pace    requeue.Pace
	running sync.Map // the names of the rollouts that have not finished
}

// GitSync runs the requests of rollouts through Git, so that a slow server holds up no decision.
type GitSync interface {
	// Report returns what a rollout's requests have found so far.
	Report(rollout *v1alpha1.AddOnRollout) gitops.Report
	// Submit starts a request if one is due, and returns when to ask again.
	Submit(ctx context.Context, rollout *v1alpha1.AddOnRollout, request gitops.Request) time.Time
	// Forget ends the requests of the rollout of a name.
	Forget(name string)
	// Finished delivers a rollout whenever one of its requests ends.
	Finished() <-chan event.GenericEvent
}

type verdicts struct {
	uid       types.UID
	byCluster map[string]verdict
}

// Setup adds the rollout controller to the manager.
func Setup(mgr manager.Manager, agents *presence.Tracker, schedules *index.Schedules, gitSync GitSync) error {
	r := &reconciler{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), agents: agents, schedules: schedules, gitSync: gitSync,
		written: map[client.ObjectKey]string{}, asked: map[client.ObjectKey]time.Time{}, verdicts: map[string]verdicts{},
	}
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	wake := func(q queue) {
		for name := range r.running.Range {
			q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Name: name.(string)}}, r.pace.Delay())
		}
	}
	reports := handler.Funcs{
		UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q queue) { wake(q) },
		DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { wake(q) },
	}
	return builder.ControllerManagedBy(mgr).
		Named("rollout").
		For(&v1alpha1.AddOnRollout{}, builder.WithPredicates(requeue.Edited)).
		Watches(&v1alpha1.AddOnPin{}, reports).
		Watches(&v1alpha1.AddOnOrder{}, reports).
		WatchesRawSource(source.Channel(gitSync.Finished(), &handler.EnqueueRequestForObject{})).
		Complete(requeue.OnRace(r))
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	rollout, err := r.rollouts.Find(ctx, r.client, r.live, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if rollout == nil || rollout.DeletionTimestamp != nil || rollout.Status.State == v1alpha1.RolloutFinished {
		r.running.Delete(req.Name)
		delete(r.verdicts, req.Name)
		r.gitSync.Forget(req.Name)
		return reconcile.Result{}, r.rest(ctx, rollout)
	}
	r.running.Store(req.Name, nil)
	if r.verdicts[req.Name].uid != rollout.UID {
		r.verdicts[req.Name] = verdicts{uid: rollout.UID, byCluster: map[string]verdict{}}
	}

	now := time.Now()
	s, err := r.gather(ctx, rollout)
	if err != nil {
		return reconcile.Result{}, err
	}
	outlook := &cachedOutlook{ctx: ctx, cache: r.client, timetable: timetable{rollout: rollout}, final: r.verdicts[req.Name].byCluster, pending: map[string]verdict{}}
	if outlook.schedules, err = r.schedules.All(ctx, now); err != nil {
		return reconcile.Result{}, err
	}
	s.outlook = outlook
	p := decide(s, now)
	r.pace.Worked(len(s.clusters) * len(rollout.Spec.Targets))
	if outlook.err != nil {
		return reconcile.Result{}, outlook.err
	}
	if err := r.writeStatus(ctx, rollout, p.status); err != nil {
		return reconcile.Result{}, err
	}
	if p.status.State == v1alpha1.RolloutFinished {
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil // to clear up
	}
	if rollout.Spec.Git != nil && p.status.TriggeredAt != nil {
		p.wake = instant.Sooner(p.wake, r.gitSync.Submit(ctx, rollout, p.request))
	}
	if err := errors.Join(r.ask(ctx, outlook.missing), r.edit(ctx, s, p.edits)); err != nil {
		return reconcile.Result{}, err
	}
	return requeue.At(instant.Sooner(p.wake, now.Add(recheck))), nil
}

// rest looks after a finished rollout: its check orders go, unless they are a dry run's result.
func (r *reconciler) rest(ctx context.Context, rollout *v1alpha1.AddOnRollout) error {
	if rollout == nil || rollout.DeletionTimestamp != nil {
		return nil
	}
	if err := r.writeStatus(ctx, rollout, decide(snapshot{rollout: rollout}, time.Now()).status); err != nil || rollout.Spec.DryRun {
		return err
	}
	var checks v1alpha1.AddOnOrderList
	if err := r.client.List(ctx, &checks, client.MatchingLabels{rolloutLabel: string(rollout.UID)}); err != nil {
		return fmt.Errorf("list the rollout's check orders: %w", err)
	}
	return each(checks.Items, func(order v1alpha1.AddOnOrder) error { return client.IgnoreNotFound(r.client.Delete(ctx, &order)) })
}

func (r *reconciler) writeStatus(ctx context.Context, rollout *v1alpha1.AddOnRollout, status v1alpha1.AddOnRolloutStatus) error {
	if equality.Semantic.DeepEqual(rollout.Status, status) {
		return nil
	}
	rollout.Status = status
	if err := r.client.Status().Update(ctx, rollout); err != nil {
		return fmt.Errorf("write the rollout's status: %w", err)
	}
	r.rollouts.Wrote(rollout)
	return nil
}

// ask creates the check orders that it has not created a moment ago, and that the cache has yet to show.
func (r *reconciler) ask(ctx context.Context, orders []*v1alpha1.AddOnOrder) error {
	maps.DeleteFunc(r.asked, func(_ client.ObjectKey, at time.Time) bool { return time.Since(at) > recheck })
	orders = slices.DeleteFunc(orders, func(order *v1alpha1.AddOnOrder) bool { return !r.asked[client.ObjectKeyFromObject(order)].IsZero() })
	err := each(orders, func(order *v1alpha1.AddOnOrder) error { return client.IgnoreAlreadyExists(r.client.Create(ctx, order)) })
	for _, order := range orders {
		if order.UID != "" {
			r.asked[client.ObjectKeyFromObject(order)] = time.Now()
		}
	}
	return err
}
