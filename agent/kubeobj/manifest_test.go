package kubeobj

import (
	"strings"
	"testing"
)

func TestObjectsIn(t *testing.T) {
	for name, tc := range map[string]struct{ manifest, want string }{
		"documents, in order":       {"kind: A\n---\nkind: B\n", "A B"},
		"comments and empty ones":   {"---\n# Source: a.yaml\n---\nnull\n---\nnote: no kind\n---\nkind: A\n", "A"},
		"lists within lists":        {"{kind: List, items: [{kind: A}, {kind: List, items: [{kind: B}]}]}", "A B"},
		"an empty list with a name": {"{kind: List, metadata: {name: a}, items: []}", ""},
		"nothing after a bad one":   {"kind: A\n---\n[\n---\nkind: B\n", "A error"},
		"a document that is no map": {"words", "error"},
	} {
		var got []string
		for o, err := range ObjectsIn(tc.manifest) {
			if err != nil {
				got = append(got, "error")
			} else {
				got = append(got, o.GetKind())
			}
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestObjectsInKeepsIntegersWhole(t *testing.T) {
	var got int64
	for o, err := range ObjectsIn("{kind: A, size: 9007199254740993}") {
		if err != nil {
			t.Fatal(err)
		}
		got, _ = o.Object["size"].(int64)
	}
	if got != 1<<53+1 {
		t.Errorf("got %d", got)
	}
}
