package index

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

// ScheduleRefresh is how often schedules are compiled again, as the horizon moves on.
const ScheduleRefresh = 24 * time.Hour

// Schedules keeps a cache's MaintenanceSchedules compiled, and is never behind that
// cache. It is safe for concurrent use.
type Schedules struct {
	cache client.Reader

	mu       sync.Mutex // guards compiled
	compiled map[string]compiledSchedule
}

type compiledSchedule struct {
	spec     v1alpha1.MaintenanceScheduleSpec
	from     time.Time
	schedule *calendar.Schedule
}

// NewSchedules returns the schedules of a cache.
func NewSchedules(cache client.Reader) *Schedules {
	return &Schedules{cache: cache, compiled: map[string]compiledSchedule{}}
}

// All returns every schedule as the cache has it now, by name.
func (s *Schedules) All(ctx context.Context, now time.Time) ([]*calendar.Schedule, error) {
	var list v1alpha1.MaintenanceScheduleList
	if err := s.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list schedules: %w", err)
	}
	all := make([]*calendar.Schedule, len(list.Items))
	for i := range list.Items {
		all[i] = s.Compile(&list.Items[i], now)
	}
	slices.SortFunc(all, func(a, b *calendar.Schedule) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// Compile returns one schedule, and compiles it only if its spec or the day has changed.
func (s *Schedules) Compile(schedule *v1alpha1.MaintenanceSchedule, now time.Time) *calendar.Schedule {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, ok := s.compiled[schedule.Name]
	if from := now.Truncate(ScheduleRefresh); !ok || !c.from.Equal(from) || !reflect.DeepEqual(c.spec, schedule.Spec) {
		c = compiledSchedule{spec: schedule.Spec, from: from, schedule: calendar.Compile(schedule, from)}
		s.compiled[schedule.Name] = c
	}
	return c.schedule
}

// Forget drops a schedule that has been deleted.
func (s *Schedules) Forget(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.compiled, name)
}
