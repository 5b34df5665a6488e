package calendar_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
)

// at reads a time in UTC.
func at(text string) time.Time {
	t, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return t
}

func period(start time.Time, length time.Duration, rule string) []v1alpha1.Period {
	return []v1alpha1.Period{{Name: "p", StartTime: metav1.NewTime(start), EndTime: new(metav1.NewTime(start.Add(length))), Recurrence: rule}}
}

func compile(zone string, windows, exclusions []v1alpha1.Period, from time.Time) *calendar.Schedule {
	return calendar.Compile(&v1alpha1.MaintenanceSchedule{
		Spec: v1alpha1.MaintenanceScheduleSpec{TimeZone: zone, MaintenanceWindows: windows, MaintenanceExclusions: exclusions},
	}, from)
}

func TestOpenings(t *testing.T) {
	const berlin = "Europe/Berlin"
	fridays := period(at("2027-01-01 22:00"), 6*time.Hour, "FREQ=WEEKLY;BYDAY=FR")
	halfPastTwo := period(at("2027-01-01 01:30"), 30*time.Minute, "FREQ=DAILY")
	for name, c := range map[string]struct {
		zone                string
		windows, exclusions []v1alpha1.Period
		from, want          string
	}{
		"weekdays, except at the start of the month": {
			"", period(at("2021-03-10 07:00"), 10*time.Hour, "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR"),
			period(at("2021-03-01 00:00"), 240*time.Hour-time.Second, "FREQ=MONTHLY"),
			"2027-02-26 12:00", "02-26 12:00 to 02-26 17:00, 03-11 07:00 to 03-11 17:00",
		},
		"a Friday night is open early on Saturday": {"", fridays, nil, "2027-01-09 01:00", "01-09 01:00 to 01-09 04:00, 01-15 22:00 to 01-16 04:00"},
		"but not early on Friday":                  {"", fridays, nil, "2027-01-08 01:00", "01-08 22:00 to 01-09 04:00, 01-15 22:00 to 01-16 04:00"},
		"nor at its very end":                      {"", fridays, nil, "2027-01-09 04:00", "01-15 22:00 to 01-16 04:00, 01-22 22:00 to 01-23 04:00"},
		"a skipped time comes an hour later":       {berlin, halfPastTwo, nil, "2027-03-28 00:00", "03-28 01:30 to 03-28 02:00, 03-29 00:30 to 03-29 01:00"},
		"a repeated time comes once":               {berlin, halfPastTwo, nil, "2027-10-31 00:00", "10-31 00:30 to 10-31 02:00, 11-01 01:30 to 11-01 02:00"},
		"a skipped exclusion does not vanish":      {berlin, nil, halfPastTwo, "2027-03-28 00:00", "03-28 00:00 to 03-28 01:30, 03-28 02:00 to 03-29 00:30"},
		"a pasted rule is read as meant": {
			"", period(at("2027-01-04 07:00"), time.Hour, "RRULE:freq=weekly;byday=MO, TU;"), nil, "2027-01-05 00:00", "01-05 07:00 to 01-05 08:00, 01-11 07:00 to 01-11 08:00",
		},
		"a date in UNTIL includes that day": {"", period(at("2027-01-04 07:00"), time.Hour, "FREQ=DAILY;UNTIL=20270105"), nil, "2027-01-05 00:00", "01-05 07:00 to 01-05 08:00"},
		"windows that touch never close":    {"", period(at("2027-01-01 00:00"), time.Hour, "FREQ=HOURLY"), nil, "2027-01-05 00:00", "01-05 00:00 to 01-01 00:00"},
		"a freeze with no end never opens":  {"", nil, []v1alpha1.Period{{StartTime: metav1.NewTime(at("2027-01-01 00:00"))}}, "2027-01-05 00:00", ""},
	} {
		schedule := compile(c.zone, c.windows, c.exclusions, at(c.from))
		var got []string
		for _, opening := range (calendar.Calendar{schedule}).Openings(at(c.from), 2) {
			got = append(got, opening.Start.Format("01-02 15:04")+" to "+opening.End.Format("01-02 15:04"))
		}
		if strings.Join(got, ", ") != c.want || schedule.Faults != nil {
			t.Errorf("%s: got %v, %v", name, got, schedule.Faults)
		}
	}
}

