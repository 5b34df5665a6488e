package compat

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

func TestTheCRDs(t *testing.T) {
	now := names{}
	for _, path := range glob(t, checkout, "deploy/chart/definitions/*.yaml") {
		var crd apiextensionsv1.CustomResourceDefinition
		must(t, yaml.UnmarshalStrict(read(t, path), &crd))
		for _, version := range crd.Spec.Versions {
			if !version.Served {
				continue
			}
			name := version.Name + "/" + crd.Spec.Names.Kind
			now.addSchema(name, *version.Schema.OpenAPIV3Schema, false, nil)
			root := now[name]
			root.Has = offersOf(crd, version)
			now[name] = root
		}
	}
	pin(t, "crds.txt", now)
}

func TestTheChartsValues(t *testing.T) {
	var schema apiextensionsv1.JSONSchemaProps
	must(t, json.Unmarshal(read(t, checkout, "deploy/chart/values.schema.json"), &schema))
	now := names{}
	now.addSchema("Values", schema, false, schema.Definitions)
	pin(t, "values.txt", now)
}

// offersOf lists what a kind offers beside its schema.
func offersOf(crd apiextensionsv1.CustomResourceDefinition, version apiextensionsv1.CustomResourceDefinitionVersion) []string {
	has := []string{"name " + crd.Name, "scope " + string(crd.Spec.Scope)}
	for _, name := range crd.Spec.Names.ShortNames {
		has = append(has, "short name "+name)
	}
	for _, category := range crd.Spec.Names.Categories {
		has = append(has, "category "+category)
	}
	if version.Subresources != nil && version.Subresources.Status != nil {
		has = append(has, "subresource status")
	}
	for _, field := range version.SelectableFields {
		has = append(has, "selector "+field.JSONPath)
	}
	for _, column := range version.AdditionalPrinterColumns {
		has = append(has, "column "+column.Name)
	}
	return has
}

// addSchema adds a field and all within it. A list's item is "[]", and a map's value ".*".
func (n names) addSchema(name string, s apiextensionsv1.JSONSchemaProps, required bool, definitions apiextensionsv1.JSONSchemaDefinitions) {
	if s.Ref != nil {
		s = definitions[strings.TrimPrefix(*s.Ref, "#/definitions/")]
	}
	n[name] = shapeOf(s, required)
	for key, property := range s.Properties {
		n.addSchema(name+"."+key, property, slices.Contains(s.Required, key), definitions)
	}
	if s.Items != nil {
		n.addSchema(name+"[]", *s.Items.Schema, false, definitions)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		n.addSchema(name+".*", *s.AdditionalProperties.Schema, false, definitions)
	}
}

func shapeOf(s apiextensionsv1.JSONSchemaProps, required bool) shape {
	// The list and map types decide how server-side apply merges, so they are part of the type.
	kind := append([]string{s.Type, s.Format, ptr.Deref(s.XListType, ""), ptr.Deref(s.XMapType, "")}, s.XListMapKeys...)
	if s.XIntOrString {
		kind = append(kind, "int-or-string")
	}
	out := shape{
		Type:     strings.Join(strings.Fields(strings.Join(kind, " ")), " "),
		Required: required && s.Default == nil,
		Min:      bound(s.Minimum, s.MinLength, s.MinItems, s.MinProperties),
		Max:      bound(s.Maximum, s.MaxLength, s.MaxItems, s.MaxProperties),
	}
	if s.Default != nil {
		out.Default = strings.Trim(string(s.Default.Raw), `"`)
	}
	for _, value := range s.Enum {
		out.Enum = append(out.Enum, strings.Trim(string(value.Raw), `"`))
	}
	if ptr.Deref(s.XPreserveUnknownFields, false) {
		out.Has = []string{"unknown fields"}
	}
	for _, rule := range s.XValidations {
		out.Rules = append(out.Rules, rule.Rule)
	}
	for key, needs := range s.Dependencies {
		out.Rules = append(out.Rules, fmt.Sprint(key, " needs ", needs.Property))
	}
	for rule, applies := range map[string]bool{
		"matches " + s.Pattern: s.Pattern != "",
		"unique items":         s.UniqueItems,
		"no other keys":        s.AdditionalProperties != nil && !s.AdditionalProperties.Allows,
	} {
		if applies {
			out.Rules = append(out.Rules, rule)
		}
	}
	slices.Sort(out.Rules)
	return out
}

// bound returns whichever limit suits the schema's type, or nil.
func bound(number *float64, lengths ...*int64) *float64 {
	for _, length := range lengths {
		if length != nil {
			return new(float64(*length))
		}
	}
	return number
}
