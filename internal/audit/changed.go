package audit

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

const (
	maxPaths     = 8
	maxPathBytes = 96
)

// Changed names the settings in which two targets differ, for a pin's history. It is empty for a plain change of version.
func Changed(before, after *v1alpha1.PinTarget) []string {
	var paths []string
	addValues := func(prefix string, was, is values.Values) {
		for _, path := range changedPaths(was, is) {
			paths = append(paths, prefix+path)
		}
	}
	addName := func(name string, same bool) {
		if !same {
			paths = append(paths, name)
		}
	}
	// The names come first, so that many values do not push them out.
	was, is := profileOf(before), profileOf(after)
	addName("valuesFrom", slices.Equal(before.ValuesFrom, after.ValuesFrom))
	addName("patches", equality.Semantic.DeepEqual(before.Patches, after.Patches))
	addName("profile.secrets", slices.Equal(was.Secrets, is.Secrets))
	addName("profile.patches", equality.Semantic.DeepEqual(was.Patches, is.Patches))
	addName("profile.images", equality.Semantic.DeepEqual(was.Images, is.Images))
	addName("profile.waive", slices.Equal(was.Waive, is.Waive))
	had, _ := values.FromRaw(before.Values) // the schema admits only maps
	has, _ := values.FromRaw(after.Values)
	addValues("values.", had, has)
	addValues("profile.values.", valuesOf(was), valuesOf(is))
	return firstPaths(paths)
}

func profileOf(target *v1alpha1.PinTarget) v1alpha1.PinProfile {
	if target.Profile == nil {
		return v1alpha1.PinProfile{}
	}
	return *target.Profile
}

func valuesOf(profile v1alpha1.PinProfile) (merged values.Values) {
	for _, layer := range profile.Layers {
		one, _ := values.FromRaw(layer.Values) // the schema admits only maps
		merged = values.Merge(merged, one)
	}
	return merged
}

// changedPaths returns, sorted, the paths that have been set, changed or removed.
func changedPaths(was, is values.Values) []string {
	// A null that is added or removed is a change too, which only Dropped sees.
	paths := slices.Concat(values.Differing(is, was), values.Dropped(was, is), values.Dropped(is, was))
	slices.Sort(paths)
	return slices.Compact(paths)
}

// firstPaths bounds a list of paths, and counts the rest in a last item.
func firstPaths(paths []string) (first []string) {
	for _, path := range paths[:min(len(paths), maxPaths)] {
		first = append(first, message.Truncate(path, maxPathBytes))
	}
	if more := len(paths) - maxPaths; more > 0 {
		first = append(first, fmt.Sprintf("and %d more", more))
	}
	return first
}

// Circumstances words which settings a request has changed, and the reason of its override. Either may be empty.
func Circumstances(changed []string, override string) (parts []string) {
	if len(changed) > 0 {
		parts = append(parts, "changed: "+strings.Join(changed, ", "))
	}
	if override != "" {
		parts = append(parts, "override: "+override)
	}
	return parts
}
