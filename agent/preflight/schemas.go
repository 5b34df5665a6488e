package preflight

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

type props = apiextensionsv1.JSONSchemaProps

// fieldChange is a change of a schema that would prune or invalidate some objects.
type fieldChange struct {
	check v1alpha1.Check
	// what and remedy are parts of a finding.
	what, remedy string
	harms        func(object map[string]any) bool
}

// fieldPath is a place in a schema.
type fieldPath struct {
	text string
	// values returns all that an object has there.
	values func(object map[string]any) []any
}

func (p fieldPath) below(suffix string, children func(parent any) []any) fieldPath {
	return fieldPath{strings.TrimPrefix(p.text+suffix, "."), func(object map[string]any) (values []any) {
		for _, parent := range p.values(object) {
			values = append(values, children(parent)...)
		}
		return slices.DeleteFunc(values, func(value any) bool { return value == nil })
	}}
}

func (p fieldPath) field(name string) fieldPath {
	return p.below("."+name, func(parent any) []any { return []any{fieldsOf(parent)[name]} })
}

func (p fieldPath) entries() fieldPath {
	return p.below(".*", func(parent any) []any { return slices.Collect(maps.Values(fieldsOf(parent))) })
}

func (p fieldPath) items() fieldPath {
	return p.below("[*]", func(parent any) []any {
		list, _ := parent.([]any)
		return list
	})
}

// has returns a test of whether an object has a matching value there.
func (p fieldPath) has(matches func(value any) bool) func(object map[string]any) bool {
	return func(object map[string]any) bool { return slices.ContainsFunc(p.values(object), matches) }
}

func fieldsOf(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}

// fieldChanges compares two schemas of one version of a CRD.
func fieldChanges(before, after *props) []fieldChange {
	return compareSchemas(fieldPath{values: func(object map[string]any) []any { return []any{object} }}, before, after)
}

// compareSchemas compares a field that both have. It never enters a new one, whose
// required fields bind no object that exists.
func compareSchemas(path fieldPath, before, after *props) (changes []fieldChange) {
	if before == nil || after == nil {
		return nil
	}
	if from, to := typeOf(before), typeOf(after); !includesType(to, from) {
		return []fieldChange{{
			check: v1alpha1.CheckFieldRetyped, what: fmt.Sprintf("%s changes from %s to %s", path.text, from, to),
			remedy: "Keep the type, or take the field out of",
			harms:  path.has(func(value any) bool { return !includesType(to, typeOfValue(value)) }),
		}}
	}
	for _, name := range after.Required {
		if !slices.Contains(before.Required, name) && after.Properties[name].Default == nil && !exempt(path, after, name) {
			changes = append(changes, fieldChange{
				check: v1alpha1.CheckFieldRequired, what: path.field(name).text + " becomes required",
				remedy: "Give the field a default, or set it in",
				harms:  path.has(func(parent any) bool { return fieldsOf(parent)[name] == nil }),
			})
		}
	}

	others := valuesOf(after)
	open := ptr.Deref(after.XPreserveUnknownFields, false) || (after.AdditionalProperties != nil && after.AdditionalProperties.Allows)
	descend := func(path fieldPath, before, after *props) {
		if after == nil && !open {
			changes = append(changes, fieldChange{
				check: v1alpha1.CheckFieldRemoved, what: path.text + " is removed, and objects would lose it",
				remedy: "Keep the field, or take it out of",
				harms:  path.has(func(value any) bool { return !isDefault(before, value) }),
			})
		}
		changes = append(changes, compareSchemas(path, before, after)...)
	}
	for _, name := range slices.Sorted(maps.Keys(before.Properties)) {
		if exempt(path, after, name) {
			continue
		}
		counterpart := others
		if field, kept := after.Properties[name]; kept {
			counterpart = &field
		}
		descend(path.field(name), new(before.Properties[name]), counterpart)
	}
	if values := valuesOf(before); values != nil {
		descend(path.entries(), values, others)
	}
	if before.Items != nil && after.Items != nil {
		changes = append(changes, compareSchemas(path.items(), before.Items.Schema, after.Items.Schema)...)
	}
	return changes
}

// isDefault reports whether the API server would have filled a value in by itself.
func isDefault(schema *props, value any) bool {
	text, err := json.Marshal(value)
	return err == nil && schema.Default != nil && bytes.Equal(text, schema.Default.Raw)
}

func typeOfValue(value any) string {
	switch value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case int64:
		return "integer"
	case float64:
		return "number"
	case []any:
		return "array"
	default:
		return "object"
	}
}

// exempt reports whether a field holds nothing of a user's: the API server looks after it
// whatever the schema says, or it is the status, which the add-on writes itself.
func exempt(path fieldPath, parent *props, name string) bool {
	if path.text == "" && name == "status" {
		return true
	}
	return (path.text == "" || parent.XEmbeddedResource) && (name == "apiVersion" || name == "kind" || name == "metadata")
}

// valuesOf returns the schema of a map's values, if it is a map.
func valuesOf(p *props) *props {
	if p.AdditionalProperties == nil {
		return nil
	}
	return p.AdditionalProperties.Schema
}

const (
	anyType     = "any type"
	intOrString = "integer or string"
)

func typeOf(p *props) string {
	if p.XIntOrString {
		return intOrString
	}
	return cmp.Or(p.Type, anyType)
}

// includesType reports whether every value of one type is also of another.
func includesType(wide, narrow string) bool {
	return wide == narrow || wide == anyType || (wide == "number" && narrow == "integer") ||
		(wide == intOrString && (narrow == "integer" || narrow == "string"))
}
