// Package schedule keeps the hub's MaintenanceSchedules worked out, and reports
// in each one's status that the hub has seen it and whether it can be read.
//
// A [Book] is never behind its cache, so once a status says that a schedule is in
// force, no pin is decided without it.
package schedule

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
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

func (b *Book) forget(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.pages, name)
}
