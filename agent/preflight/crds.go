package preflight

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

type props = apiextensionsv1.JSONSchemaProps

func versionOf(crd *apiextensionsv1.CustomResourceDefinition, name string) *apiextensionsv1.CustomResourceDefinitionVersion {
	for i := range crd.Spec.Versions {
		if crd.Spec.Versions[i].Name == name {
			return &crd.Spec.Versions[i]
		}
	}
	return nil
}

// compareCRDs finds the changes that would strand, prune or invalidate objects that exist.
func compareCRDs(live, next *apiextensionsv1.CustomResourceDefinition) []v1alpha1.Finding {
	c := comparison{object: "CustomResourceDefinition " + live.Name}
	if live.Spec.Scope != next.Spec.Scope {
		c.add(v1alpha1.CheckScopeChanged, "Keep the scope, or give the new kind another name",
			"its scope changes from %s to %s", live.Spec.Scope, next.Spec.Scope)
	}
	for _, stored := range live.Status.StoredVersions {
		if versionOf(next, stored) == nil {
			c.add(v1alpha1.CheckStoredVersionDropped, "Migrate the objects to a version that stays, then remove this one from the CRD's status.storedVersions",
				"the version %s is dropped, and objects may still be stored in it", stored)
		}
	}
	for _, before := range live.Spec.Versions {
		after := versionOf(next, before.Name)
		inUse := before.Served || slices.Contains(live.Status.StoredVersions, before.Name)
		if after != nil && inUse && before.Schema != nil && after.Schema != nil {
			c.version = before.Name
			c.schemas("", before.Schema.OpenAPIV3Schema, after.Schema.OpenAPIV3Schema)
		}
	}
	return c.found
}

type comparison struct {
	object, version string
	found           []v1alpha1.Finding
}

func (c *comparison) add(name v1alpha1.Check, remedy, format string, args ...any) {
	c.found = append(c.found, blocking(name, c.object, remedy, format, args...))
}

// schemas compares a field that both have. It never enters a new one, whose
// required fields bind no object that exists.
func (c *comparison) schemas(path string, before, after *props) {
	if before == nil || after == nil {
		return
	}
	if from, to := typeOf(before), typeOf(after); !holds(to, from) {
		c.add(v1alpha1.CheckFieldRetyped, "Keep the type, or waive this once no object sets the field",
			"in %s, the field %s changes from %s to %s", c.version, path, from, to)
		return
	}
	for _, name := range after.Required {
		if !slices.Contains(before.Required, name) && after.Properties[name].Default == nil && !builtIn(path, after, name) {
			c.add(v1alpha1.CheckFieldRequired, "Give the field a default, or waive this once every object sets it",
				"in %s, the field %s becomes required", c.version, below(path, name))
		}
	}

	others := valuesOf(after)
	open := ptr.Deref(after.XPreserveUnknownFields, false) || (after.AdditionalProperties != nil && after.AdditionalProperties.Allows)
	descend := func(path string, before, after *props) {
		if after == nil && !open {
			c.add(v1alpha1.CheckFieldRemoved, "Keep the field, or waive this once no object needs it",
				"in %s, the field %s is removed, and objects would lose it", c.version, path)
		}
		c.schemas(path, before, after)
	}
	for _, name := range slices.Sorted(maps.Keys(before.Properties)) {
		if builtIn(path, after, name) {
			continue
		}
		counterpart := others
		if field, kept := after.Properties[name]; kept {
			counterpart = &field
		}
		descend(below(path, name), new(before.Properties[name]), counterpart)
	}
	if values := valuesOf(before); values != nil {
		descend(below(path, "*"), values, others)
	}
	if before.Items != nil && after.Items != nil {
		c.schemas(path+"[*]", before.Items.Schema, after.Items.Schema)
	}
}

// builtIn reports whether the API server looks after a field whatever the schema says.
func builtIn(path string, parent *props, name string) bool {
	return (path == "" || parent.XEmbeddedResource) && (name == "apiVersion" || name == "kind" || name == "metadata")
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

// holds reports whether every value of one type is also of another.
func holds(wide, narrow string) bool {
	return wide == narrow || wide == anyType || (wide == "number" && narrow == "integer") ||
		(wide == intOrString && (narrow == "integer" || narrow == "string"))
}

func below(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }
