package selector_test

import (
	"regexp"
	"slices"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/selector"
)

// A matcher matches the whole of a name or of a label's value, and never a part or a missing label.
func FuzzMatcher(f *testing.F) {
	for _, value := range []string{"dev.*", "dev|prod", "a)|(b", "(?i)DEV-1", "(?m)^dev$", `\Qdev-1`, "dev-1", ""} {
		f.Add(value, true, "dev-1")
		f.Add(value, false, "dev-1")
	}
	f.Fuzz(func(t *testing.T, value string, isRegex bool, subject string) {
		if !utf8.ValidString(value) || !utf8.ValidString(subject) {
			return // both come from JSON
		}
		want, valid := value == subject, true
		if isRegex {
			pattern, err := regexp.Compile(value)
			if valid = err == nil; valid {
				pattern.Longest()
				want = slices.Equal(pattern.FindStringIndex(subject), []int{0, len(subject)})
			}
		}
		for _, key := range []string{"", "stage"} {
			s, errs := selector.Compile(&v1alpha1.ClusterSelector{Matchers: []v1alpha1.Matcher{{Key: key, Value: value, IsRegex: isRegex}}}, field.NewPath("clusters"))
			switch {
			case valid != (len(errs) == 0):
				t.Fatalf("%q is valid: %t, and got %v", value, valid, errs)
			case !valid:
			case key == "" && s.Matches(subject, nil) != want, key != "" && s.Matches("other", map[string]string{key: subject}) != want:
				t.Fatalf("%q, with the key %q, should match %q: %t", value, key, subject, want)
			case key != "" && s.Matches(subject, nil):
				t.Fatalf("%q matches a cluster without the label", value)
			}
		}
	})
}
