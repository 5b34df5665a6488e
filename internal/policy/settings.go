package policy

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/patch"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// CheckPin returns what is wrong with a pin's settings, its desired version apart.
func CheckPin(pin *v1alpha1.AddOnPinSpec) field.ErrorList {
	spec := field.NewPath("spec")
	errs := slices.Concat(
		CheckVersion(spec.Child("adoptFrom"), pin.AdoptFrom),
		CheckVersion(spec.Child("valuesFor"), pin.ValuesFor),
		checkRange(spec.Child("waiveFor"), pin.WaiveFor),
		checkSelector(spec.Child("ingressNodes"), pin.IngressNodes),
		checkSelector(spec.Child("storageNodes"), pin.StorageNodes),
		patch.Check(pin.Patches, spec.Child("patches")),
	)
	if profile := pin.Profile; profile != nil {
		at := spec.Child("profile")
		errs = slices.Concat(errs, patch.Check(profile.Patches, at.Child("patches")), patch.CheckImages(profile.Images, at.Child("images")))
	}
	if pin.Override != nil {
		errs = append(errs, CheckVersion(spec.Child("override", "version"), pin.Override.Version)...)
	}
	if err := values.Check(pin.Values); err != nil {
		errs = append(errs, Invalid(spec.Child("values"), err.Error()))
	}
	return slices.Concat(errs, checkSize(spec, pin), CheckWaivers(spec.Child("waive"), pin.Waive))
}

// checkSize bounds a pin's settings as a whole, since its status keeps several targets.
func checkSize(spec *field.Path, pin *v1alpha1.AddOnPinSpec) field.ErrorList {
	patches, layers := pin.Patches, []v1alpha1.ValuesLayer{{Values: pin.Values}}
	if pin.Profile != nil {
		patches, layers = slices.Concat(pin.Profile.Patches, patches), slices.Concat(pin.Profile.Layers, layers)
	} else if len(patches) == 0 {
		return nil // values.Check has the same bound
	}
	size := 0
	for _, layer := range layers {
		if layer.Values != nil {
			size += len(layer.Values.Raw)
		}
	}
	for _, one := range patches {
		size += len(one.Patch)
	}
	switch {
	case size > v1alpha1.MaxValuesBytes:
		return field.ErrorList{Invalid(spec, fmt.Sprintf("the values and patches of the pin and its profile take %d KiB, over the limit of %d KiB: move large files into the chart or into a Secret",
			(size+1023)>>10, v1alpha1.MaxValuesBytes>>10))}
	case len(patches) > v1alpha1.MaxPatches:
		return field.ErrorList{Invalid(spec, fmt.Sprintf("the pin and its profile have %d patches, over the limit of %d: join some", len(patches), v1alpha1.MaxPatches))}
	default:
		return nil
	}
}

// CheckWaivers refuses the waivers that name no check.
func CheckWaivers(path *field.Path, waivers v1alpha1.Waivers) (errs field.ErrorList) {
	for i, name := range waivers {
		if !slices.Contains(v1alpha1.Checks, name) {
			errs = append(errs, field.NotSupported(path.Index(i), name, v1alpha1.Checks))
		}
	}
	return errs
}

// CheckVersion refuses a version that is given, and is no exact one.
func CheckVersion(path *field.Path, v v1alpha1.Version) field.ErrorList {
	if _, err := version.Parse(v); v != "" && err != nil {
		return field.ErrorList{Invalid(path, err.Error())}
	}
	return nil
}

func checkRange(path *field.Path, r v1alpha1.Range) field.ErrorList {
	if _, err := version.ParseRange(r); err != nil {
		return field.ErrorList{Invalid(path, err.Error())}
	}
	return nil
}

func checkPath(at *field.Path, path v1alpha1.ValuePath) field.ErrorList {
	if path != "" && slices.Contains(values.Keys(path), "") {
		return field.ErrorList{field.Invalid(at, path, "has an empty key: write a path such as image.tag")}
	}
	return nil
}

// checkSelector finds the position of a fault as the end of the longest list of
// requirements that does parse.
func checkSelector(path *field.Path, selector string) field.ErrorList {
	_, err := labels.Parse(selector)
	if err == nil {
		return nil
	}
	good := strings.LastIndex(selector, ",")
	for ; good >= 0; good = strings.LastIndex(selector[:good], ",") {
		if _, err := labels.Parse(selector[:good]); err == nil {
			break
		}
	}
	return field.ErrorList{field.Invalid(path, selector,
		fmt.Sprintf(`is not a label selector from position %d (%v): write one such as "role=ingress" or "zone in (a,b)"`, good+2, err))}
}
