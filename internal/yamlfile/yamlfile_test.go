package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

func TestEveryFormOfAFileReadsAlike(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8":           "a: /😀",
		"byte-order mark": "\ufeffa: /😀\r\n",
		"UTF-16LE":        "\xff\xfea\x00:\x00 \x00/\x00\x3d\xd8\x00\xde",
		"UTF-16BE":        "\xfe\xff\x00a\x00:\x00 \x00/\xd8\x3d\xde\x00",
		"empty documents": "---\n# Nothing.\n---\na: /😀\n---\n",
		"JSON":            "\t" + `{"a": "\/\ud83d\ude00"}`,
		"merge key":       "<<: {a: /😀}",
	} {
		t.Run(name, func(t *testing.T) {
			f, err := Decode([]byte(data))
			if err != nil || len(f.Documents) != 1 {
				t.Fatalf("got %v, %v", f, err)
			}
			value, err := Value(f.Documents[0])
			if got, _ := json.Marshal(value); err != nil || string(got) != `{"a":"/😀"}` {
				t.Errorf("got %s, %v", got, err)
			}
			if got := f.Encode(f.Text); !bytes.Equal(got, []byte(data)) {
				t.Errorf("encoded as %q", got)
			}
		})
	}
}

func TestRefusalsNameTheLineAndTheCause(t *testing.T) {
	for data, want := range map[string]string{
		"a: 1\nb: caf\xe9\nc: 3\n":        "line 2 is not UTF-8",
		"\ufeffa: caf\xe9":                "line 1 is not UTF-8",
		"a\x00:\x00 \x001\x00":            "line 1 is not UTF-8",
		"\xff\xfea\x00:\x00 \x00\x3d\xd8": "line 1 is not UTF-8",
		"a:\n\tb: 1\n":                    "line 2 is indented with a tab",
		"a:\n\u00a0\u00a0b: 1\n":          "line 2 is indented with no-break spaces",
		"a:\u00a01\nb: 2\n":               "line 1 has a no-break space",
		"```yaml\na: 1\n```\n":            "line 1 is a Markdown fence",
		"{\n  // Ours.\n  \"a\": 1\n}":    "line 2 is a // comment",
		"a: 1\nb: @x\n":                   "line 2 cannot be read as YAML or JSON: found character",
		"a: 1\nb: &b [*b]\n":              "line 2 cannot be read as YAML or JSON: the alias *b is inside its own anchor",
	} {
		_, err := Decode([]byte(data))
		if refusal, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(refusal.Error(), want) {
			t.Errorf("%q: got %v, want %q", data, err, want)
		}
	}
}

func TestControlCharactersInJSONAreKept(t *testing.T) {
	const want = "a\x7f\u0085 \u2028b"
	f, err := Decode([]byte(`"` + want + `"`))
	if err != nil || f.Documents[0].Value != want {
		t.Errorf("got %v, %v", f, err)
	}
}

func TestAValueThatJSONCannotHoldIsNotQuoted(t *testing.T) {
	f, err := Decode([]byte("---\n? [a]\n: hunter2\n"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Value(f.Documents[0]); err == nil || !strings.HasPrefix(err.Error(), "line 2 ") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestAliasesOfLongTextAreRefused(t *testing.T) {
	anchor := "a: &a [" + strings.Repeat("x", 1<<20) + "]\n"
	if _, err := Decode([]byte(anchor + "b: [*a, *a]")); err != nil {
		t.Error(err)
	}
	if _, err := Decode([]byte(anchor + "b: [" + strings.Repeat("*a,", 10_000) + "]")); err == nil || !strings.Contains(err.Error(), "line 2 cannot be read as YAML or JSON: the aliases expand to more than 8 MiB") {
		t.Errorf("got %v", err)
	}
}
