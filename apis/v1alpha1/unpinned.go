package v1alpha1

import (
	"maps"
	"slices"
	"strings"
)

// UnpinnedAnnotation lists, on an agent's Lease, the add-ons that Pinion
// installed on that cluster and that run on without a pin.
const UnpinnedAnnotation = GroupName + "/unpinned"

// Unpinned gives the version of each add-on that runs on a cluster without a pin.
// +kubebuilder:object:generate=false
type Unpinned map[string]Version

// String gives the annotation's form: ADDON@VERSION, sorted, with commas between.
func (u Unpinned) String() string {
	var entries []string
	for _, addOn := range slices.Sorted(maps.Keys(u)) {
		entries = append(entries, addOn+"@"+string(u[addOn]))
	}
	return strings.Join(entries, ",")
}

// ParseUnpinned reads the annotation. A cluster wrote it, so the names and
// versions are not known to be valid.
func ParseUnpinned(text string) Unpinned {
	u := Unpinned{}
	for entry := range strings.SplitSeq(text, ",") {
		if addOn, v, ok := strings.Cut(entry, "@"); ok {
			u[addOn] = Version(v)
		}
	}
	return u
}
