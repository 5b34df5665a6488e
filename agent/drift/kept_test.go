package drift

import (
	"encoding/base64"
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestCede(t *testing.T) {
	certificate := func(n string) string {
		return "{caBundle: " + base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----"+n)) + "}"
	}
	widget := func(spec string) *unstructured.Unstructured {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{apiVersion: example.invalid/v1, kind: Widget, metadata: {name: w}, spec: "+spec+"}"), o); err != nil {
			t.Fatal(err)
		}
		return o
	}
	rules := []v1alpha1.IgnoredFields{{Kind: "Widget", Paths: []v1alpha1.FieldPath{"spec.kept"}}, {Kind: "Widget", Name: "other", Paths: []v1alpha1.FieldPath{"*"}}}
	for name, c := range map[string]struct{ earlier, target, live, want string }{
		"a placeholder was replaced":            {"{caBundle: Cg==}", "{caBundle: Cg==}", certificate("1"), certificate("1")},
		"the chart drops its placeholder":       {"{caBundle: Cg==}", "{}", certificate("1"), certificate("1")},
		"a bundle was put into a list":          {"{to: [{url: a}]}", "{to: [{url: b}]}", "{to: [{url: a, caBundle: x}]}", "{to: [{url: b, caBundle: x}]}"},
		"the chart has a new authority":         {certificate("1"), certificate("2"), certificate("3"), certificate("2")},
		"its placeholder is a certificate":      {certificate("1"), certificate("1"), certificate("3"), certificate("3")},
		"nobody has changed a kept field":       {"{kept: 1}", "{kept: 2}", "{kept: 1}", "{kept: 2}"},
		"someone has":                           {"{kept: {a: 1, b: 1}}", "{kept: {a: 2, b: 2}}", "{kept: {a: 3, b: 1}}", "{kept: {a: 3, b: 2}}"},
		"it has had only a default":             {"{}", "{kept: 2}", "{kept: 1}", "{kept: 2}"},
		"someone has removed it":                {"{kept: 1}", "{kept: 1}", "{}", "{}"},
		"any other field is the chart's to set": {"{keptNot: 1}", "{keptNot: 1}", "{keptNot: 2}", "{keptNot: 1}"},
	} {
		t.Run(name, func(t *testing.T) {
			target := widget(c.target)
			CopyKeptFields(target, widget(c.live), []*unstructured.Unstructured{widget(c.earlier)}, rules)
			if want := widget(c.want); !reflect.DeepEqual(target, want) {
				t.Errorf("got %v, want %v", target, want)
			}
		})
	}
}
