package selector_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/selector"
)

func TestMatches(t *testing.T) {
	either := func(matchers ...v1alpha1.Matcher) *v1alpha1.ClusterSelector {
		return &v1alpha1.ClusterSelector{Matchers: matchers}
	}
	both := either(v1alpha1.Matcher{Value: "edge-10"})
	both.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"stage": "prod"}}
	for name, c := range map[string]struct {
		spec *v1alpha1.ClusterSelector
		want bool
	}{
		"none":                      {nil, true},
		"a name is no prefix":       {either(v1alpha1.Matcher{Value: "edge-1"}), false},
		"nor a pattern":             {either(v1alpha1.Matcher{Value: "edge-.*"}), false},
		"a regex is anchored":       {either(v1alpha1.Matcher{Value: "edge-1|x", IsRegex: true}), false},
		"one matcher is enough":     {either(v1alpha1.Matcher{Value: "x"}, v1alpha1.Matcher{Key: "stage", Value: "dev.*", IsRegex: true}), true},
		"an absent label is no one": {either(v1alpha1.Matcher{Key: "zone", Value: ".*", IsRegex: true}), false},
		"all parts must hold":       {both, false},
	} {
		s, errs := selector.Compile(c.spec, field.NewPath("clusters"))
		if got := s.Matches("edge-10", map[string]string{"stage": "dev-2"}); got != c.want || errs != nil {
			t.Errorf("%s: got %t, %v", name, got, errs)
		}
	}
	if _, errs := selector.Compile(either(v1alpha1.Matcher{Value: "a)|(b", IsRegex: true}), field.NewPath("clusters")); len(errs) != 1 {
		t.Errorf("a malformed regex gave %v", errs)
	}
}
