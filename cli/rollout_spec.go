package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/version"
)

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
