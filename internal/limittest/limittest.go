// Package limittest tries a limit in a process of its own, under a cap on memory and time. A
// case that runs away then fails by name, and takes neither the machine nor other tests with it.
package limittest

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"
)

// timeCap is generous, for loaded machines. It catches work that grows with the input, not slow work.
const timeCap = 2 * time.Minute

// childOf is the variable that names the test that a child process is for.
const childOf = "PINION_LIMIT_TEST"

var passed = regexp.MustCompile(`within the cap, at \d+ MiB`)

// Run runs try as a subtest, which fails if the Go runtime holds more than mib MiB, sampled every 5 ms.
// The child runs the calling test again to get there, so try should make its own input.
func Run(t *testing.T, name string, mib int, try func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		if output, ok := run(t, mib, try); ok {
			t.Log(passed.FindString(output))
		} else {
			t.Errorf("under a cap of %d MiB and %s:\n%.4000s", mib, timeCap, output)
		}
	})
}

// run returns only in the parent.
func run(t *testing.T, mib int, try func(*testing.T)) (output string, ok bool) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the caps do not allow for the race detector; make test runs this")
	}
	if os.Getenv(childOf) == t.Name() {
		stop := watch(mib)
		try(t)
		fmt.Printf("within the cap, at %d MiB\n", stop())
		t.SkipNow()
	}
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+strings.Join(levels, "/"), "-test.timeout="+timeCap.String())
	// The collector's own limit is lower, so that garbage is not what breaks the cap.
	child.Env = append(os.Environ(), childOf+"="+t.Name(), fmt.Sprintf("GOMEMLIMIT=%dMiB", mib*2/3))
	printed, err := child.CombinedOutput()
	return string(printed), err == nil && passed.Match(printed)
}

// watch ends the process when it holds more than mib MiB. stop returns the most that it held.
func watch(mib int) (stop func() (peak int)) {
	done, result := make(chan struct{}), make(chan int)
	go func() {
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		tick, peak := time.NewTicker(5*time.Millisecond), 0
		defer tick.Stop()
		for last := false; !last; {
			select {
			case <-tick.C:
			case <-done:
				last = true
			}
			metrics.Read(samples)
			peak = max(peak, int((samples[0].Value.Uint64()-samples[1].Value.Uint64())>>20))
			if peak > mib {
				fmt.Printf("over the cap, at %d MiB\n", peak)
				os.Exit(1)
			}
		}
		result <- peak
	}()
	return func() int {
		close(done)
		return <-result
	}
}
