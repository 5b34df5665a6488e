package registry

import (
	"strings"
	"testing"
)

func TestAChartIsFoundHoweverItsIndexIsWritten(t *testing.T) {
	const helm = "apiVersion: v1\nentries:\n  a:\n  - version: 9.0.0\n    notes: |\n      hello:\n\n# remark\n  hello:\n  - version: 1.0.0\n\n  - version: 1.1.0\n  z:\n  - version: 8.0.0\ngenerated: now\n"
	for name, index := range map[string]string{
		"as Helm does":         helm,
		"on Windows":           "\ufeff" + strings.ReplaceAll(helm, "\n", "\r\n"),
		"with a quoted name":   strings.Replace(helm, "\n  hello:", "\n  'hello': # ours", 1),
		"with indented lists":  "---\nentries:\n    a:\n        - version: 9.0.0\n    hello:\n        - version: 1.0.0\n        -\n          version: 1.1.0\n",
		"with an alias":        "entries:\n  a:\n  - &first {version: 1.0.0}\n  hello:\n  - *first\n  - version: 1.1.0\n",
		"in flow style":        "entries:\n  {\n  a:\n   [], hello: [{version: 1.0.0}, {version: 1.1.0}]\n  }\n",
		"after another's name": "other:\n  hello:\n  - version: 7.0.0\n" + helm,
		"as JSON":              `{"entries": {"a": [], "hello": [{"version": "1.0.0"}, {"version": "1.1.0"}]}}`,
	} {
		if got, ok := entriesIn([]byte(index), "hello"); !ok || len(got) != 2 || got[0].Version != "1.0.0" || got[1].Version != "1.1.0" {
			t.Errorf("%s: got %v, %t", name, got, ok)
		}
		if got, ok := entriesIn([]byte(index), "absent"); !ok || len(got) > 0 {
			t.Errorf("%s: for an absent chart, got %v, %t", name, got, ok)
		}
	}
}