func TestWhatCannotBeReadIsRefusedAndCloses(t *testing.T) {
	midnight := at("2027-01-01 00:00")
	rule := func(text string) *calendar.Schedule {
		return compile("", period(midnight, time.Minute, text), nil, midnight)
	}
	for want, schedule := range map[string]*calendar.Schedule{
		"never an hour in BYHOUR":  rule("FREQ=HOURLY;INTERVAL=2;BYHOUR=1"),
		"February 30":              rule("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"),
		"more often than hourly":   rule("FREQ=SECONDLY"),
		"not an RFC 5545 rule":     rule("every monday"),
		"INTERVAL from 1":          rule("FREQ=DAILY;INTERVAL=0"),
		"BYDAY twice":              rule("FREQ=WEEKLY;BYDAY=MO;BYDAY=TU"),
		"does not exist":           rule("FREQ=MONTHLY;BYDAY=53MO"),
		"over 250000 occurrences":  rule("FREQ=HOURLY;BYMINUTE=0,5,10,15,20,25,30"),
		"is not an IANA time zone": compile("Europe/Berln", nil, nil, midnight),
		"must be after startTime":  compile("", nil, period(midnight, -time.Hour, ""), midnight),
	} {
		if _, opens := (calendar.Calendar{schedule}).Next(midnight); opens || !strings.Contains(schedule.Faults.ToAggregate().Error(), want) {
			t.Errorf("%s: opens %t, %v", want, opens, schedule.Faults)
		}
	}
}

func TestAgreesWithDateutil(t *testing.T) {
	data, err := os.ReadFile("testdata/dateutil.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	compared := 0
	for line := range strings.Lines(string(data)) {
		var c struct {
			Rule, Zone string
			Start      time.Time
			Times      []int64
		}
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		var got []int64
		count := len(c.Times)
		if strings.Contains(c.Rule, "COUNT") && !strings.Contains(c.Rule, "YEARLY") {
			count++
		}
		for _, opening := range (calendar.Calendar{compile(c.Zone, period(c.Start, time.Minute, c.Rule), nil, c.Start)}).Openings(c.Start, count) {
			got = append(got, opening.Start.Unix())
		}
		if compared++; !slices.Equal(got, c.Times) {
			t.Errorf("%s in %s from %s:\n got %v\nwant %v", c.Rule, c.Zone, c.Start, got, c.Times)
		}
	}
	if compared < 400 {
		t.Errorf("compared only %d rules", compared)
	}
}

func TestOpenMeansInAWindowAndInNoExclusion(t *testing.T) {
	start := at("2027-01-01 00:00")
	hour := func(n int) time.Time { return start.Add(time.Duration(n) * time.Hour) }
	rapid.Check(t, func(t *rapid.T) {
		var (
			c                  calendar.Calendar
			hasWindow          bool
			inWindow, excluded [60]bool
		)
		for range rapid.IntRange(0, 6).Draw(t, "periods") {
			from, length := rapid.IntRange(0, 40).Draw(t, "from"), rapid.IntRange(1, 12).Draw(t, "length")
			p, marks := period(hour(from), time.Duration(length)*time.Hour, ""), &excluded
			if rapid.Bool().Draw(t, "window") {
				c, marks, hasWindow = append(c, compile("", p, nil, start)), &inWindow, true
			} else {
				c = append(c, compile("", nil, p, start))
			}
			for h := from; h < from+length; h++ {
				marks[h] = true
			}
		}
		preview := c.Openings(start, 20)
		for h := range inWindow {
			next, ok := c.Next(hour(h))
			previewed := slices.ContainsFunc(preview, func(o calendar.Interval) bool {
				return !o.Start.After(hour(h)) && (o.End.IsZero() || o.End.After(hour(h)))
			})
			if want := (inWindow[h] || !hasWindow) && !excluded[h]; (ok && next.Start.Equal(hour(h))) != want || previewed != want {
				t.Fatalf("hour %d: the gate says %v, the preview %t, want %t", h, next, previewed, want)
			}
		}
	})
}

func TestParseTime(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"2027-03-10 07:00":                  "2027-03-10T07:00:00+01:00",
		" 2027-07-10\u00a07:00 ":            "2027-07-10T07:00:00+02:00",
		"2027-03-10":                        "2027-03-10T00:00:00+01:00",
		"2027-03-10T07:00:05Z":              "2027-03-10T07:00:05Z",
		"2027-03-10 07:00 -0530":            "2027-03-10T07:00:00-05:30",
		"2027-03-10 07:00 America/New_York": "2027-03-10T07:00:00-05:00",
		"48h":                               "2027-01-03T01:00:00+01:00",
		"1d12h":                             "2027-01-02T13:00:00+01:00",
		"10/03/2027":                        "is not a time",
		"48":                                "is not a time",
		"2027-02-30":                        "not a date and time that exists",
		"2027-03-10 07:00 CST":              "does not name one time zone",
		"2027-03-28 02:30":                  "the clocks skip it",
		"2027-10-31 02:30":                  "write 2027-10-31T02:30:00+02:00 or 2027-10-31T02:30:00+01:00",
	} {
		parsed, err := calendar.ParseTime(text, at("2027-01-01 00:00").In(berlin))
		got := parsed.Format(time.RFC3339)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
