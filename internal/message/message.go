// Package message words status messages so that they stay short, and so that
// unchanged facts give unchanged text.
package message

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Cap returns s as one printable line that fits a status.
func Cap(s string) string { return Truncate(s, v1alpha1.MaxMessageBytes) }

// Gap stands where Truncate has cut.
const Gap = " ... "

// Line returns s as one printable line.
func Line(s string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(s, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	}), " ")
}

// Truncate returns s as one printable line of at most limit bytes. It cuts the
// middle out of a longer one, because wrapped errors end with their cause.
func Truncate(s string, limit int) string {
	s = Line(s)
	if len(s) <= limit {
		return s
	}
	head := (limit - len(Gap)) * 3 / 5
	tail := len(s) - (limit - len(Gap) - head)
	for head > 0 && !utf8.RuneStart(s[head]) {
		head--
	}
	for tail < len(s) && !utf8.RuneStart(s[tail]) {
		tail++
	}
	return s[:head] + Gap + s[tail:]
}

// List names at most limit items and counts the rest: "a, b and 3 more".
func List[S ~string](items []S, limit int) string {
	shown := make([]string, min(len(items), limit))
	for i := range shown {
		shown[i] = string(items[i])
	}
	list := strings.Join(shown, ", ")
	if rest := len(items) - len(shown); rest > 0 {
		return fmt.Sprintf("%s and %d more", list, rest)
	}
	return list
}

// Count gives a number with its noun: "1 cluster", "2 clusters".
func Count[N ~int | ~int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Clean returns text as one line that cannot move the cursor, set colors or reorder itself.
func Clean(text string) string {
	return strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		if !unicode.IsSpace(r) && unicode.In(r, unicode.Cc, unicode.Cf) {
			return -1
		}
		return r
	}, text)), " ")
}

// Sentence ends text with a full stop, so that another can follow.
func Sentence(text string) string {
	if text == "" || strings.HasSuffix(text, ".") {
		return text
	}
	return text + "."
}
