package calendar_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/internal/calendar"
)

var fuzzedZones = []string{"UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia"}

// A rule is refused and closes its clusters, or is open as a window exactly when it is closed as an exclusion.
func FuzzRecurrence(f *testing.F) {
	for i, rule := range []string{
		"FREQ=WEEKLY;BYDAY=MO,TU", "RRULE:freq=monthly; bymonthday=-1,31;", "FREQ=YEARLY;BYWEEKNO=53;WKST=SU;BYYEARDAY=-366,1", "FREQ=MONTHLY;BYDAY=9MO",
		"FREQ=HOURLY;INTERVAL=5;BYHOUR=2,3;BYMINUTE=30,0;COUNT=40", "FREQ=DAILY;UNTIL=20270401T000000Z", "FREQ=MONTHLY;BYDAY=-1FR,SA;BYSETPOS=-1,2;BYMONTH=3",
	} {
		f.Add(rule, uint16(i*1000), uint16(90), uint8(i))
	}
	f.Fuzz(func(t *testing.T, rule string, halfHours, minutes uint16, zone uint8) {
		from, in := at("2027-03-01 00:00"), fuzzedZones[int(zone)%len(fuzzedZones)]
		start := at("2026-01-01 00:00").Add(time.Duration(halfHours) * 30 * time.Minute)
		p := period(start, time.Duration(minutes)*time.Minute, rule)
		window := calendar.Calendar{compile(in, p, nil, from)}
		openings := window.Openings(from, 20)
		if window.Unreadable() != nil {
			if len(openings) > 0 {
				t.Fatalf("it cannot be read, and opens at %v", openings)
			}
			return
		}
		exclusion := calendar.Calendar{compile(in, nil, p, from)}
		for i, opening := range openings {
			// A repeated hour is read as its first occurrence.
			if opening.Start.Before(start.Add(-time.Hour)) || (i > 0 && !opening.Start.After(openings[i-1].End)) || (!opening.End.IsZero() && !opening.End.After(opening.Start)) {
				t.Fatalf("from %s, the opening %d of %v is out of order", start, i, openings)
			}
			if next, _ := exclusion.Next(opening.Start); !next.Start.Equal(opening.End) {
				t.Fatalf("the window is %v, and the exclusion ends at %s", opening, next.Start)
			}
		}
		if pasted := (calendar.Calendar{compile(in, period(start, time.Duration(minutes)*time.Minute, " "+rule+";\n"), nil, from)}); rule != "" && !slices.Equal(pasted.Openings(from, 20), openings) {
			t.Fatal("it means something else when pasted")
		}
	})
}

var dated = regexp.MustCompile(`^\s*(\d{4}-\d\d-\d\d)`)

// A date means that day, a span never leads into the past, and either reads back as it is printed.
func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{
		"2027-03-10", "2027-03-10 7:00 Europe/Berlin", "2027-03-10T07:00:00+01:00", "2027-10-31 02:30", "2027-03-28 02:30", "48h", "+7d12h", "2027-03-10 -0330",
		"9999d2562047h", "2027-03-10 +24:60",
	} {
		f.Add(seed)
	}
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		f.Fatal(err)
	}
	now := at("2027-01-01 12:00").In(berlin)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := calendar.ParseTime(text, now)
		if err != nil {
			return
		}
		if date := dated.FindStringSubmatch(strings.TrimSpace(text)); (date == nil && got.Before(now)) || (date != nil && got.Format(time.DateOnly) != date[1]) {
			t.Fatalf("%q is %s", text, got)
		}
		// Before time zones, offsets had seconds, which RFC 3339 cannot print.
		if _, offset := got.Zone(); offset%60 != 0 {
			return
		}
		if again, err := calendar.ParseTime(got.Format(time.RFC3339), now); err != nil || !again.Equal(got) {
			t.Fatalf("%q is %s, which reads back as %s, %v", text, got, again, err)
		}
	})
}
