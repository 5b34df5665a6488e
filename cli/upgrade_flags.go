package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/version"
)

// rolloutFlags describe a rollout, to pinion upgrade and pinion plan alike.
type rolloutFlags struct {
	recommended, all                           bool
	selector, placement                        string
	clusters, canaries                         []string
	maxConcurrency, maxFailures                string
	soak                                       time.Duration
	offline, partialOK, install, allowRollback bool
	unreachable                                v1alpha1.UnreachablePolicy
	at                                         string
	force                                      bool
	git                                        v1alpha1.GitRepository
	gitSecret                                  string
	pullRequest                                v1alpha1.PullRequestSettings
}

func (a *app) addRolloutFlags(cmd *cobra.Command, f *rolloutFlags) {
	flags := cmd.Flags()
	flags.BoolVar(&f.recommended, "recommended", false, "go to what the catalogs recommend for each cluster's Kubernetes version")
	flags.StringVarP(&f.selector, "selector", "l", "", "select clusters by label, such as stage=dev")
	flags.StringSliceVar(&f.clusters, "cluster", nil, "select clusters by name (repeatable, or a comma-separated list)")
	flags.StringVar(&f.placement, "placement", "", "select the clusters of an OCM Placement, as NAMESPACE/NAME")
	flags.BoolVar(&f.all, "all", false, "select the whole fleet")
	flags.StringSliceVar(&f.canaries, "canary", nil, "selected clusters that go first, one at a time; a failure among them stops the rollout")
	flags.StringVar(&f.maxConcurrency, "max-concurrency", "", "how many of the other clusters may change at once, such as 5, 10% or 100% (default: one, and one more for each cluster that has passed)")
	flags.StringVar(&f.maxFailures, "max-failures", "", "how many of the other clusters may fail without stopping the rollout, such as 2 or 5% (default: none)")
	flags.DurationVar(&f.soak, "soak", 0, "how long each cluster must stay healthy after its success")
	flags.BoolVar(&f.offline, "offline", false, "run no safety checks and drain no node")
	flags.BoolVar(&f.partialOK, "partial-ok", false, "leave out the clusters that fail their checks, and go on")
	addChoice(cmd, &f.unreachable, "unreachable", "", "what to do about a cluster that is silent before its turn (default: Wait)",
		v1alpha1.UnreachableWait, v1alpha1.UnreachableSkip, v1alpha1.UnreachableCatchUp)
	flags.BoolVar(&f.install, "install", false, "also create the pins that are missing")
	flags.BoolVar(&f.allowRollback, "allow-rollback", false, "also lower versions, and replace other builds of the same version")
	flags.StringVar(&f.at, "at", "", "when to start, such as '2027-03-10 07:00 Europe/Berlin' or 8h (default: now)")
	flags.BoolVar(&f.force, "force", false, "edit pins on the hub even if a GitOps tool owns their version")
	flags.StringVar(&f.git.URL, "git-url", "", "change the pins in this repository instead of on the hub")
	flags.StringVar(&f.git.Branch, "git-branch", "", "branch that the GitOps tool applies (default: the repository's)")
	flags.StringVar(&f.git.Path, "git-path", "", "folder in which to look for pins (default: everywhere)")
	flags.StringVar(&f.gitSecret, "git-secret", "", "Secret in Pinion's namespace with a token or an SSH key")
	addChoice(cmd, &f.pullRequest.Forge, "pull-request", "", "open a pull request for each wave, on a Git host of this kind", v1alpha1.ForgeGitHub, v1alpha1.ForgeGitLab, v1alpha1.ForgeGitea)
	flags.StringVar(&f.pullRequest.APIURL, "forge-url", "", "address of the API for pull requests (default: its usual place on the repository's host)")
	completeFlag(cmd, "cluster", a.complete(suggestClusters))
	completeFlag(cmd, "canary", a.complete(suggestClusters))
	cmd.ValidArgsFunction = a.complete(f.suggestTargets)
	// An unset shell variable must not widen the selection, drop the canaries or start at once.
	cmd.PreRunE = func(*cobra.Command, []string) error {
		for _, name := range []string{"selector", "cluster", "placement", "canary", "max-concurrency", "at", "git-url", "git-branch", "git-path"} {
			if flag := flags.Lookup(name); flag.Changed && isBlank(flag.Value) {
				return usageError(cmd, fmt.Errorf("--%s is empty: give it a value, or leave it out", name))
			}
		}
		return nil
	}
}

// isBlank reports whether a flag's value, or each item of its list, has only spaces and commas.
func isBlank(value pflag.Value) bool {
	text := value.String()
	if list, ok := value.(pflag.SliceValue); ok {
		text = strings.Join(list.GetSlice(), "")
	}
	return strings.Trim(text, ", ") == ""
}

// spec returns the rollout that the flags and arguments ask for. With
// --recommended and no arguments it has no targets yet.
func (f *rolloutFlags) spec(args []string, now time.Time) (v1alpha1.AddOnRolloutSpec, error) {
	spec := v1alpha1.AddOnRolloutSpec{Install: f.install, AllowRollback: f.allowRollback}
	spec.PartialOK, spec.Unreachable, spec.Force = f.partialOK, f.unreachable, f.force
	if f.offline {
		spec.Mode = v1alpha1.ModeOffline
	}
	var errs [5]error
	spec.Targets, errs[0] = f.targets(args)
	spec.Clusters, errs[1] = f.selection()
	spec.Waves, errs[2] = f.waves()
	spec.StartTime, errs[3] = f.startTime(now)
	spec.Git, errs[4] = f.repository()
	return spec, cmp.Or(errs[:]...)
}

