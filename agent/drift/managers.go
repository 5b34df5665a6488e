package drift

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/pinion-fleet/pinion/agent/delivery"
)

// managers is one place in an object, as its managedFields describe it. Each
// node is one manager's FieldsV1 from there down.
type managers struct {
	helm, others []map[string]any
}

func managersOf(live *unstructured.Unstructured) managers {
	var m managers
	field, _, _ := unstructured.NestedFieldNoCopy(live.Object, "metadata", "managedFields")
	entries, _ := field.([]any)
	for _, item := range entries {
		entry, _ := item.(map[string]any)
		if node, _ := entry["fieldsV1"].(map[string]any); entry["manager"] == delivery.HelmManager {
			m.helm = append(m.helm, node)
		} else {
			m.others = append(m.others, node)
		}
	}
	return m
}

// helmOwns reports whether Helm manages this place, or anything in it.
func (m managers) helmOwns() bool { return len(m.helm) > 0 }

// isAtomic reports whether the place is managed as one value.
func (m managers) isAtomic() bool {
	return len(m.helm)+len(m.others) > 0 && len(m.children()) == 0
}

// children returns the names of what is managed directly within this place.
func (m managers) children() []string {
	var children []string
	for _, node := range slices.Concat(m.helm, m.others) {
		children = slices.AppendSeq(children, maps.Keys(node))
	}
	return slices.DeleteFunc(children, func(child string) bool { return child == "." })
}

func (m managers) child(child string) managers {
	descend := func(nodes []map[string]any) (found []map[string]any) {
		for _, node := range nodes {
			if below, ok := node[child].(map[string]any); ok {
				found = append(found, below)
			}
		}
		return found
	}
	return managers{helm: descend(m.helm), others: descend(m.others)}
}

// listKeys returns the fields that identify a list's items, if any do.
func (m managers) listKeys() []string {
	for _, child := range m.children() {
		if key := keyOf(child); key != nil {
			return slices.Sorted(maps.Keys(key))
		}
	}
	return nil
}

// item descends to an item of a list with keys.
func (m managers) item(want any, keys []string) managers {
	for _, child := range m.children() {
		if key := keyOf(child); key != nil && sameKey(want, key, keys) {
			return m.child(child)
		}
	}
	return managers{}
}

// keyOf reads the name of a child such as k:{"name":"app"}, and returns nil for any other.
func keyOf(child string) (key map[string]any) {
	if text, ok := strings.CutPrefix(child, "k:"); !ok || json.Unmarshal([]byte(text), &key) != nil {
		return nil
	}
	return key
}

// sameKey reports whether two items of a list are the same one. A key that the
// chart leaves out has a default, and that of a port's protocol is known.
func sameKey(want, got any, keys []string) bool {
	a, _ := want.(map[string]any)
	b, _ := got.(map[string]any)
	return !slices.ContainsFunc(keys, func(key string) bool {
		if a[key] == nil {
			return key == "protocol" && b[key] != nil && b[key] != "TCP"
		}
		return !contains(b[key], a[key])
	})
}
