package preflight

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// twinnedValue is a part of an object, and the same part of its twin. Each is nil where it is absent.
type twinnedValue struct {
	value, twin any
}

// difference is a field at which two objects differ. Each value is a scalar, an empty collection or nil.
type difference struct {
	path         string
	before, next twinnedValue
}

func differences(path string, before, next twinnedValue) []difference {
	if reflect.DeepEqual(before.value, next.value) {
		return nil
	}
	left, right := children(path, before.value), children(path, next.value)
	if len(left) == 0 && len(right) == 0 {
		return []difference{{path, before, next}}
	}
	var found []difference
	if scalar(before.value) {
		found = append(found, difference{path, before, twinnedValue{}})
	}
	if scalar(next.value) {
		found = append(found, difference{path, twinnedValue{}, next})
	}
	leftTwins, rightTwins := children(path, before.twin), children(path, next.twin)
	either := maps.Clone(left)
	maps.Copy(either, right)
	for _, child := range slices.Sorted(maps.Keys(either)) {
		found = append(found, differences(child, twinnedValue{left[child], leftTwins[child]}, twinnedValue{right[child], rightTwins[child]})...)
	}
	return found
}

func scalar(value any) bool {
	switch value.(type) {
	case nil, map[string]any, []any:
		return false
	default:
		return true
	}
}

// children returns a value's parts by path. The items of a list go by their
// names if they have any, so that one inserted does not move the others.
func children(path string, value any) map[string]any {
	parts := map[string]any{}
	switch v := value.(type) {
	case map[string]any:
		for key, part := range v {
			parts[strings.TrimPrefix(path+"."+key, ".")] = part
		}
	case []any:
		for i, part := range v {
			item, _ := part.(map[string]any)
			name, named := item["name"].(string)
			if !named || parts[path+"["+name+"]"] != nil {
				name = strconv.Itoa(i)
			}
			parts[path+"["+name+"]"] = part
		}
	}
	return parts
}
