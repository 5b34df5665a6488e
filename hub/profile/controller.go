package profile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/presence"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/hub/revision"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/profile"
)

const (
	// recheck is how soon a change is noticed that is not watched, such as a Placement's.
	recheck = 15 * time.Second
	// collectEvery is how often unused revisions and copies of Secrets are looked for.
	collectEvery = 10 * time.Minute
	// progressPaces is how many of the controller's delays pass between two statuses that only count a rollout's progress.
	progressPaces = 15
	// writers is how many clusters get their pins at once.
	writers = 16
)

// everything is the one request. Profiles are decided together, since which of them has a pin depends on all.
var everything = reconcile.Request{NamespacedName: client.ObjectKey{Name: "profiles"}}

type reconciler struct {
	client    client.Client
	live      client.Reader
	agents    *presence.Tracker
	schedules *index.Schedules
	revisions *revision.Store

	profiles index.Fresh[v1alpha1.AddOnProfile, *v1alpha1.AddOnProfile]
	rollouts index.Fresh[v1alpha1.AddOnRollout, *v1alpha1.AddOnRollout]
	pins     index.Fresh[v1alpha1.AddOnPin, *v1alpha1.AddOnPin]

	pace requeue.Pace
	// inUse is false while the hub has no profile, so that the fleet's changes cost nothing here.
	inUse       atomic.Bool
	collectedAt time.Time
	// writtenAt has the time of each profile's last status, by name.
	writtenAt map[string]time.Time
}

// Setup adds the profile controller to the manager.
func Setup(mgr manager.Manager, agents *presence.Tracker, schedules *index.Schedules, revisions *revision.Store) error {
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), agents: agents, schedules: schedules, revisions: revisions, writtenAt: map[string]time.Time{}}
	atOnce := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{everything} })

	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	wake := func(q queue) {
		if r.inUse.Load() {
			q.AddAfter(everything, r.pace.Delay())
		}
	}
	paced := handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { wake(q) },
		UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q queue) { wake(q) },
		DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { wake(q) },
	}
	return builder.ControllerManagedBy(mgr).
		Named("profile").
		Watches(&v1alpha1.AddOnProfile{}, atOnce, builder.WithPredicates(requeue.Edited)).
		Watches(&corev1.Secret{}, atOnce).
		Watches(&v1alpha1.AddOnRollout{}, paced).
		Watches(&v1alpha1.AddOnPin{}, paced).
		Watches(&v1alpha1.MaintenanceSchedule{}, paced).
		Watches(&clusterv1.ManagedCluster{}, paced).
		Complete(requeue.OnRace(r))
}

func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	// Events count from before the snapshots are read.
	r.inUse.Store(true)
	now := time.Now()
	snapshots, err := r.gather(ctx, now)
	if err != nil {
		return reconcile.Result{}, err
	}
	r.inUse.Store(len(snapshots) > 0)

	wake := now.Add(collectEvery)
	errs := []error{r.abortOrphans(ctx, snapshots)}
	for _, s := range snapshots {
		d := decide(s, now)
		errs = append(errs, r.apply(ctx, s, d))
		wake = calendar.Sooner(calendar.Sooner(wake, d.wake), now.Add(recheck))
	}
	if now.Sub(r.collectedAt) >= collectEvery {
		r.collectedAt = now
		errs = append(errs, r.revisions.Collect(ctx, now))
	}
	// One profile's trouble must not make the controller back off from the others.
	for _, err := range errs {
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			log.FromContext(ctx).Error(err, "A profile could not be brought up to date")
		}
		if err != nil {
			wake = calendar.Sooner(wake, time.Now().Add(max(time.Second, r.pace.Delay())))
		}
	}
	return requeue.At(wake), nil
}

// apply carries out a decision. The status comes last, and records what was done.
func (r *reconciler) apply(ctx context.Context, s snapshot, d decision) error {
	p := s.profile.DeepCopy()
	var errRollout error
	for _, earlier := range d.abort {
		errRollout = errors.Join(errRollout, r.abort(ctx, earlier))
	}
	if d.start != nil && errRollout == nil {
		r.rollouts.Writing(client.ObjectKeyFromObject(d.start))
		errRollout = client.IgnoreAlreadyExists(r.client.Create(ctx, d.start))
	}
	if errRollout != nil {
		d.status.StartedRollout = p.Status.StartedRollout
		conditions.For(&d.status.Observed, p.Generation, time.Now()).Summarize(conditions.Reconciling, v1alpha1.ReasonRollingOut, "its rollout has yet to start: "+errRollout.Error())
	}

	created, errPins := r.createPins(ctx, d.pins)
	if len(created) > 0 {
		d.status.SeenPins = profile.WithCreated(d.status.SeenPins, s.profile.Revision, s.clusters, created)
	}
	var errStatus error
	// The rollout's own status has its progress at a finer pace.
	tooSoon := onlyProgress(p.Status, d.status) && time.Since(r.writtenAt[p.Name]) < progressPaces*r.pace.Delay()
	if !tooSoon && !equality.Semantic.DeepEqual(p.Status, d.status) {
		p.Status, r.writtenAt[p.Name] = d.status, time.Now()
		if errStatus = r.client.Status().Update(ctx, p); errStatus == nil {
			r.profiles.Wrote(p)
		}
	}
	if err := errors.Join(errRollout, errPins, errStatus); err != nil {
		return fmt.Errorf("the profile %s: %w", p.Name, err)
	}
	return nil
}

// createPins creates each cluster's pins in order, and returns those that it has created.
func (r *reconciler) createPins(ctx context.Context, pins []*v1alpha1.AddOnPin) ([]*v1alpha1.AddOnPin, error) {
	byCluster := map[string][]*v1alpha1.AddOnPin{}
	for _, pin := range pins {
		byCluster[pin.Namespace] = append(byCluster[pin.Namespace], pin)
	}
	var group errgroup.Group
	group.SetLimit(writers)
	for _, pins := range byCluster {
		group.Go(func() error {
			for _, pin := range pins {
				r.pins.Writing(client.ObjectKeyFromObject(pin))
				if err := r.client.Create(ctx, pin); err != nil {
					return fmt.Errorf("create the pin %s/%s: %w", pin.Namespace, pin.Name, err)
				}
				r.pins.Wrote(pin)
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(slices.Clone(pins), func(pin *v1alpha1.AddOnPin) bool { return pin.UID == "" }), err
}

func (r *reconciler) abort(ctx context.Context, rollout *v1alpha1.AddOnRollout) error {
	err := r.client.Patch(ctx, rollout.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"aborted":true}}`)))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("abort the rollout %s: %w", rollout.Name, err)
	}
	return nil
}

// abortOrphans ends the rollouts that a profile started before it was deleted.
func (r *reconciler) abortOrphans(ctx context.Context, snapshots []snapshot) error {
	var rollouts v1alpha1.AddOnRolloutList
	if err := r.client.List(ctx, &rollouts, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list rollouts: %w", err)
	}
	var errs []error
	for i := range rollouts.Items {
		rollout := &rollouts.Items[i]
		// The profile's UID is noted only once the rollout has been looked at, and the name must do until then.
		isOwner := func(s snapshot) bool {
			return s.profile.Name == rollout.Spec.Profile && (rollout.Status.Profile == nil || rollout.Status.Profile.UID == s.profile.UID)
		}
		if isOwnAndRunning(rollout) && !slices.ContainsFunc(snapshots, isOwner) {
			errs = append(errs, r.abort(ctx, rollout))
		}
	}
	return errors.Join(errs...)
}
