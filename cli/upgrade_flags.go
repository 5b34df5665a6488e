package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/version"
)

// rolloutFlags describe a rollout, to pinion upgrade and pinion plan alike.
type rolloutFlags struct {
	selectionFlags
	paceFlags
	recommended, install, allowRollback bool

	profile string
	reset   bool
	// draft is the profile that pinion plan has read from a file, if it has.
	draft *v1alpha1.AddOnProfile

	// values gets its Files from valuesFiles, before spec is called.
	values      request.ValuesEdit
	valuesFiles []string

	force       bool
	git         v1alpha1.GitRepository
	gitSecret   string
	pullRequest v1alpha1.PullRequestSettings
}

func (a *app) addRolloutFlags(cmd *cobra.Command, f *rolloutFlags) {
	a.addSelectionFlags(cmd, &f.selectionFlags)
	a.addPaceFlags(cmd, &f.paceFlags)
	flags := cmd.Flags()
	flags.BoolVar(&f.recommended, "recommended", false, "go to what the catalogs recommend for each cluster's Kubernetes version")
	flags.StringVar(&f.profile, "profile", "", "bring the present revision of this AddOnProfile to its clusters")
	flags.BoolVar(&f.reset, "reset", false, "with a profile, also bring back the pins that a person has moved or rolled back")
	flags.StringArrayVarP(&f.valuesFiles, "values", "f", nil, "YAML file of Helm values to merge into each pin's own, or - for standard input (repeatable)")
	flags.StringArrayVar(&f.values.Set, "set", nil, "Helm value as key=value, over those from files (repeatable)")
	flags.StringArrayVar(&f.values.SetString, "set-string", nil, "like --set, but the value is always a string")
	flags.StringSliceVar(&f.values.Unset, "unset", nil, "value to remove from each pin, such as image.tag, before any are set (repeatable, or a comma-separated list)")
	flags.StringSliceVar(&f.values.NotSecret, "not-secret", nil, "value that only looks secret, and may stay in the rollout and its pins (repeatable, or a comma-separated list)")
	flags.DurationVar(&f.soak, "soak", 0, "how long each cluster must stay healthy after its success")
	addChoice(cmd, &f.onFailure, "on-failure", "", "what follows too many failures: Undo also puts back the clusters that have moved, at once (default: Halt)",
		v1alpha1.WaveFailureHalt, v1alpha1.WaveFailureUndo)
	flags.BoolVar(&f.install, "install", false, "also create the pins that are missing; with a profile, those that a person has removed")
	flags.BoolVar(&f.allowRollback, "allow-rollback", false, "also lower versions, and replace other builds of the same version")
	flags.BoolVar(&f.force, "force", false, "edit pins on the hub even if a GitOps tool owns their version")
	flags.StringVar(&f.git.URL, "git-url", "", "change the pins in this repository instead of on the hub")
	flags.StringVar(&f.git.Branch, "git-branch", "", "branch that the GitOps tool applies (default: the repository's)")
	flags.StringVar(&f.git.Path, "git-path", "", "folder in which to look for pins (default: everywhere)")
	flags.StringVar(&f.gitSecret, "git-secret", "", "Secret in Pinion's namespace with a token or an SSH key")
	addChoice(cmd, &f.pullRequest.Forge, "pull-request", "", "open a pull request for each wave, on a Git host of this kind", v1alpha1.ForgeGitHub, v1alpha1.ForgeGitLab, v1alpha1.ForgeGitea)
	flags.StringVar(&f.pullRequest.APIURL, "forge-url", "", "address of the API for pull requests (default: its usual place on the repository's host)")
	completeFlag(cmd, "profile", a.complete(suggestProfiles))
	cmd.ValidArgsFunction = a.complete(f.suggestTargets)
	refuseBlank(cmd, "profile", "git-url", "git-branch", "git-path")
}

func (f *rolloutFlags) editsValues() bool { return len(f.valuesFiles) > 0 || f.values.ChangesValues() }

// spec returns the rollout that the flags and arguments ask for. With --recommended and
// no arguments it has no targets yet, and with a profile it lacks what the profile adds.
func (f *rolloutFlags) spec(args []string, now time.Time) (v1alpha1.AddOnRolloutSpec, error) {
	f.all = f.all || (f.profile != "" && !f.selects())
	var (
		spec v1alpha1.AddOnRolloutSpec
		errs [3]error
	)
	spec, errs[1] = f.specFor(&f.selectionFlags, now)
	spec.Targets, errs[0] = f.targets(args)
	spec.Git, errs[2] = f.repository()
	spec.Profile, spec.Reset, spec.Install, spec.AllowRollback, spec.Force = f.profile, f.reset, f.install, f.allowRollback, f.force
	return spec, cmp.Or(errs[:]...)
}

// checkSubject refuses a command line that does not say what to roll out, or says it in two ways.
func (f *rolloutFlags) checkSubject(args []string) error {
	switch {
	case f.profile != "" && (len(args) > 0 || f.recommended || f.editsValues()):
		return errors.New("a profile has its own add-ons, versions and values: edit those in the AddOnProfile, and give no others here")
	case f.profile != "":
		return nil
	case f.reset:
		return errors.New("--reset brings pins back to a profile: give --profile too. To take a value out of the pins, give --unset")
	case f.values.Files["kind"] == "AddOnProfile":
		return errors.New("-f takes values here, and that file has an AddOnProfile: try it with pinion plan -f FILE, apply it with kubectl, and run pinion upgrade --profile NAME")
	case f.editsValues() && len(args) == 0:
		return errors.New("missing ADDON: name the add-on that the values are for")
	case f.editsValues() && len(args) > 1:
		return errors.New("values belong to one add-on's chart: run the command once for each add-on, or change them together in an AddOnProfile")
	case len(args) == 0 && !f.recommended:
		return errors.New("missing ADDON@VERSION: name what to move to, or give --profile or --recommended")
	default:
		return nil
	}
}

func (f *rolloutFlags) targets(args []string) ([]v1alpha1.RolloutTarget, error) {
	if err := f.checkSubject(args); err != nil {
		return nil, err
	}
	var targets []v1alpha1.RolloutTarget
	for _, arg := range args {
		addOn, text, versioned := strings.Cut(arg, "@")
		target := v1alpha1.RolloutTarget{AddOn: addOn, Version: v1alpha1.Recommended}
		switch {
		case f.recommended && versioned:
			return nil, fmt.Errorf("%q has a version, which --recommended would choose: give one or the other", arg)
		case addOn != "" && !versioned && !f.recommended && f.editsValues():
			target.Version = ""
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
		if err := f.values.ApplyToTarget(&target); err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	return targets, nil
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
