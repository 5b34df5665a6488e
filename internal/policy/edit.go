package policy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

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

// RouteOf returns the versions through which an edit takes a pin, or why it may
// not ask for its version. kubernetes and catalog are as in a Journey.
func (o Offer) RouteOf(e Edit, kubernetes string, catalog v1alpha1.AddOnCatalogSpec) ([]v1alpha1.Version, *Refusal) {
	spec, status := e.New.Spec, &e.Old.Status
	target, refusal := o.Choose(Move{To: spec.DesiredVersion, Current: status.CurrentVersion, Standing: e.Restores(), Location: spec.Location})
	if refusal != nil {
		return nil, refusal
	}
	// While a first install has not succeeded, overrides were written for its version.
	if status.CurrentVersion == "" && sameValues(e.Old.Spec.Values, spec.Values) {
		spec.ValuesFor = cmp.Or(spec.ValuesFor, e.Old.Spec.DesiredVersion)
	}
	path, refusal := o.Route(Journey{Spec: &spec, Status: status, Waived: Waived(e.New), From: status.CurrentVersion, Kubernetes: kubernetes, Catalog: catalog}, target)
	if refusal != nil && refusal.Reason == v1alpha1.ReasonUnsupportedKubernetes && kubernetes == "" {
		// The cluster has not joined yet; the hub asks again when it has.
		refusal = nil
	}
	if refusal != nil && refusal.Finding != nil {
		if lapsed := Lapsed(e.New, refusal.Finding.Name); lapsed != "" {
			refusal.Message += ". " + lapsed
		}
	}
	return Versions(path), refusal
}

// FaultsOf returns the faults that an edit brings into a pin's settings.
func (o Offer) FaultsOf(e Edit) field.ErrorList {
	release := o.Release(e.New.Spec.DesiredVersion)
	faults := func(spec *v1alpha1.AddOnPinSpec) field.ErrorList {
		errs := CheckPin(spec)
		if release == nil || e.Restores() {
			return errs
		}
		// The release that adoptFrom names may yet be created.
		if refusal := o.Unsupported(spec, release); refusal != nil && refusal.Reason != v1alpha1.ReasonUnknownVersion {
			errs = append(errs, Invalid(field.NewPath("spec"), refusal.Message))
		}
		return errs
	}
	before := faults(&e.Old.Spec)
	return slices.DeleteFunc(faults(&e.New.Spec), func(fault *field.Error) bool {
		return slices.ContainsFunc(before, func(known *field.Error) bool { return known.Error() == fault.Error() })
	})
}
