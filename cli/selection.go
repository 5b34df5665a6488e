package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
)

// selectionFlags choose clusters, in the same way for every command. The parts that are given must all hold.
type selectionFlags struct {
	clusters            []string
	all                 bool
	selector, placement string
}

// addSelectionFlags adds them all.
func (a *app) addSelectionFlags(cmd *cobra.Command, f *selectionFlags) {
	a.addClusterFlag(cmd, f)
	flags := cmd.Flags()
	flags.StringVarP(&f.selector, "selector", "l", "", "select clusters by label, such as stage=dev")
	flags.StringVar(&f.placement, "placement", "", "select the clusters of an OCM Placement, as NAMESPACE/NAME")
	flags.BoolVar(&f.all, "all", false, "select the whole fleet")
	refuseBlank(cmd, "selector", "placement")
}

// addClusterFlag adds only --cluster.
func (a *app) addClusterFlag(cmd *cobra.Command, f *selectionFlags) {
	cmd.Flags().StringSliceVar(&f.clusters, "cluster", nil, "select clusters by name (repeatable, or a comma-separated list)")
	completeFlag(cmd, "cluster", a.complete(suggestClusters))
	refuseBlank(cmd, "cluster")
}

// byRule reports whether the hub has to say which clusters are meant.
func (f *selectionFlags) byRule() bool { return f.all || f.selector != "" || f.placement != "" }

// selects reports whether the flags ask for less than the whole fleet.
func (f *selectionFlags) selects() bool {
	return f.selector != "" || f.placement != "" || len(f.clusters) > 0
}

// named returns the clusters of --cluster in the order given, once each.
func (f *selectionFlags) named() (clusters []string) {
	for _, matcher := range byName(f.clusters) {
		if matcher.Value != "" {
			clusters = append(clusters, matcher.Value)
		}
	}
	return clusters
}

// resolve returns the selected clusters. A tenant, who may not list clusters, can still name them.
func (f *selectionFlags) resolve(ctx context.Context, hub *hubclient.Client) ([]string, error) {
	if err := hub.CheckClusters(ctx, f.named()...); err != nil || !f.byRule() {
		return f.named(), err
	}
	selector, err := f.clusterSelector()
	if err != nil {
		return nil, err
	}
	return hub.SelectNames(ctx, &selector)
}

func (f *selectionFlags) clusterSelector() (v1alpha1.ClusterSelector, error) {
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
