package message_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pinion-fleet/pinion/internal/message"
)

func TestTruncateGivesOneValidBoundedLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(10, 60).Draw(t, "limit")
		got := message.Truncate(rapid.String().Draw(t, "text")+string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")), limit)
		if len(got) > limit || !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestCapKeepsTheOperationAndTheCause(t *testing.T) {
	got := message.Cap("apply: " + strings.Repeat("é", 5000) + ": field is immutable")
	if !strings.HasPrefix(got, "apply: ") || !strings.HasSuffix(got, ": field is immutable") {
		t.Errorf("got %q", got)
	}
}

func TestListCountsTheRest(t *testing.T) {
	if got := message.List([]string{"a", "b", "c", "d"}, 2); got != "a, b and 2 more" {
		t.Errorf("got %q", got)
	}
}
