package drift

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// changedFields returns, in order, the paths at which live has drifted.
func (e Expected) changedFields(live *unstructured.Unstructured) []string {
	var want map[string]any
	// At another version of its API an object has other fields.
	if live.GetAPIVersion() != e.APIVersion || json.Unmarshal(e.fields, &want) != nil {
		return nil
	}
	paths := slices.DeleteFunc(compareMap("", want, live.Object, managersOf(live)), e.ignores)
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (e Expected) ignores(path string) bool {
	return slices.ContainsFunc(e.ignored, func(ignored string) bool {
		rest, ok := strings.CutPrefix(path, ignored)
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

func compare(path string, want, got any, m managers) []string {
	wantMap, isMap := want.(map[string]any)
	wantList, isList := want.([]any)
	switch {
	case empty(want), got == nil && m.helms():
		return nil
	case isMap && (!m.whole() || empty(got)):
		gotMap, _ := got.(map[string]any)
		return compareMap(path+".", wantMap, gotMap, m)
	case isList && !m.whole() && !empty(got):
		gotList, _ := got.([]any)
		return compareList(path, wantList, gotList, m)
	case m.helms() && (!isList || !empty(got)):
		return nil
	case contains(got, want) && !narrowed(path, wantMap, got):
		return nil
	default:
		return []string{path}
	}
}

func compareMap(prefix string, want, got map[string]any, m managers) []string {
	var paths []string
	for key, value := range want {
		// Charts put a placeholder there for a controller to replace.
		if key != "caBundle" {
			paths = append(paths, compare(prefix+key, value, got[key], m.at("f:"+key))...)
		}
	}
	return paths
}

func compareList(path string, want, got []any, m managers) []string {
	keys := m.listKeys()
	if keys == nil {
		// A set, or a list of which managedFields say nothing: others may have added to it.
		if slices.ContainsFunc(want, func(w any) bool { return !slices.ContainsFunc(got, func(g any) bool { return contains(g, w) }) }) {
			return []string{path}
		}
		return nil
	}
	var paths []string
	for i, item := range want {
		// Of two items with one key, such as a repeated variable, managedFields describe neither.
		same := func(other any) bool { return sameKey(item, other, keys) }
		at, managed := itemPath(path, i, item), m.item(item, keys)
		switch found := slices.IndexFunc(got, same); {
		case found < 0 && !managed.helms():
			paths = append(paths, at)
		case found >= 0 && !slices.ContainsFunc(want[:i], same) && !slices.ContainsFunc(want[i+1:], same):
			paths = append(paths, compare(at, item, got[found], managed)...)
		}
	}
	return paths
}

// itemPath gives an item by its name if it has one, and else by its place in the chart.
func itemPath(list string, index int, item any) string {
	fields, _ := item.(map[string]any)
	if name, ok := fields["name"].(string); ok {
		return list + "[" + name + "]"
	}
	return fmt.Sprintf("%s[%d]", list, index)
}

// narrowed reports whether a selector has gained a key. Elsewhere that may be a default.
func narrowed(path string, want map[string]any, got any) bool {
	live, _ := got.(map[string]any)
	return len(live) > len(want) && (strings.HasSuffix(path, ".selector") || strings.HasSuffix(path, ".nodeSelector"))
}

// contains reports whether got is want, apart from fields that want lacks.
func contains(got, want any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		got, _ := got.(map[string]any)
		for key, value := range want {
			if !contains(got[key], value) {
				return false
			}
		}
		return true
	case []any:
		got, _ := got.([]any)
		return slices.EqualFunc(got, want, contains)
	case int64:
		return got == want || got == float64(want)
	default:
		return got == want
	}
}

func empty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	default:
		return value == nil
	}
}
