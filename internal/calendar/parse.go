package calendar

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	typedTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d?:\d\d)(:\d\d)?)? ?(\S*)$`)
	typedDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)
)

// ParseTime reads a time as people type it: 2027-03-10, 2027-03-10 07:00, either
// followed by an offset or a zone's name, or a span from now such as 48h or 7d.
// Without a zone it is in now's. What could mean two times is refused.
func ParseTime(text string, now time.Time) (time.Time, error) {
	text = strings.Join(strings.Fields(text), " ")
	if span, isSpan := parseSpan(text); isSpan {
		return now.Add(span).Truncate(time.Second), nil
	}

	match := typedTime.FindStringSubmatch(text)
	if match == nil {
		return time.Time{}, fmt.Errorf("%q is not a time: write it as 2027-03-10 07:00, with a zone such as Europe/Berlin or +01:00 if you like, or as a span such as 48h", text)
	}
	clock := match[2] + match[3]
	switch {
	case match[2] == "":
		clock = "00:00:00"
	case match[3] == "":
		clock += ":00"
	}
	wall, err := time.Parse(time.DateTime, match[1]+" "+clock)
	if err != nil {
		return time.Time{}, fmt.Errorf("%q is not a date and time that exists", text)
	}
	zone, err := zoneOf(match[4], now.Location())
	if err != nil {
		return time.Time{}, err
	}
	switch found := instants(wall, zone); len(found) {
	case 0:
		return time.Time{}, fmt.Errorf("%q does not exist in %s, where the clocks skip it: choose another time", text, zone)
	case 1:
		return found[0].In(zone), nil
	default:
		return time.Time{}, fmt.Errorf("%q happens twice in %s: write %s or %s", text, zone, found[0].In(zone).Format(time.RFC3339), found[1].In(zone).Format(time.RFC3339))
	}
}

func zoneOf(name string, otherwise *time.Location) (*time.Location, error) {
	switch strings.ToUpper(name) {
	case "":
		return otherwise, nil
	case "Z", "UTC", "GMT":
		return time.UTC, nil
	}
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if t, err := time.Parse(layout, name); err == nil {
			if _, offset := t.Zone(); (time.Duration(offset) * time.Second).Abs() < day {
				return time.FixedZone(t.Format("-07:00"), offset), nil
			}
		}
	}
	// An abbreviation such as CST or IST stands for several zones.
	if zone, err := time.LoadLocation(name); err == nil && strings.Contains(name, "/") {
		return zone, nil
	}
	return nil, fmt.Errorf("%q does not name one time zone: write one such as Europe/Berlin, UTC or +01:00", name)
}

// ParsePastTime is [ParseTime] for a time that has passed: a span counts back from now.
func ParsePastTime(text string, now time.Time) (time.Time, error) {
	if span, isSpan := parseSpan(strings.TrimSpace(text)); isSpan {
		return now.Add(-span), nil
	}
	t, err := ParseTime(text, now)
	if err == nil && t.After(now) {
		return t, fmt.Errorf("%s is in the future: give an earlier time, or a span such as 7d", t.Format(time.RFC3339))
	}
	return t, err
}

// parseSpan reads a duration that may begin with days.
func parseSpan(text string) (time.Duration, bool) {
	span, days := strings.TrimPrefix(text, "+"), 0
	if match := typedDays.FindStringSubmatch(span); match != nil {
		days, _ = strconv.Atoi(match[1]) // it is four digits at most
		span = "0s" + match[2]
	}
	d, err := time.ParseDuration(span)
	total := time.Duration(days)*day + d
	return total, err == nil && d >= 0 && total >= 0
}
