package chart

import "testing"

func TestParseValues(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    `{}`,
		"# Nothing.\n":                        `{}`,
		"\uFEFFa: 1\r\nb: |\r\n  x\r\n":       `{"a":1,"b":"x\n"}`,
		"\xff\xfea\x00:\x00 \x001\x00":        `{"a":1}`,
		"a: {b: 1}\n---\na: {c: null}\n":      `{"a":{"b":1,"c":null}}`,
		"a: yes\nb: 'yes'\nc: 2027-03-10\n":   `{"a":true,"b":"yes","c":"2027-03-10"}`,
		"a: &x {b: 1}\nc: {<<: *x, b: 2}\n":   `{"a":{"b":1},"c":{"b":2}}`,
		"a: {b: , c: 12:30}\nd: [x y]\ne:\n":  `{"a":{"b":null,"c":"12:30"},"d":["x y"],"e":null}`,
		"tag: 1.5\ncpu: 0.50\nid: 1234567890": `{"cpu":0.5,"id":1234567890,"tag":1.5}`,
		`{"a": "\/ \ud83d\ude00"}`:            `{"a":"/ 😀"}`,
	} {
		if got, err := ParseValues([]byte(text)); err != nil || string(got.JSON()) != want {
			t.Errorf("%q: got %s, %v; want %s", text, got.JSON(), err, want)
		}
	}
}

func TestParseValuesRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"image:\n  tag: 1.10\n":  `line 2: tag: 1.10 would be read as the number 1.1: write "1.10"`,
		"a: 1\na: 2\n":           `line 2: mapping key "a" already defined`,
		"replicas=2\n":           "line 1: values must be a map",
		"a: caf\xe9\n":           "not UTF-8",
		"a:\n\tb: 1\n":           "line 2 is indented with a tab",
		"a:\n\u00a0\u00a0b: 1\n": "line 2 is indented with no-break spaces",
		"```yaml\na: 1\n```\n":   "line 1 is a Markdown fence",
	} {
		_, err := ParseValues([]byte(text))
		wantError(t, err, want)
	}
}
