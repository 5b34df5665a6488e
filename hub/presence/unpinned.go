package presence

import (
	"maps"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// maxVersionLength is the API's bound on a version.
const maxVersionLength = 128

// unpinnedOn returns, by name, the add-ons that a Lease lists as unpinned. A
// cluster wrote the list, so it keeps only what a status can hold: anything
// else would make every write of that status fail.
func unpinnedOn(lease *coordinationv1.Lease) []v1alpha1.UnpinnedAddOn {
	listed := v1alpha1.ParseUnpinned(lease.Annotations[v1alpha1.UnpinnedAnnotation])
	var valid []v1alpha1.UnpinnedAddOn
	for _, addOn := range slices.Sorted(maps.Keys(listed)) {
		if len(valid) == v1alpha1.MaxUnpinned {
			break
		}
		if !v1alpha1.IsAddOnName(addOn) {
			continue
		}
		entry := v1alpha1.UnpinnedAddOn{AddOn: addOn}
		if v, err := version.Parse(listed[addOn]); err == nil && len(v) <= maxVersionLength {
			entry.Version = v
		}
		valid = append(valid, entry)
	}
	return valid
}
