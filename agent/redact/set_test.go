package redact

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	"pgregory.net/rapid"

	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

func TestSecretsAreHiddenInEveryForm(t *testing.T) {
	var s Set
	s.Hide(`hun"ter2`, "123456", "line-one\nline-two", "a<b>&c d", "admin", "postgres", "no")
	s.Hide("postgres://u:hunter%4022@h/db", `{"password":"jsonpass99","mode":"quick"}`)
	s.Allow("admin")
	s.AllowNames("postgres-operator")
	for text, want := range map[string]string{
		`hun"ter2 "hun\"ter2" aHVuInRlcjI=`:                            `X "X" X`,
		"u:hunter@22 and jsonpass99! are quick":                        "u:X and X! are quick",
		"123456 and line-two":                                          "X and X",
		"key: line-one line-two":                                       "key: X",
		`{"a":"a\u003cb\u003e\u0026c d"} ?a=a%3Cb%3E%26c+d`:            `{"a":"X"} ?a=X`,
		"admin is public, and no is too short":                         "admin is public, and no is too short",
		"postgres-operator refuses postgres":                           "postgres-operator refuses X",
		`patch: Invalid value: "{\"key\":\"generated\"}": not base64`:  "patch: Invalid value: X: not base64",
		`patch: Invalid value: "{\"key\":\"gener ... ted\"}": illegal`: "patch: Invalid value: X: illegal",
	} {
		if got := strings.ReplaceAll(s.Text(text), Mark, "X"); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestNoTextKeepsASecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[A-Z0-9]{12,40}`).Draw(t, "secret")
		before, after := rapid.StringMatching(`[a-z :]{0,60}`).Draw(t, "before"), rapid.StringMatching(`[a-z :]{0,60}`).Draw(t, "after")
		var s Set
		s.Hide(secret, "redacted")

		got := s.Text(message.Truncate(before+secret+after, rapid.IntRange(30, 160).Draw(t, "limit")))
		if regexp.MustCompile(`[A-Z0-9]{4}`).MatchString(got) {
			t.Fatalf("a shortened text keeps a part: %s", got)
		}
		if again := s.Text(got); again != got {
			t.Fatalf("a second time changes %s to %s", got, again)
		}
		if got := s.Text(base64.StdEncoding.EncodeToString([]byte(before + secret + after))); !strings.Contains(got, Mark) {
			t.Fatalf("it stays within base64: %s", got)
		}
	})
}

func TestLogLeavesSecretsOut(t *testing.T) {
	var (
		s       Set
		written strings.Builder
	)
	log := s.Logger(funcr.New(func(_, line string) { written.WriteString(line + "\n") }, funcr.Options{}))
	s.Hide("hunter2")
	log.WithValues("with", "hunter2").Info("said hunter2", "error", errors.New("is hunter2"), "count", 3)
	log.Error(errors.New("bad hunter2"), "failed")
	log.V(1).Info("too verbose")
	if got := written.String(); strings.Contains(got, "hunter2") || strings.Count(got, Mark) != 4 || strings.Contains(got, "verbose") {
		t.Errorf("got %s", got)
	}
}

func TestDisguiseChangesEverySecretAndKeepsItsShape(t *testing.T) {
	got := DisguiseValues(values.Values{"a": "https://az:09@db", "c": true, "e": "---", "g": map[string]any{"i": []any{19.5, json.Number("90"), int64(0)}}})
	want := `{"a":"iuuqt://ba:11@ec","b":"iuuqt://ba:11@ec","c":true,"d":true,"e":"x---","f":"x---","g":{"i":[21.6,11,1],"j":[21.6,11,1]}}`
	if string(got.JSON()) != want {
		t.Errorf("got %s", got.JSON())
	}
}
