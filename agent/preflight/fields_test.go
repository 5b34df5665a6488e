package preflight

import (
	"context"
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const (
	sized       = `{type: object, properties: {size: {type: integer}}}`
	sizeRemoved = "FieldRemoved: in v1, the field spec.size is removed, and objects would lose it"
)

// oneWidget is a cluster that has one object, or that cannot list any if it is nil.
type oneWidget struct {
	client.Reader
	widget *unstructured.Unstructured
}

func (c oneWidget) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if c.widget == nil {
		return errors.New("conversion webhook failed")
	}
	list.(*unstructured.UnstructuredList).Items = []unstructured.Unstructured{*c.widget}
	return nil
}

func widgetWith(spec string) *unstructured.Unstructured {
	return object(`{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: shop, name: mine}, spec: %s}`, spec)
}

func fieldFindings(t *testing.T, widget *unstructured.Unstructured, writes ...delivery.Write) []v1alpha1.Finding {
	plan := planOf(writes...)
	return checkFields(t.Context(), oneWidget{widget: widget}, plan, crdChangesOf(plan))
}

func TestASchemaChangeBlocksOnlyIfItHarmsAnObject(t *testing.T) {
	const removed = " is removed, and objects would lose it"
	for name, tc := range map[string]struct {
		before, after string
		// harmed and spared are specs. want is the finding for the first.
		harmed, spared, want string
	}{
		"none":          {before: sized, after: sized, spared: `{size: 1}`},
		"field added":   {before: sized, after: `{type: object, properties: {size: {type: integer}, shape: {type: string}}}`, spared: `{size: 1}`},
		"field removed": {sized, `{type: object}`, `{size: 1}`, `{}`, sizeRemoved},
		"field with a default removed": {
			`{type: object, properties: {size: {type: integer, default: 1}}}`, `{type: object}`, `{size: 2}`, `{size: 1}`, sizeRemoved,
		},
		"removed from a list's items": {
			`{type: array, items: ` + sized + `}`, `{type: array, items: {type: object}}`,
			`[{}, {size: 1}]`, `[{}]`, "FieldRemoved: in v1, the field spec[*].size" + removed,
		},
		"removed but preserved": {before: sized, after: `{type: object, x-kubernetes-preserve-unknown-fields: true}`, spared: `{size: 1}`},
		"fields become a map":   {before: sized, after: `{type: object, additionalProperties: {type: integer}}`, spared: `{size: 1}`},
		"map becomes fields": {
			`{type: object, additionalProperties: {type: integer}}`, sized, `{a: 1}`, `{}`, "FieldRemoved: in v1, the field spec.*" + removed,
		},
		"retyped": {
			sized, `{type: object, properties: {size: {type: string}}}`,
			`{size: 1}`, `{}`, "FieldRetyped: in v1, the field spec.size changes from integer to string",
		},
		"narrowed": {
			`{x-kubernetes-int-or-string: true}`, `{type: string}`, `1`, `one`, "FieldRetyped: in v1, the field spec changes from integer or string to string",
		},
		"widened to number": {before: sized, after: `{type: object, properties: {size: {type: number}}}`, spared: `{size: 1}`},
		"widened to either": {before: sized, after: `{type: object, properties: {size: {x-kubernetes-int-or-string: true}}}`, spared: `{size: 1}`},
		"required": {
			sized, `{type: object, required: [size], properties: {size: {type: integer}}}`,
			`{}`, `{size: 1}`, "FieldRequired: in v1, the field spec.size becomes required",
		},
		"required with a default": {before: sized, after: `{type: object, required: [size], properties: {size: {type: integer, default: 0}}}`, spared: `{}`},
		"required in a new optional object": {
			before: sized, spared: `{}`,
			after: `{type: object, properties: {size: {type: integer}, lid: {type: object, required: [a], properties: {a: {type: string}}}}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			crd := delivery.Write{Live: widgets(tc.before), Object: widgets(tc.after)}
			expect(t, fieldFindings(t, widgetWith(tc.spared), crd))
			if tc.harmed != "" {
				expect(t, fieldFindings(t, widgetWith(tc.harmed), crd), tc.want)
			}
		})
	}
}

func TestWhichObjectsCountForASchemaChange(t *testing.T) {
	crd, widget := delivery.Write{Live: widgets(sized), Object: widgets(`{type: object}`)}, widgetWith(`{size: 1}`)
	if found := fieldFindings(t, widget, crd); len(found) != 1 || !strings.Contains(found[0].Remedy, "Widget shop/mine") {
		t.Errorf("got %+v, want a finding that names the object", found)
	}
	t.Run("those that cannot be read", func(t *testing.T) { expect(t, fieldFindings(t, nil, crd), sizeRemoved) })
	t.Run("not one that the step writes", func(t *testing.T) {
		expect(t, fieldFindings(t, widget, crd, delivery.Write{Object: widgetWith(`{}`)}))
	})
	t.Run("one that the step keeps without writing it", func(t *testing.T) {
		plan := planOf(crd)
		plan.Installed, plan.Spared = []*unstructured.Unstructured{widget}, []kubeobj.Ref{kubeobj.RefOf(widget)}
		expect(t, checkFields(t.Context(), oneWidget{widget: widget}, plan, crdChangesOf(plan)), sizeRemoved)
	})
	t.Run("one that the step writes and a person has edited", func(t *testing.T) {
		edited := widget.DeepCopy()
		edited.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "kubectl-edit", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:size":{}}}`)}})
		expect(t, fieldFindings(t, edited, crd, delivery.Write{Object: widgetWith(`{}`)}), sizeRemoved)
	})
	t.Run("not one that the step writes, and whose status has a field named spec", func(t *testing.T) {
		served := widget.DeepCopy()
		served.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "operator", FieldsV1: metav1.NewFieldsV1(`{"f:status":{"f:spec":{}}}`)}})
		expect(t, fieldFindings(t, served, crd, delivery.Write{Object: widgetWith(`{}`)}))
	})
	t.Run("none if the CRD stays as it is", func(t *testing.T) {
		expect(t, fieldFindings(t, widget, delivery.Write{Live: crd.Live, Object: crd.Object, Left: true}))
	})
	t.Run("not their status", func(t *testing.T) {
		for _, o := range []*unstructured.Unstructured{crd.Live, crd.Object, widget} {
			text, _ := o.MarshalJSON()
			renamed := strings.NewReplacer(`"properties":{"spec"`, `"properties":{"status"`, `"spec":{"size"`, `"status":{"size"`).Replace(string(text))
			if err := o.UnmarshalJSON([]byte(renamed)); err != nil {
				t.Fatal(err)
			}
		}
		expect(t, fieldFindings(t, widget, crd))
	})
}
