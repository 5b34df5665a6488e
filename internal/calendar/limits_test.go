package calendar_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/limittest"
)

func TestLimits(t *testing.T) {
	now := at("2027-01-01 00:00")
	everyMinute := "FREQ=HOURLY;BYMINUTE=0"
	for minute := 1; minute < 60; minute++ {
		everyMinute += fmt.Sprint(",", minute)
	}
	for name, c := range map[string]struct {
		start   time.Time
		rule    string
		windows int
		refusal string
	}{
		"the most occurrences":              {now, everyMinute + ";COUNT=250000", 1, ""},
		"one more":                          {now, everyMinute + ";COUNT=250001", 1, "over 250000 occurrences"},
		"a billion, most of them long past": {at("1970-01-01 00:00"), everyMinute, 32, "over 250000 occurrences"},
		"the longest interval":              {now, "FREQ=DAILY;INTERVAL=1000", 1, ""},
		"a far longer one":                  {now, "FREQ=YEARLY;INTERVAL=9223372036854775807", 1, "INTERVAL from 1 to 1000"},
		"rules that never occur":            {at("1970-01-01 00:00"), "FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=30", 32, "never occurs"},
	} {
		limittest.Run(t, name, 128, func(t *testing.T) {
			s := compile("Europe/Berlin", slices.Repeat(period(c.start, time.Second, c.rule), c.windows), nil, now)
			if _, opens := (calendar.Calendar{s}).Next(now); opens != (c.refusal == "") || !strings.Contains(fmt.Sprint(s.Faults), c.refusal) {
				t.Errorf("it opens: %t, with the faults %v", opens, s.Faults)
			}
		})
	}
}
