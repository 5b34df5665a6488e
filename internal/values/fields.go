package values

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Field is one field of an object that has been read from JSON.
type Field struct {
	Path  *field.Path
	Value any
}

// Fields returns those of an object's fields that fit a pattern such as spec.addOns[].values, in
// which [] stands for each item of a list. It passes over whatever has another shape.
func Fields(object map[string]any, pattern string) []Field {
	found := []Field{{Value: object}}
	for step := range strings.SplitSeq(pattern, ".") {
		name, isList := strings.CutSuffix(step, "[]")
		var below []Field
		for _, parent := range found {
			children, _ := parent.Value.(map[string]any)
			if items, _ := children[name].([]any); isList {
				for i, item := range items {
					below = append(below, Field{parent.Path.Child(name).Index(i), item})
				}
			} else if children[name] != nil {
				below = append(below, Field{parent.Path.Child(name), children[name]})
			}
		}
		found = below
	}
	return found
}
