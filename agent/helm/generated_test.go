package helm

import (
	"strings"
	"testing"
)

func TestGeneratedKeysAreKept(t *testing.T) {
	// Each pair stands for the generated texts of two renderings.
	first := strings.NewReplacer("<1>", "FreshFreshFresh1", "<2>", "FreshFreshFresh2", "<uuid>", "11111111-aaaa-bbbb", "<ascii>", "f!r#e$s%h")
	second := strings.NewReplacer("<1>", "againagainagainX", "<2>", "againagainagainY", "<uuid>", "22222222-cccc-dddd", "<ascii>", "a^g&a*i(n")
	const one, two = "KeptKeptKeptKep1", "KeptKeptKeptKep2"
	for name, tc := range map[string]struct {
		chart, live, want string
		doubtful          bool
	}{
		"a whole field":         {chart: "<1>", live: "any t-ext", want: "any t-ext"},
		"a given value":         {chart: "given", live: one, want: "given"},
		"an address":            {chart: "postgres://app:<1>@db/app", live: "postgres://app:r0-tated!@db/app", want: "postgres://app:r0-tated!@db/app"},
		"another user":          {chart: "postgres://shop:<1>@db/app", live: "postgres://app:" + one + "@db/app", want: "postgres://shop:" + one + "@db/app"},
		"another host":          {chart: "postgres://app:<1>@store/app", live: "postgres://app:" + one + "@db/app", want: "postgres://app:" + one + "@store/app"},
		"another indent":        {chart: "db:\n    password: <1>", live: "db:\n  password: " + one, want: "db:\n    password: " + one},
		"text between two keys": {chart: `{"a":"<1>","host":"two","b":"<2>"}`, live: `{"a":"` + one + `","host":"one","b":"` + two + `"}`, want: `{"a":"` + one + `","host":"two","b":"` + two + `"}`},
		"a list":                {chart: "- key: <1>\n- key: <2>", live: "- key: " + one + "\n- key: " + two, want: "- key: " + one + "\n- key: " + two},
		"a UUID":                {chart: "id=<uuid>;", live: "id=33333333-eeee-ffff;", want: "id=33333333-eeee-ffff;"},
		"punctuation":           {chart: "password: <ascii>\nport: 2", live: "password: k)e_p\nport: 1", want: "password: k)e_p\nport: 2"},
		"a further key":         {chart: "a: <1>\nb: <2>", live: "a: " + one, want: "a: " + one + "\nb: FreshFreshFresh2"},
		"an item is inserted":   {chart: "- key: <1>\n- key: <2>", live: "- key: " + one, want: "- key: " + one + "\n- key: FreshFreshFresh2", doubtful: true},
		"a setting is renamed":  {chart: "x: 1\nsecret: <1>", live: "x: 1\npassword: " + one, want: "x: 1\nsecret: FreshFreshFresh1", doubtful: true},
	} {
		got, made, sure := keepGenerated(first.Replace(tc.chart), second.Replace(tc.chart), tc.live)
		if got != tc.want || sure == tc.doubtful {
			t.Errorf("%s: got %q, sure: %t", name, got, sure)
		}
		elsewhere := first.Replace(tc.chart)
		for _, s := range made {
			elsewhere = strings.ReplaceAll(elsewhere, s.fresh, s.kept)
		}
		if elsewhere != got {
			t.Errorf("%s: the substitutions give %q", name, elsewhere)
		}
	}
}
