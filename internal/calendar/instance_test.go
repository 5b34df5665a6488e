package calendar_test

import (
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
)

func TestAnAddOnsScheduleHoldsItsInstances(t *testing.T) {
	for _, c := range []struct {
		named, pin string
		want       int
	}{{"hello", "hello.a", 1}, {"hello.a", "hello.a", 1}, {"hello.a", "hello.b", 0}, {"hello.a", "hello", 0}} {
		schedule := calendar.Compile(&v1alpha1.MaintenanceSchedule{Spec: v1alpha1.MaintenanceScheduleSpec{AddOns: []string{c.named}}}, time.Now())
		if got := len(calendar.For([]*calendar.Schedule{schedule}, "edge-1", nil, c.pin)); got != c.want {
			t.Errorf("a schedule for %s gives %s %d schedules, want %d", c.named, c.pin, got, c.want)
		}
	}
}
