package limittest

import (
	"strings"
	"testing"
)

var held []byte

func TestOnlyACaseThatPassesWithinTheCapPasses(t *testing.T) {
	holding := func(mib int) func(*testing.T) {
		return func(*testing.T) { held = append(held, make([]byte, mib<<20)...) }
	}
	for name, c := range map[string]struct {
		try  func(*testing.T)
		ok   bool
		says string
	}{
		"small (1 MiB)": {holding(1), true, "within the cap"},
		"large":         {holding(100), false, "over the cap"},
		"wrong":         {func(t *testing.T) { t.Error("a wrong answer") }, false, "a wrong answer"},
		"skipped":       {func(t *testing.T) { t.SkipNow() }, false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if output, ok := run(t, 64, c.try); ok != c.ok || !strings.Contains(output, c.says) {
				t.Errorf("got %t after:\n%s", ok, output)
			}
		})
	}
}
