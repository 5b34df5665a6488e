// Package selector chooses clusters by name and label. It is pure, and a pattern
// always matches a whole name or value, never a part.
package selector

import (
	"regexp"
	"regexp/syntax"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Selector is a compiled ClusterSelector. The zero value matches every cluster.
type Selector struct {
	labels   labels.Selector
	matchers []matcher
}

type matcher struct {
	key     string
	pattern *regexp.Regexp
}

// Compile reads a selector, which may be nil. With errors, it returns the zero value.
func Compile(spec *v1alpha1.ClusterSelector, path *field.Path) (Selector, field.ErrorList) {
	var (
		s    Selector
		errs field.ErrorList
		err  error
	)
	if spec == nil {
		return s, nil
	}
	if spec.LabelSelector != nil {
		if s.labels, err = metav1.LabelSelectorAsSelector(spec.LabelSelector); err != nil {
			errs = append(errs, field.Invalid(path.Child("labelSelector"), field.OmitValueType{}, err.Error()))
		}
	}
	for i, m := range spec.Matchers {
		expression := regexp.QuoteMeta(m.Value)
		if m.IsRegex {
			expression = m.Value
		}
		// It is parsed and printed first, so that it can neither close nor quote the group that anchors it.
		var pattern *regexp.Regexp
		parsed, err := syntax.Parse(expression, syntax.Perl)
		if err == nil {
			pattern, err = regexp.Compile(`^(?:` + parsed.String() + `)$`)
		}
		if err != nil {
			errs = append(errs, field.Invalid(path.Child("matchers").Index(i).Child("value"), m.Value, err.Error()))
		}
		s.matchers = append(s.matchers, matcher{key: m.Key, pattern: pattern})
	}
	if len(errs) > 0 {
		return Selector{}, errs
	}
	return s, nil
}

// Matches reports whether a cluster is selected.
func (s Selector) Matches(name string, set map[string]string) bool {
	if s.labels != nil && !s.labels.Matches(labels.Set(set)) {
		return false
	}
	return len(s.matchers) == 0 || slices.ContainsFunc(s.matchers, func(m matcher) bool {
		if m.key == "" {
			return m.pattern.MatchString(name)
		}
		value, ok := set[m.key]
		return ok && m.pattern.MatchString(value)
	})
}
