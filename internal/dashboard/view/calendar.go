package view

import (
	"fmt"
	"time"

	"github.com/pinion-fleet/pinion/internal/calendar"
)

const (
	day = 24 * time.Hour
	// calendarDays is four weeks.
	calendarDays = 28
)

// Calendar is when a cluster may change, from today to the end of the fourth week, in UTC.
type Calendar struct {
	// Schedules names those that apply. With none, the cluster may always change.
	Schedules []string `json:"schedules"`
	// Problem says why a schedule cannot be read, if one cannot.
	Problem string `json:"problem,omitempty"`
	// NextOpening is the one that holds now, or the next. It is nil if none is in sight.
	NextOpening *calendar.Interval `json:"nextOpening,omitempty"`
	// Days begin on a Monday. Those that have passed have no spans.
	Days []Day `json:"days,omitempty"`
}

// Day is one day.
type Day struct {
	Date  time.Time       `json:"date"`
	Spans []calendar.Span `json:"spans,omitempty"`
}

func (f *Fleet) calendar(c *Cluster, addOn string, now time.Time) *Calendar {
	if !f.Sees.Schedules || !f.Sees.ManagedClusters {
		return nil
	}
	now = now.UTC()
	own, result := calendar.For(f.Schedules, c.Name, c.Labels, addOn), &Calendar{Schedules: []string{}}
	for _, s := range own {
		result.Schedules = append(result.Schedules, s.Name)
	}
	if broken := own.Unreadable(); broken != nil {
		result.Problem = fmt.Sprintf("MaintenanceSchedule %s cannot be read, and holds the cluster until it is corrected: %v", broken.Name, broken.Faults[0])
		return result
	}
	if opening, ok := own.Next(now); ok {
		result.NextOpening = &opening
	}
	if len(own) == 0 {
		return result
	}
	today := now.Truncate(day)
	monday := today.AddDate(0, 0, -(int(today.Weekday())+6)%7)
	for i := range calendarDays {
		d := Day{Date: monday.AddDate(0, 0, i)}
		if !d.Date.Before(today) {
			d.Spans = own.Spans(d.Date, d.Date.Add(day))
		}
		result.Days = append(result.Days, d)
	}
	return result
}
