package policy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Edit is one write of a pin, by anyone. Its rules judge only what changes, so
// that a pin that has become invalid can still be edited and deleted.
type Edit struct {
	// Old is the stored pin, with its status. It is blank if the edit creates the pin.
	Old, New *v1alpha1.AddOnPin
}

// Creation returns the edit that creates a pin.
func Creation(pin *v1alpha1.AddOnPin) Edit {
	return Edit{Old: &v1alpha1.AddOnPin{Spec: v1alpha1.AddOnPinSpec{DeletionPolicy: v1alpha1.DeletionKeep}}, New: pin}
}

// NewVersion reports whether the edit asks for a version that the pin did not have.
func (e Edit) NewVersion() bool {
	if e.Old.UninstallOnly() || e.New.UninstallOnly() {
		return !e.New.UninstallOnly()
	}
	was := e.Old.Spec.DesiredVersion
	return was == "" || version.Canonical(was) != version.Canonical(e.New.Spec.DesiredVersion)
}

// ChangedFields returns, sorted, the names of the fields in which two specs differ.
func ChangedFields(old, next *v1alpha1.AddOnPinSpec) ([]string, error) {
	was, errWas := runtime.DefaultUnstructuredConverter.ToUnstructured(old)
	is, errIs := runtime.DefaultUnstructuredConverter.ToUnstructured(next)
	if err := cmp.Or(errWas, errIs); err != nil {
		return nil, fmt.Errorf("compare the pin's specs: %w", err)
	}
	names := sets.List(sets.KeySet(was).Union(sets.KeySet(is)))
	return slices.DeleteFunc(names, func(name string) bool { return reflect.DeepEqual(was[name], is[name]) }), nil
}

// Restores reports whether the edit is a restore from a backup. The mark stays on
// a pin for good, and must not exempt every later edit.
func (e Edit) Restores() bool {
	return v1alpha1.Restored(e.New) && v1alpha1.RestoreMark(e.New) != v1alpha1.RestoreMark(e.Old)
}
