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
		"a: &x {b: 1, c: 1}\nd: &z {c: 2}\ne:\n  <<: *x\n  <<: *z\n  f: 3\n":        `{"a":{"b":1,"c":1},"d":{"c":2},"e":{"b":1,"c":2,"f":3}}`,
		"a: 9007199254740993\nb: [-9223372036854775808]\nc: '18446744073709551615'": `{"a":9007199254740993,"b":[-9223372036854775808],"c":"18446744073709551615"}`,
		`{"a": "\/ \ud83d\ude00"}`: `{"a":"/ 😀"}`,
	} {
		if got, err := ParseValues([]byte(text)); err != nil || string(got.JSON()) != want {
			t.Errorf("%q: got %s, %v; want %s", text, got.JSON(), err, want)
		}
	}
}

func TestParseValuesRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"image:\n  tag: 1.10\n": `line 2: tag: 1.10 would be read as the number 1.1: write "1.10"`,
		"a: 1\na: 2\n":          `line 2: mapping key "a" already defined`,
		"a: &x {b: 1}\nc: {<<: *x, <<: *x, d: 1, d: 2}": `mapping key "d" already defined`,
		"a: 1\nb: [18446744073709551615]\n":             "line 2 has a number that is too large",
		"a: 123456789012345678901234567890":             "line 1 has a number that is too large",
		`{"path": "a\/b", "c": 1, "c": 2}`:              `line 1: mapping key "c" already defined`,
		`{"text": "a\nb", "version": 1.0}`:              `line 1: version: 1.0 would be read as the number 1: write "1.0"`,
		"replicas=2\n":                                  "line 1: values must be a map",
		"a: caf\xe9\n":                                  "not UTF-8",
		"a:\n\tb: 1\n":                                  "line 2 is indented with a tab",
		"a:\n\u00a0\u00a0b: 1\n":                        "line 2 is indented with no-break spaces",
		"```yaml\na: 1\n```\n":                          "line 1 is a Markdown fence",
	} {
		_, err := ParseValues([]byte(text))
		wantError(t, err, want)
	}
}
