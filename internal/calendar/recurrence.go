package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/teambition/rrule-go"
)

const (
	minYear, maxYear = 1970, 2299
	// maxOccurrences bounds those of a whole schedule, from their starts to the horizon.
	maxOccurrences = 250_000
	maxInterval    = 1000

	// yearShift moves dates by whole 400-year cycles, in which the calendar
	// repeats, to just before the year 9999. That is the only place at which the
	// library gives up on a rule that matches nothing.
	yearShift = 7600
)

var (
	zonedUntil = regexp.MustCompile(`UNTIL=\d{8}T\d{6}Z`)
	datedUntil = regexp.MustCompile(`UNTIL=\d{8}(;|$)`)
)

// recur calls visit with each wall time of a rule, from start on, until it returns false.
func recur(text string, start time.Time, zone *time.Location, budget *int, visit func(wall time.Time) bool) (err error) {
	options, err := parseRule(text, start, zone)
	if err != nil {
		return err
	}
	rule, err := rrule.NewRRule(*options)
	if err != nil {
		return err
	}
	defer func() {
		// The library indexes past its tables for a weekday such as the 9th Monday of a month.
		if recover() != nil {
			err = errors.New("names a day that does not exist: check the numbers in BYDAY")
		}
	}()
	next := rule.Iterator()
	wall, ok := next()
	if !ok {
		return errors.New("never occurs on or after startTime: check for a date that does not exist, such as February 30, and UNTIL")
	}
	for ; ok && visit(wall.AddDate(-yearShift, 0, 0)); wall, ok = next() {
		*budget--
		if *budget < 0 {
			return fmt.Errorf("brings the schedule over %d occurrences up to five years from now: use a later startTime, or fewer and longer periods", maxOccurrences)
		}
	}
	return nil
}

// parseRule reads a rule as people paste it, and refuses what could not be worked out in bounded time.
func parseRule(text string, start time.Time, zone *time.Location) (*rrule.ROption, error) {
	text = strings.ToUpper(strings.Join(strings.Fields(text), ""))
	parts := strings.FieldsFunc(strings.TrimPrefix(text, "RRULE:"), func(r rune) bool { return r == ';' })
	seen := map[string]bool{}
	for _, part := range parts {
		key, _, _ := strings.Cut(part, "=")
		switch {
		case strings.HasPrefix(key, "DTSTART"):
			return nil, errors.New("must be the RRULE alone: give the start in startTime")
		case key == "BYSECOND" || key == "BYEASTER":
			return nil, fmt.Errorf("%s is not supported: leave it out", key)
		case seen[key]:
			return nil, fmt.Errorf("has %s twice: join its values with commas", key)
		}
		seen[key] = true
	}
	text = strings.Join(parts, ";")
	options, err := rrule.StrToROptionInLocation(text, time.UTC)
	if err != nil {
		return nil, fmt.Errorf("is not an RFC 5545 rule (%w): write one such as FREQ=WEEKLY;BYDAY=MO,TU", err)
	}

	switch {
	case options.Freq > rrule.HOURLY:
		return nil, errors.New("recurs more often than hourly: use FREQ=HOURLY, with BYMINUTE")
	case (seen["INTERVAL"] && options.Interval < 1) || options.Interval > maxInterval || (seen["COUNT"] && options.Count < 1):
		return nil, fmt.Errorf("needs an INTERVAL from 1 to %d, and a COUNT of at least 1", maxInterval)
	case seen["BYSETPOS"] && options.Freq > rrule.WEEKLY:
		return nil, errors.New("BYSETPOS needs FREQ=WEEKLY, MONTHLY or YEARLY")
	case options.Freq == rrule.HOURLY && !reachesHour(options, start.Hour()):
		return nil, fmt.Errorf("never occurs: every %d hours from %02d:00 is never an hour in BYHOUR. Change startTime or INTERVAL", options.Interval, start.Hour())
	}

	// The library trusts these lists to be in order.
	options.Byhour, options.Byminute = slices.Compact(slices.Sorted(slices.Values(options.Byhour))), slices.Compact(slices.Sorted(slices.Values(options.Byminute)))
	options.Dtstart = start.AddDate(yearShift, 0, 0)
	if seen["UNTIL"] {
		if zonedUntil.MatchString(text) {
			options.Until = wallOf(options.Until, zone)
		} else if datedUntil.MatchString(text) {
			options.Until = options.Until.Add(day - time.Second)
		}
		options.Until = options.Until.AddDate(yearShift, 0, 0)
	}
	return options, nil
}

func reachesHour(options *rrule.ROption, from int) bool {
	for step := range 24 {
		if len(options.Byhour) == 0 || slices.Contains(options.Byhour, (from+step*max(options.Interval, 1))%24) {
			return true
		}
	}
	return false
}
