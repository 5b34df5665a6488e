package drift

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// change is a place at which a live object differs from the chart's.
type change struct {
	path string
	// adopt puts the live value, or nil for none, in the place of the chart's.
	adopt func()
}

func pathsOf(changes []change) []string {
	var paths []string
	for _, c := range changes {
		paths = append(paths, c.path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// changedFields returns, in order, the paths at which live has drifted.
func (e Expected) changedFields(live *unstructured.Unstructured) []string {
	_, changes := e.changes(live)
	return slices.DeleteFunc(pathsOf(changes), e.ignores)
}

// changes returns the chart's fields, and where others have changed them.
func (e Expected) changes(live *unstructured.Unstructured) (want map[string]any, changes []change) {
	// At another version of its API an object has other fields.
	if live.GetAPIVersion() != e.APIVersion || json.Unmarshal(e.fields, &want) != nil {
		return nil, nil
	}
	m := managersOf(live)
	changes = compareMap("", want, live.Object, m)
	if preserved := preservedIn(live); len(preserved) > 0 {
		byValue := compareMap("", want, live.Object, managers{others: slices.Concat(m.helm, m.others)})
		changes = append(changes, slices.DeleteFunc(byValue, func(c change) bool { return !slices.Contains(preserved, c.path) })...)
	}
	return want, changes
}

func (e Expected) ignores(path string) bool {
	// No step can shrink a claim.
	return e.kept.covers(path) || (e.Kind == kubeobj.ClaimKind && path == "spec.resources.requests.storage")
}

// compare returns the changes at and below a path. replace puts another value in the place of want.
func compare(path string, want, got any, m managers, replace func(any)) []change {
	wantMap, isMap := want.(map[string]any)
	wantList, isList := want.([]any)
	whole := change{path: path, adopt: func() { replace(runtime.DeepCopyJSONValue(got)) }}
	switch {
	case empty(want), got == nil && m.helmOwns():
		return nil
	case isMap && (!m.isAtomic() || empty(got)):
		gotMap, _ := got.(map[string]any)
		return compareMap(path+".", wantMap, gotMap, m)
	case isList && !m.isAtomic() && !empty(got):
		gotList, _ := got.([]any)
		return compareList(whole, wantList, gotList, m)
	case m.helmOwns() && (!isList || !empty(got)):
		return nil
	case contains(got, withoutBundles(want)) && !narrowed(path, wantMap, got):
		return nil
	default:
		return []change{whole}
	}
}

func compareMap(prefix string, want, got map[string]any, m managers) []change {
	var changes []change
	for key, value := range want {
		changes = append(changes, compare(prefix+key, value, got[key], m.child("f:"+key), func(live any) { want[key] = live })...)
	}
	return changes
}

// compareList compares lists by their keys. whole is the change to report for a list that has none.
func compareList(whole change, want, got []any, m managers) []change {
	keys := m.listKeys()
	if keys == nil {
		// A set, or a list of which managedFields say nothing: others may have added to it.
		if slices.ContainsFunc(want, func(w any) bool { return !slices.ContainsFunc(got, func(g any) bool { return contains(g, w) }) }) {
			return []change{whole}
		}
		return nil
	}
	var changes []change
	for i, item := range want {
		// Of two items with one key, such as a repeated variable, managedFields describe neither.
		same := func(other any) bool { return sameKey(item, other, keys) }
		at, managed := itemPath(whole.path, i, item), m.item(item, keys)
		switch found := slices.IndexFunc(got, same); {
		case found < 0 && !managed.helmOwns():
			changes = append(changes, change{path: at, adopt: func() { want[i] = nil }})
		case found >= 0 && !slices.ContainsFunc(want[:i], same) && !slices.ContainsFunc(want[i+1:], same):
			changes = append(changes, compare(at, item, got[found], managed, func(live any) { want[i] = live })...)
		}
	}
	return changes
}

// itemPath gives an item by its name if it has one, and else by its place in the chart.
func itemPath(list string, index int, item any) string {
	if name := nameOf(item); name != "" {
		return list + "[" + name + "]"
	}
	return fmt.Sprintf("%s[%d]", list, index)
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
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
