package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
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
