package cli

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/internal/limittest"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func TestAFileNamedByAFlagIsBounded(t *testing.T) {
	limittest.Run(t, "at the limit and without end", 96, func(t *testing.T) {
		a, endless := &app{}, rand.NewChaCha8([32]byte{})
		a.In = io.LimitReader(endless, maxInputBytes)
		if data, err := a.readInput("-"); err != nil || len(data) != maxInputBytes {
			t.Errorf("got %d bytes, %v", len(data), err)
		}
		a.In = endless
		if _, err := a.readInput("-"); err == nil || !strings.Contains(err.Error(), "limit of 4 MiB") {
			t.Errorf("got %v", err)
		}
	})
}

func TestWindowsListsUpToAThousandOpenings(t *testing.T) {
	run := (&stubHub{schedules: pintest.Objects(t, "MaintenanceSchedule", `metadata: {name: nightly}, spec: {maintenanceWindows: [
		{name: night, startTime: "2021-03-10T01:00:00Z", endTime: "2021-03-10T02:00:00Z", recurrence: FREQ=DAILY}]}`)}).start(t)
	if output, code := run("windows", "edge-1", "--count", "1000", "-o", "json"); code != 0 || strings.Count(output, `"start"`) != 1000 {
		t.Errorf("at the limit: exit %d, %d openings: %.300s", code, strings.Count(output, `"start"`), output)
	}
	for _, count := range []string{"0", "1001"} {
		if output, code := run("windows", "edge-1", "--count", count); code != 1 || !strings.Contains(output, "give 1 to 1000") {
			t.Errorf("--count %s: exit %d: %.300s", count, code, output)
		}
	}
}
