package redact

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pinion-fleet/pinion/internal/message"
)

var (
	// colors are a terminal's control sequences, which may stand in the middle of a secret.
	colors = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	// webToken matches a ServiceAccount's token, which a pod has without any Secret.
	webToken = regexp.MustCompile(`eyJ[\w-]+\.eyJ[\w-]+\.[\w-]*`)
)

// Tail returns the end of a program's log as one line without the secrets, of at most limit bytes and a [message.Gap].
// It also finds a secret that is wrapped over lines, or cut by either end of the log. It shortens only what is redacted.
func (s *Set) Tail(log string, limit int) string {
	forms, _ := s.compiled()
	text := webToken.ReplaceAllString(hideBroken(colors.ReplaceAllString(log, ""), forms), Mark)
	text = s.Text(message.Line(s.Text(text)))
	if len(text) <= limit {
		return text
	}
	start := len(text) - limit
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return strings.TrimSpace(message.Gap + text[start:])
}

// hideBroken hides the forms that a text has with white space in them, or has a part of at one of its ends.
func hideBroken(text string, forms []string) string {
	packed, offsets := withoutSpace(text)
	hidden := make([]bool, len(text))
	hide := func(from, to int) {
		for i := offsets[from]; i <= offsets[to-1]; i++ {
			hidden[i] = true
		}
	}
	for _, form := range forms {
		if form, _ = withoutSpace(form); len(form) < minLength {
			continue
		}
		for from := 0; ; from++ {
			next := strings.Index(packed[from:], form)
			if next < 0 {
				break
			}
			// One that is in one piece is left to Text, which knows the names that stay whole.
			if from += next; offsets[from+len(form)-1]-offsets[from] >= len(form) {
				hide(from, from+len(form))
			}
		}
		for n := minLength; n < len(form) && n <= len(packed); n++ {
			if strings.HasPrefix(packed, form[len(form)-n:]) {
				hide(0, n)
			}
			if strings.HasSuffix(packed, form[:n]) {
				hide(len(packed)-n, len(packed))
			}
		}
	}
	var shown strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			shown.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			shown.WriteString(Mark)
		}
	}
	return shown.String()
}

// withoutSpace returns a text without white space and control characters, and where each of its bytes was.
func withoutSpace(text string) (string, []int) {
	packed, offsets := make([]byte, 0, len(text)), make([]int, 0, len(text))
	for i := range len(text) {
		if text[i] > ' ' {
			packed, offsets = append(packed, text[i]), append(offsets, i)
		}
	}
	return string(packed), offsets
}
