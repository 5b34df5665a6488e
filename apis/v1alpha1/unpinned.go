package v1alpha1

import (
	"maps"
	"slices"
	"strings"
)

// UnpinnedAnnotation lists, on an agent's Lease, the add-ons that Pinion
// installed on that cluster and that run on without a pin.
const UnpinnedAnnotation = GroupName + "/unpinned"

// UninstallOnlyAnnotation marks a pin that was made only to be deleted, so as to
// remove an add-on that runs unpinned. Its desiredVersion is never applied, and
// needs no release.
const UninstallOnlyAnnotation = GroupName + "/uninstall-only"

// UninstallOnly reports whether the pin has the [UninstallOnlyAnnotation].
func (p *AddOnPin) UninstallOnly() bool {
	return p.Annotations[UninstallOnlyAnnotation] == "true" && p.Spec.DeletionPolicy == DeletionUninstall
}

// MaxUnpinned bounds the unpinned add-ons that a status lists for one cluster.
const MaxUnpinned = 200

// UnpinnedAddOn is an add-on that Pinion installed, and that runs on without a pin.
type UnpinnedAddOn struct {
	// addOn is its name.
	// +required
	// +kubebuilder:validation:MaxLength=63
	AddOn string `json:"addOn"`

	// version is what the cluster says that it runs. It is absent if the cluster cannot tell.
	// +optional
	Version Version `json:"version,omitempty"`
}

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
