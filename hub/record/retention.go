package record

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
)

// sweepEvery is how often retention is applied.
const sweepEvery = 15 * time.Minute

// sweep is one of the jobs that span the fleet.
type sweep string

const (
	sweepRollouts  sweep = "rollouts"
	sweepRecords   sweep = "records"
	sweepSchedules sweep = "schedules"
)

type sweeper struct {
	Store
	retention time.Duration
}

// Setup adds the controllers that follow schedules and apply retention to the manager. A retention of zero means for ever.
func Setup(mgr manager.Manager, store Store, retention time.Duration) error {
	type queue = workqueue.TypedRateLimitingInterface[sweep]
	return errors.Join(
		builder.ControllerManagedBy(mgr).
			Named("schedule-record").
			For(&v1alpha1.MaintenanceSchedule{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Complete(reconcile.Func(store.followSchedule)),
		builder.TypedControllerManagedBy[sweep](mgr).
			Named("retention").
			Watches(&v1alpha1.MaintenanceSchedule{}, handler.TypedFuncs[client.Object, sweep]{
				DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { q.AddAfter(sweepSchedules, time.Second) },
			}).
			Watches(&v1alpha1.AddOnRollout{}, handler.TypedFuncs[client.Object, sweep]{
				UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
					if isDue(e.ObjectNew.(*v1alpha1.AddOnRollout), retention, time.Now()) {
						q.Add(sweepRollouts)
					}
				},
			}).
			WatchesRawSource(source.TypedFunc[sweep](func(_ context.Context, q queue) error {
				for _, job := range []sweep{sweepSchedules, sweepRollouts, sweepRecords} {
					q.Add(job)
				}
				return nil
			})).
			Complete(sweeper{Store: store, retention: retention}),
	)
}

func (s sweeper) Reconcile(ctx context.Context, job sweep) (reconcile.Result, error) {
	var err error
	switch job {
	case sweepSchedules:
		err = s.closeSchedules(ctx)
	case sweepRollouts:
		err = s.deleteRollouts(ctx, time.Now())
	case sweepRecords:
		err = s.deleteRecords(ctx, time.Now())
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: sweepEvery}, nil
}

func (s sweeper) deleteRollouts(ctx context.Context, now time.Time) error {
	var rollouts v1alpha1.AddOnRolloutList
	if err := s.Client.List(ctx, &rollouts, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list the rollouts: %w", err)
	}
	due := slices.DeleteFunc(slices.Clone(rollouts.Items), func(r v1alpha1.AddOnRollout) bool { return !isDue(&r, s.retention, now) })
	if len(due) == 0 {
		return nil
	}
	var (
		pins     v1alpha1.AddOnPinList
		catalogs v1alpha1.AddOnCatalogList
		profiles v1alpha1.AddOnProfileList
	)
	for _, list := range []client.ObjectList{&pins, &catalogs, &profiles} {
		if err := s.Client.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("list what may need a rollout: %w", err)
		}
	}
	needed := fleet{rollouts: rollouts.Items, pins: pins.Items, catalogs: catalogs.Items, profiles: profiles.Items}.needed()
	var errs []error
	for i := range due {
		if !needed.Has(due[i].UID) {
			errs = append(errs, s.deleteRollout(ctx, &due[i]))
		}
	}
	return errors.Join(errs...)
}

func (s sweeper) deleteRollout(ctx context.Context, cached *v1alpha1.AddOnRollout) error {
	// The cache has no managed fields.
	r, err := index.Find[v1alpha1.AddOnRollout](ctx, s.Live, client.ObjectKeyFromObject(cached))
	if err != nil || r == nil || r.ResourceVersion != cached.ResourceVersion || isApplied(r) {
		return err
	}
	if !r.Spec.DryRun {
		if err := s.pruned(ctx, s.Namespace, "AddOnRollout", r.Status.FinishedAt.Time); err != nil {
			return err
		}
	}
	if err := s.Client.Delete(ctx, r, client.Preconditions{ResourceVersion: &r.ResourceVersion}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the rollout %s: %w", r.Name, err)
	}
	return nil
}

func (s sweeper) deleteRecords(ctx context.Context, now time.Time) error {
	records, err := s.list(ctx)
	if err != nil {
		return err
	}
	byNamespace := map[string][]metav1.PartialObjectMetadata{}
	for _, record := range records {
		byNamespace[record.Namespace] = append(byNamespace[record.Namespace], record)
	}
	var errs []error
	for namespace, records := range byNamespace {
		limit := maxClusterRecords
		if namespace == s.Namespace {
			limit = maxFleetRecords
		}
		errs = append(errs, s.deleteExpired(ctx, expiredRecords(records, limit, s.retention, now)))
	}
	return errors.Join(errs...)
}

// deleteExpired deletes records of one namespace, which are in order of age, once it has noted that.
func (s sweeper) deleteExpired(ctx context.Context, expired []metav1.PartialObjectMetadata) error {
	if len(expired) == 0 {
		return nil
	}
	newest := &expired[len(expired)-1]
	upTo, _ := endOf(newest)
	if err := s.pruned(ctx, newest.Namespace, "AuditRecord", upTo); err != nil {
		return err
	}
	for _, one := range expired {
		record := &v1alpha1.AuditRecord{ObjectMeta: one.ObjectMeta}
		if err := s.Client.Delete(ctx, record, client.Preconditions{ResourceVersion: &one.ResourceVersion}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete the AuditRecord %s/%s: %w", one.Namespace, one.Name, err)
		}
	}
	return nil
}
