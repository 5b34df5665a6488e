package preflight

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/pinion-fleet/pinion/agent/delivery"
)

func TestSchemaChanges(t *testing.T) {
	const (
		sized   = `{type: object, properties: {size: {type: integer}}}`
		removed = " is removed, and objects would lose it"
	)
	for name, tc := range map[string]struct {
		before, after string
		want          []string
	}{
		"none":          {sized, sized, nil},
		"field added":   {sized, `{type: object, properties: {size: {type: integer}, shape: {type: string}}}`, nil},
		"field removed": {sized, `{type: object}`, []string{"FieldRemoved: in v1, the field spec.size" + removed}},
		"removed from a list's items": {
			`{type: array, items: ` + sized + `}`, `{type: array, items: {type: object}}`, []string{"FieldRemoved: in v1, the field spec[*].size" + removed},
		},
		"removed but preserved": {sized, `{type: object, x-kubernetes-preserve-unknown-fields: true}`, nil},
		"fields become a map":   {sized, `{type: object, additionalProperties: {type: integer}}`, nil},
		"map becomes fields":    {`{type: object, additionalProperties: {type: integer}}`, sized, []string{"FieldRemoved: in v1, the field spec.*" + removed}},
		"retyped": {
			sized, `{type: object, properties: {size: {type: string}}}`, []string{"FieldRetyped: in v1, the field spec.size changes from integer to string"},
		},
		"narrowed":          {`{x-kubernetes-int-or-string: true}`, `{type: string}`, []string{"FieldRetyped: in v1, the field spec changes from integer or string to string"}},
		"widened to number": {sized, `{type: object, properties: {size: {type: number}}}`, nil},
		"widened to either": {sized, `{type: object, properties: {size: {x-kubernetes-int-or-string: true}}}`, nil},
		"required": {
			sized, `{type: object, required: [size], properties: {size: {type: integer}}}`, []string{"FieldRequired: in v1, the field spec.size becomes required"},
		},
		"required with a default": {sized, `{type: object, required: [size], properties: {size: {type: integer, default: 0}}}`, nil},
		"required in a new optional object": {
			sized, `{type: object, properties: {size: {type: integer}, lid: {type: object, required: [a], properties: {a: {type: string}}}}}`, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, checkObjects(planOf(delivery.Write{Live: widgets(tc.before), Object: widgets(tc.after)})), tc.want...)
			expect(t, checkObjects(planOf(delivery.Write{Live: widgets(tc.before), Object: widgets(tc.after), Left: true})))
		})
	}
}

func TestVersionsAndScope(t *testing.T) {
	live, next := delivery.AsCRD(widgets(`{type: object}`)), delivery.AsCRD(widgets(`{type: object}`))
	live.Spec.Versions = append(live.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: "v1beta1", Served: true})
	expect(t, compareCRDs(live, next))

	live.Status.StoredVersions = append(live.Status.StoredVersions, "v1beta1")
	next.Spec.Scope = apiextensionsv1.ClusterScoped
	expect(t, compareCRDs(live, next),
		"ScopeChanged: its scope changes from Namespaced to Cluster",
		"StoredVersionDropped: the version v1beta1 is dropped, and objects may still be stored in it")
}
