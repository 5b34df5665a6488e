// Package values reads, merges and compares Helm values. No function changes
// its arguments.
package values

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Values is a tree of JSON values. A nil tree is an empty one.
type Values map[string]any

// FromRaw reads the values field of a spec, which may be nil.
func FromRaw(raw *runtime.RawExtension) (Values, error) {
	if raw == nil || len(raw.Raw) == 0 {
		return nil, nil
	}
	var v Values
	if err := utiljson.Unmarshal(raw.Raw, &v); err != nil {
		return nil, errors.New("values must be a map of keys to values")
	}
	return v, nil
}

// Check returns an error if the values field of a release or pin is unusable.
func Check(raw *runtime.RawExtension) error {
	if raw != nil && len(raw.Raw) > v1alpha1.MaxValuesBytes {
		return fmt.Errorf("values take %d KiB, over the limit of %d KiB: move large files into the chart or into valuesFrom",
			(len(raw.Raw)+1023)>>10, v1alpha1.MaxValuesBytes>>10)
	}
	_, err := FromRaw(raw)
	return err
}

// Raw returns the values as the field of a spec: nil if there are none, and
// otherwise the same bytes for equal values.
func (v Values) Raw() *runtime.RawExtension {
	if len(v) == 0 {
		return nil
	}
	return &runtime.RawExtension{Raw: v.JSON()}
}

// JSON returns the same bytes for equal values.
func (v Values) JSON() []byte {
	if len(v) == 0 {
		return []byte("{}")
	}
	data, err := json.Marshal(v)
	if err != nil {
		// Every tree comes from decoding JSON or YAML as JSON.
		panic(fmt.Sprintf("values hold something that is not JSON: %v", err))
	}
	return data
}

// Merge lays over on top of base, as Helm does with two values files: maps are
// merged and anything else is replaced. A null is kept, so that it can remove
// a chart's default.
func Merge(base, over Values) Values {
	merged := make(Values, len(base)+len(over))
	maps.Copy(merged, base)
	for key, value := range over {
		below, belowIsMap := merged[key].(map[string]any)
		above, aboveIsMap := value.(map[string]any)
		if belowIsMap && aboveIsMap {
			value = map[string]any(Merge(below, above))
		}
		merged[key] = value
	}
	return merged
}

// Dropped returns, sorted, the dotted paths that old sets and next says nothing about.
func Dropped(old, next Values) []string {
	var paths []string
	for key, value := range old {
		stated, ok := next[key]
		below, belowIsMap := value.(map[string]any)
		above, aboveIsMap := stated.(map[string]any)
		switch {
		case belowIsMap && (aboveIsMap || !ok):
			for _, path := range Dropped(below, above) {
				paths = append(paths, escape(key)+"."+path)
			}
		case !ok:
			paths = append(paths, escape(key))
		}
	}
	slices.Sort(paths)
	return paths
}

// Differing returns, sorted, the dotted paths at which v has a value that other lacks or has otherwise.
func Differing(v, other Values) []string {
	var paths []string
	for key, value := range v {
		if below, isMap := value.(map[string]any); isMap {
			beside, _ := other[key].(map[string]any)
			for _, path := range Differing(below, beside) {
				paths = append(paths, escape(key)+"."+path)
			}
		} else if !bytes.Equal(Values{key: value}.JSON(), Values{key: other[key]}.JSON()) {
			paths = append(paths, escape(key))
		}
	}
	slices.Sort(paths)
	return paths
}

// Scalars returns every string and number in the tree, as text.
func (v Values) Scalars() []string {
	var found []string
	var walk func(any)
	walk = func(node any) {
		switch node := node.(type) {
		case map[string]any:
			for _, child := range node {
				walk(child)
			}
		case []any:
			for _, child := range node {
				walk(child)
			}
		case string:
			found = append(found, node)
		default:
			if n, is := numberOf(node); is {
				found = append(found, n.String())
			}
		}
	}
	walk(map[string]any(v))
	return found
}

// Paths returns, sorted, the dotted paths that some values set. They say what is configured without giving a value away.
func Paths(raw *runtime.RawExtension) []string {
	given, _ := FromRaw(raw) // admission has read them
	return Dropped(given, nil)
}
