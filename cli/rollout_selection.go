package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func (f *rolloutFlags) selects() bool {
	return f.selector != "" || f.placement != "" || len(f.clusters) > 0
}

func (f *rolloutFlags) selection() (v1alpha1.ClusterSelector, error) {
	s := v1alpha1.ClusterSelector{All: f.all, Matchers: byName(f.clusters)}
	switch {
	case f.all && f.selects():
		return s, errors.New("--all is the whole fleet: give it without -l, --cluster and --placement")
	case !f.all && !f.selects():
		return s, errors.New("no clusters are selected: give -l SELECTOR, --cluster NAMES or --placement NAMESPACE/NAME, or --all for the whole fleet")
	}
	if f.placement != "" {
		namespace, name, _ := strings.Cut(f.placement, "/")
		if namespace == "" || name == "" || strings.Contains(name, "/") {
			return s, fmt.Errorf("--placement: %q is not NAMESPACE/NAME: write it as default/edge", f.placement)
		}
		s.PlacementRef = &v1alpha1.PlacementReference{Namespace: namespace, Name: name}
	}
	if f.selector != "" {
		var err error
		if s.LabelSelector, err = parseLabelSelector(f.selector); err != nil {
			return s, fmt.Errorf("--selector: %w: write it as stage=dev,region!=eu", err)
		}
	}
	return s, nil
}

func byName(clusters []string) []v1alpha1.Matcher {
	var matchers []v1alpha1.Matcher
	for _, cluster := range clusters {
		if m := (v1alpha1.Matcher{Value: strings.TrimSpace(cluster)}); !slices.Contains(matchers, m) {
			matchers = append(matchers, m)
		}
	}
	return matchers
}

var labelOperators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
	selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

// parseLabelSelector keeps every requirement. metav1.ParseToLabelSelector drops one of two on the same key.
func parseLabelSelector(text string) (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, err
	}
	s := &metav1.LabelSelector{}
	for _, r := range requirements {
		operator, known := labelOperators[r.Operator()]
		if !known {
			return nil, fmt.Errorf("%q compares numbers, which a rollout cannot", r.String())
		}
		s.MatchExpressions = append(s.MatchExpressions, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: r.Values().List()})
	}
	return s, nil
}
