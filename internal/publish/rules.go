package publish

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// ParseRequirements reads requirements that are written ADDON or ADDON@RANGE. An empty text alone stands for none.
func ParseRequirements(texts []string) (needs []v1alpha1.Requirement, err error) {
	if slices.Equal(texts, []string{""}) {
		return nil, nil
	}
	for _, text := range texts {
		addOn, versions, hasRange := strings.Cut(text, "@")
		need := v1alpha1.Requirement{AddOn: addOn, Version: v1alpha1.Range(strings.TrimSpace(versions))}
		switch {
		case !v1alpha1.IsAddOnName(addOn) || (hasRange && need.Version == ""):
			return nil, fmt.Errorf("--requires %q is not ADDON or ADDON@RANGE: write one such as 'cert-manager@>=1.14.0', and repeat the flag for more", text)
		case slices.ContainsFunc(needs, func(other v1alpha1.Requirement) bool { return other.AddOn == addOn }):
			return nil, fmt.Errorf("--requires names %s twice: give it once, with one range", addOn)
		}
		if _, err := version.ParseRange(need.Version); hasRange && err != nil {
			return nil, fmt.Errorf("--requires %s: %w", addOn, err)
		}
		needs = append(needs, need)
	}
	return needs, nil
}

// setRules gives a release those of its editable rules that were given, and says what that changed.
func (s Settings) setRules(spec *v1alpha1.AddOnReleaseSpec) (changes []string) {
	if s.HelmTest != nil && *s.HelmTest != spec.Verify.HelmTest {
		spec.Verify.HelmTest = *s.HelmTest
		changes = append(changes, fmt.Sprintf("set verify.helmTest to %t", *s.HelmTest))
	}
	if s.Disruption != nil && *s.Disruption != cmp.Or(spec.Disruption, v1alpha1.DisruptionNone) {
		spec.Disruption = *s.Disruption
		changes = append(changes, fmt.Sprintf("set disruption to %s", spec.Disruption))
	}
	if s.MinFreeDisk != nil && *s.MinFreeDisk != spec.MinFreeDisk {
		spec.MinFreeDisk = *s.MinFreeDisk
		changes = append(changes, fmt.Sprintf("set minFreeDisk to %s", cmp.Or(spec.MinFreeDisk, "nothing")))
	}
	if s.Requires != nil && !slices.Equal(*s.Requires, spec.Requires) {
		spec.Requires = *s.Requires
		var names []string
		for _, need := range spec.Requires {
			names = append(names, strings.TrimSuffix(need.AddOn+"@"+string(need.Version), "@"))
		}
		changes = append(changes, "set requires to "+cmp.Or(strings.Join(names, ", "), "nothing"))
	}
	return changes
}
