package rollout

import (
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// timetable is the part of an outlook that the schedules decide.
type timetable struct {
	rollout   *v1alpha1.AddOnRollout
	schedules []*calendar.Schedule
}

func (o timetable) opening(m *member, t time.Time) time.Time {
	// Each move can put the time off, and the others must then be asked again.
	for range 100 {
		agreed := t
		for _, one := range m.moves {
			if one.pin != nil && version.Same(one.pin.Status.CurrentVersion, one.to) && one.pin.Status.State == v1alpha1.StateFailed {
				continue // the way back needs no window
			}
			if _, closed := policy.StartBy(&one.edited(m.name, o.rollout).Spec, calendar.For(o.schedules, m.name, m.labels, one.addOn), agreed); closed != nil {
				if agreed = closed.Until; agreed.IsZero() {
					return agreed
				}
			}
		}
		if agreed.Equal(t) {
			return t
		}
		t = agreed
	}
	return time.Time{}
}
