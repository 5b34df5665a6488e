package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Waived returns those of a pin's waivers, and of its profile's, that are for its desired version.
func Waived(pin *v1alpha1.AddOnPin) v1alpha1.Waivers {
	var waived v1alpha1.Waivers
	given := waivedAt(pin)
	for _, check := range pin.Spec.Waive {
		if covers(cmp.Or(pin.Spec.WaiveFor, v1alpha1.Range(given[check])), pin.Spec.DesiredVersion) {
			waived = append(waived, check)
		}
	}
	if profile := pin.Spec.Profile; profile != nil && version.Same(profile.Version, pin.Spec.DesiredVersion) {
		waived = slices.Concat(slices.DeleteFunc(waived, profile.Waive.Has), profile.Waive)
	}
	return waived
}

// covers reports whether a waiver for a version, a range, or "" for any, is for v.
func covers(scope v1alpha1.Range, v v1alpha1.Version) bool {
	if exact, err := version.Parse(scope); err == nil {
		// As a range it would also hold the other builds of that version.
		return version.Same(exact, v)
	}
	return scope == "" || version.In(v, scope)
}

// waivedAt returns the versions at which waivers were given. One that is absent was
// given at the pin's desired version.
func waivedAt(pin *v1alpha1.AddOnPin) (given map[v1alpha1.Check]v1alpha1.Version) {
	if text, ok := pin.Annotations[v1alpha1.WaivedAtAnnotation]; ok {
		_ = json.Unmarshal([]byte(text), &given) // NoteWaivers has written it
	}
	return given
}

// NoteWaivers completes an edit of a pin that exists: if it leaves the version at
// which a waiver was given, the pin keeps a note of that version. The note follows
// from the old pin alone, so no writer can renew a waiver by editing or dropping it.
func NoteWaivers(old, pin *v1alpha1.AddOnPin) {
	was := version.Canonical(old.Spec.DesiredVersion)
	noted, given := waivedAt(old), map[v1alpha1.Check]v1alpha1.Version{}
	for _, check := range pin.Spec.Waive {
		switch {
		case pin.Spec.WaiveFor != "" || !old.Spec.Waive.Has(check):
		case noted[check] != "":
			given[check] = noted[check]
		case was != version.Canonical(pin.Spec.DesiredVersion):
			given[check] = was
		}
	}
	if len(given) == 0 {
		delete(pin.Annotations, v1alpha1.WaivedAtAnnotation)
		return
	}
	text, _ := json.Marshal(given) // it has only strings
	metav1.SetMetaDataAnnotation(&pin.ObjectMeta, v1alpha1.WaivedAtAnnotation, string(text))
}

// Lapsed says which of some checks a pin waives, but not for its desired version,
// and how to renew that. It returns "" if there are none.
func Lapsed(pin *v1alpha1.AddOnPin, checks ...v1alpha1.Check) string {
	waived := Waived(pin)
	lapsed := slices.DeleteFunc(slices.Clone(pin.Spec.Waive), func(check v1alpha1.Check) bool {
		return waived.Has(check) || !slices.Contains(checks, check)
	})
	if len(lapsed) == 0 {
		return ""
	}
	return fmt.Sprintf("The pin's waiver of %s is not for %s: to make it so, set waiveFor: %[2]q",
		message.List(lapsed, 5), version.Canonical(pin.Spec.DesiredVersion))
}