func (f *rolloutFlags) targets(args []string) ([]v1alpha1.RolloutTarget, error) {
	if len(args) == 0 && !f.recommended {
		return nil, errors.New("missing ADDON@VERSION: name what to move to, or give --recommended")
	}
	var targets []v1alpha1.RolloutTarget
	for _, arg := range args {
		addOn, text, versioned := strings.Cut(arg, "@")
		target := v1alpha1.RolloutTarget{AddOn: addOn, Version: v1alpha1.Recommended}
		switch {
		case f.recommended && versioned:
			return nil, fmt.Errorf("%q has a version, which --recommended would choose: give one or the other", arg)
		case addOn == "", !f.recommended && text == "":
			return nil, fmt.Errorf("%q is not ADDON@VERSION: write it as hello@1.1.0", arg)
		case slices.ContainsFunc(targets, func(t v1alpha1.RolloutTarget) bool { return t.AddOn == addOn }):
			return nil, fmt.Errorf("%s is named twice: give each add-on once", addOn)
		case versioned && text != string(v1alpha1.Recommended):
			var err error
			if target.Version, err = version.Parse(text); err != nil {
				return nil, fmt.Errorf("%s: %w", addOn, err)
			}
		}
		targets = append(targets, target)
	}
	return targets, nil
}

func (f *rolloutFlags) waves() ([]v1alpha1.Wave, error) {
	rest := v1alpha1.Wave{Name: "all"}
	var errs [2]error
	rest.MaxConcurrency, errs[0] = parseAmount("max-concurrency", f.maxConcurrency, 1)
	rest.MaxFailures, errs[1] = parseAmount("max-failures", f.maxFailures, 0)
	switch err := cmp.Or(errs[:]...); {
	case err != nil:
		return nil, err
	case f.soak != 0 && f.soak < time.Millisecond:
		return nil, fmt.Errorf("--soak: %s is too short: give a duration such as 10m", f.soak)
	case f.soak != 0:
		rest.Soak = &metav1.Duration{Duration: f.soak}
	}
	canaries, named := byName(f.canaries), byName(f.clusters)
	if len(canaries) == 0 {
		if rest == (v1alpha1.Wave{Name: rest.Name}) {
			return nil, nil
		}
		return []v1alpha1.Wave{rest}, nil
	}
	for _, canary := range canaries {
		if len(named) > 0 && !slices.Contains(named, canary) {
			return nil, fmt.Errorf("the canary %s is not selected: add it to --cluster", canary.Value)
		}
	}
	rest.Name = "rest"
	return []v1alpha1.Wave{
		{Name: "canary", Clusters: &v1alpha1.ClusterSelector{Matchers: canaries}, MaxConcurrency: new(intstr.FromInt32(1)), Soak: rest.Soak},
		rest,
	}, nil
}

var amount = regexp.MustCompile(`^(\d{1,9}|(\d\d?|100)%)$`)

// parseAmount reads a number or a percentage. It returns nil for "".
func parseAmount(flag, text string, least int) (*intstr.IntOrString, error) {
	if text == "" {
		return nil, nil
	}
	value := intstr.Parse(text)
	if n, err := intstr.GetScaledValueFromIntOrPercent(&value, 100, true); err != nil || n < least || !amount.MatchString(text) {
		return nil, fmt.Errorf("--%s: cannot use %q: give a number from %d, or a percentage such as 10%%", flag, text, least)
	}
	return &value, nil
}

func (f *rolloutFlags) startTime(now time.Time) (*metav1.Time, error) {
	if f.at == "" {
		return nil, nil
	}
	start, err := calendar.ParseTime(f.at, now)
	if err != nil {
		return nil, fmt.Errorf("--at: %w", err)
	}
	if start.Before(now.Truncate(time.Second)) {
		return nil, fmt.Errorf("--at: %s has passed: give a later time, or leave it out to start now", start.Format(request.TimeLayout))
	}
	return new(metav1.NewTime(start)), nil
}

func (f *rolloutFlags) repository() (*v1alpha1.GitRepository, error) {
	git := f.git
	if f.gitSecret != "" {
		git.SecretRef = &v1alpha1.SecretReference{Name: f.gitSecret}
	}
	if f.pullRequest.Forge != "" {
		git.PullRequest = &f.pullRequest
	}
	switch {
	case git.PullRequest == nil && f.pullRequest.APIURL != "":
		return nil, errors.New("--forge-url is for pull requests: give --pull-request too")
	case git == v1alpha1.GitRepository{}:
		return nil, nil
	case git.URL == "":
		return nil, errors.New("missing --git-url: name the repository")
	}
	// A password in the address must not travel further.
	if _, err := giturl.Parse(git.URL); err != nil {
		return nil, fmt.Errorf("--git-url: %w", err)
	}
	return &git, nil
}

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
