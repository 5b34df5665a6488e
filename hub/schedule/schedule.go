// Package schedule keeps the hub's MaintenanceSchedules worked out, and reports
// in each one's status that the hub has seen it and whether it can be read.
package schedule

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/index"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/conditions"
)

// Refresh is how often schedules are worked out again, as the horizon moves on.
const Refresh = 24 * time.Hour

// Book holds the worked-out schedules. It is safe for concurrent use.
type Book struct {
	cache client.Reader

	mu    sync.Mutex // guards pages
	pages map[string]page
}

type page struct {
	spec     v1alpha1.MaintenanceScheduleSpec
	from     time.Time
	schedule *calendar.Schedule
}

// NewBook returns a book of the schedules in a cache.
func NewBook(cache client.Reader) *Book { return &Book{cache: cache, pages: map[string]page{}} }

// reconciler writes the status of the schedules in a book.
type reconciler struct {
	*Book
	client client.Client
}

// Setup adds the schedule controller to the manager.
func Setup(mgr manager.Manager) (*Book, error) {
	r := reconciler{Book: NewBook(mgr.GetCache()), client: mgr.GetClient()}
	return r.Book, builder.ControllerManagedBy(mgr).Named("schedule").For(&v1alpha1.MaintenanceSchedule{}).Complete(requeue.OnRace(r))
}

// All returns every schedule as the cache has it now, by name.
func (b *Book) All(ctx context.Context, now time.Time) ([]*calendar.Schedule, error) {
	var list v1alpha1.MaintenanceScheduleList
	if err := b.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list schedules: %w", err)
	}
	all := make([]*calendar.Schedule, len(list.Items))
	for i := range list.Items {
		all[i] = b.compile(&list.Items[i], now)
	}
	slices.SortFunc(all, func(a, b *calendar.Schedule) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

func (b *Book) compile(schedule *v1alpha1.MaintenanceSchedule, now time.Time) *calendar.Schedule {
	b.mu.Lock()
	defer b.mu.Unlock()
	p, ok := b.pages[schedule.Name]
	if from := now.Truncate(Refresh); !ok || !p.from.Equal(from) || !reflect.DeepEqual(p.spec, schedule.Spec) {
		p = page{spec: schedule.Spec, from: from, schedule: calendar.Compile(schedule, from)}
		b.pages[schedule.Name] = p
	}
	return p.schedule
}

// Reconcile writes a schedule's status. Pins are decided from the same cache,
// so from then on none is ordered without regard to it.
func (b reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	schedule, err := index.Find[v1alpha1.MaintenanceSchedule](ctx, b.client, req.NamespacedName)
	if err != nil || schedule == nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.pages, req.Name)
		return reconcile.Result{}, err
	}
	before, now := schedule.DeepCopy(), time.Now()
	write := conditions.For(&schedule.Status.Observed, schedule.Generation, now)
	if faults := b.compile(before, now).Faults; len(faults) > 0 {
		write.Summarize(conditions.Stalled, v1alpha1.ReasonInvalidSchedule, fmt.Sprintf("%v. Its clusters do not change until this is corrected", faults.ToAggregate()))
	} else {
		write.Summarize(conditions.Ready, v1alpha1.ReasonInForce, "")
	}
	if !equality.Semantic.DeepEqual(before.Status, schedule.Status) {
		if err := b.client.Status().Update(ctx, schedule); err != nil {
			return reconcile.Result{}, fmt.Errorf("write the schedule's status: %w", err)
		}
	}
	return reconcile.Result{RequeueAfter: Refresh}, nil
}
