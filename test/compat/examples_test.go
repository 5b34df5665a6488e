package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/deploy"
)

// eachFile runs a test on the files of every release that match a pattern.
func eachFile(t *testing.T, pattern string, test func(t *testing.T, path string)) {
	t.Helper()
	for _, path := range glob(t, "testdata", "v*", pattern) {
		name, err := filepath.Rel("testdata", path)
		must(t, err)
		t.Run(name, func(t *testing.T) { test(t, path) })
	}
}

// objectsIn returns at least one object.
func objectsIn(t *testing.T, text []byte) []*unstructured.Unstructured {
	t.Helper()
	objects, err := deploy.Decode(bytes.NewReader(text))
	must(t, err)
	if len(objects) == 0 {
		t.Fatal("the example has no object")
	}
	return objects
}

func jsonOf[T any](t *testing.T, value T) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	must(t, err)
	return data
}

// flatten returns each place in a JSON document, with its value if that is a scalar.
func flatten(t *testing.T, root string, document []byte) map[string]string {
	t.Helper()
	places := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			places[path] = "an object"
			for key, member := range value {
				walk(path+"."+key, member)
			}
		case []any:
			places[path] = fmt.Sprintf("a list of %d", len(value))
			for i, item := range value {
				walk(fmt.Sprintf("%s[%d]", path, i), item)
			}
		default:
			places[path] = string(jsonOf(t, value))
		}
	}
	var value any
	must(t, json.Unmarshal(document, &value))
	walk(root, value)
	return places
}

// requireWhole fails for each part of a stored document that did not come back.
// A later release may add to it, such as a new field's default.
func requireWhole(t *testing.T, name string, stored, got []byte) {
	t.Helper()
	before, after := flatten(t, name, stored), flatten(t, name, got)
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if value, kept := after[path]; !kept {
			t.Errorf("This breaks stored data: %s was %s, and is lost", path, before[path])
		} else if value != before[path] {
			t.Errorf("This breaks stored data: %s was %s, and came back as %s", path, before[path], value)
		}
	}
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// strike removes the fields that a document has.
func (n names) strike(t *testing.T, root string, document []byte) {
	t.Helper()
	for path := range flatten(t, root, document) {
		delete(n, listIndex.ReplaceAllString(path, "[]"))
	}
}
