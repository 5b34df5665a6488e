package compat

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/dashboard/view"
)

func TestTheDashboardsJSON(t *testing.T) {
	now := names{}
	for page, data := range map[string]reflect.Type{
		"fleet":    reflect.TypeFor[view.Overview](),
		"cluster":  reflect.TypeFor[view.ClusterPage](),
		"pin":      reflect.TypeFor[view.PinPage](),
		"addon":    reflect.TypeFor[view.AddOnPage](),
		"rollouts": reflect.TypeFor[view.RolloutList](),
		"rollout":  reflect.TypeFor[view.RolloutPage](),
		"profiles": reflect.TypeFor[view.ProfileList](),
		"profile":  reflect.TypeFor[view.ProfilePage](),
	} {
		now.addType(page, data, reflect.TypeFor[v1alpha1.AddOnPinStatus](), reflect.TypeFor[v1alpha1.Findings]())
	}
	pin(t, "dashboard.txt", now)
}

// addType adds the JSON paths of a Go type. It does not look into Kubernetes'
// own types, nor into the opaque ones.
func (n names) addType(name string, goType reflect.Type, opaque ...reflect.Type) {
	switch kind := goType.Kind(); {
	case kind == reflect.Pointer:
		n.addType(name, goType.Elem(), opaque...)
	case goType == reflect.TypeFor[[]byte]():
		n[name] = shape{Type: "string"} // JSON has it in base64
	case kind == reflect.Slice:
		n[name] = shape{Type: "array"}
		n.addType(name+"[]", goType.Elem(), opaque...)
	case goType.Implements(reflect.TypeFor[json.Marshaler]()):
		n[name] = shape{Type: goType.Name()}
	case kind == reflect.Struct || kind == reflect.Map:
		n[name] = shape{Type: "object"}
		if kind == reflect.Struct && !strings.HasPrefix(goType.PkgPath(), "k8s.io/") && !slices.Contains(opaque, goType) {
			n.addFields(name, goType, append(slices.Clip(opaque), goType))
		}
	default:
		n[name] = shape{Type: strings.TrimRight(kind.String(), "0123456789")}
	}
}

func (n names) addFields(name string, goType reflect.Type, opaque []reflect.Type) {
	for field := range goType.Fields() {
		switch key, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case key == "" && field.Anonymous:
			n.addFields(name, field.Type, opaque)
		case key == "" && field.IsExported():
			n.addType(name+"."+field.Name, field.Type, opaque...)
		case key != "" && key != "-":
			n.addType(name+"."+key, field.Type, opaque...)
		}
	}
}
