package calendar

import (
	"fmt"
	"time"
)

// Upcoming says when a schedule next opens and when it next excludes, in its own time zone.
// That is the zone in which its periods recur, whatever offset their times were written with.
func (s *Schedule) Upcoming(now time.Time) []string {
	if len(s.Faults) > 0 {
		return nil
	}
	var lines []string
	alone := Calendar{s}
	if opening, opens := alone.Next(now); opens && alone.HasWindows() {
		lines = append(lines, "this schedule is open "+s.inLocalTime(opening, now))
	}
	// A freeze has begun when it is made, and has no start to get wrong.
	for _, exclusion := range s.exclusions {
		next, found := exclusion.after(now)
		if found && (next.Start.After(now) || len(exclusion.occurrences) > 1) {
			lines = append(lines, fmt.Sprintf("the exclusion %s holds %s", exclusion.name, s.inLocalTime(next, now)))
		}
	}
	return lines
}

func (s *Schedule) inLocalTime(i Interval, now time.Time) string {
	const layout = "Mon 2006-01-02 15:04"
	start, end := "now", "with no end in sight"
	if i.Start.After(now) {
		start = "next from " + i.Start.In(s.zone).Format(layout)
	}
	if !i.End.IsZero() && i.End.Before(forever) {
		end = "until " + i.End.In(s.zone).Format(layout)
	}
	return fmt.Sprintf("%s %s (%s time)", start, end, s.zone)
}
