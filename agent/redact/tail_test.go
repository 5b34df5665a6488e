package redact

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pinion-fleet/pinion/internal/message"
)

func TestTheEndOfALogHasNoSecrets(t *testing.T) {
	var s Set
	s.Hide("correct horse battery", "s3cr3t-t0ken-value", "postgres")
	s.AllowNames("postgres-operator")
	for log, want := range map[string]string{
		"ok 1\nnot ok 2: s3cr3t-t0ken-value\n":      "ok 1 not ok 2: X",
		"got s3cr3t-t0\r\n    ken-value, want more": "got X, want more",
		"got correct horse\nbattery!":               "got X!",
		"got s3cr3t\x1b[31m-t0ken\x1b[0m-value.":    "got X.",
		"got czNjcjN0LXQw\na2VuLXZhbHVl!":           "got X!",
		"t0ken-\nvalue was refused":                 "X was refused",
		"killed while printing s3cr3t-t0":           "killed while printing X",
		"Bearer eyJhbGciOiJ9.eyJzdWIiOiJ4In0.c2ln!": "Bearer X!",
		"ask postgres-operator as postgres!":        "ask postgres-operator as X!",
		strings.Repeat("é", 40) + " failed":         "... " + strings.Repeat("é", 26) + " failed",
		"":                                          "",
	} {
		if got := s.Tail(log, 60); got != strings.ReplaceAll(want, "X", Mark) {
			t.Errorf("%q gives %q, want %q", log, got, want)
		}
	}
}

func TestNoWrappingOrCutShowsASecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[A-Z]{8,40}`).Draw(t, "secret")
		filler := rapid.StringMatching(`[0-9é \n]{0,40}`)
		runes := []rune(filler.Draw(t, "before") + secret + filler.Draw(t, "after"))
		width, limit := rapid.IntRange(1, 80).Draw(t, "width"), rapid.IntRange(1, 100).Draw(t, "limit")
		var log strings.Builder
		for i, r := range runes {
			if i%width == 0 {
				log.WriteByte('\n')
			}
			log.WriteRune(r)
		}
		var s Set
		s.Hide(secret)
		if got := s.Tail(log.String(), limit); strings.ContainsAny(got, secret) || !utf8.ValidString(got) || len(got) > limit+len(message.Gap) {
			t.Fatalf("%q gives %q", log.String(), got)
		}
	})
}
