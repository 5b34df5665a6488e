package drift

import (
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/internal/message"
)

func TestAMessageNamesFiveObjectsAndThreeFields(t *testing.T) {
	for objects, want := range map[string]string{
		"e d c b a":     "a; b; c; d; e",
		"f e d c b a":   "a; b; c; d; e; and 1 more object",
		"g f e d c b a": "a; b; c; d; e; and 2 more objects",
	} {
		if got := summarize(strings.Fields(objects)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for fields, want := range map[string]string{"a b c": "a, b, c", "a b c d": "a, b, c and 1 more"} {
		if got := message.List(strings.Fields(fields), namedFields); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
