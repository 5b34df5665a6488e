package policy

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
	"github.com/pinion-fleet/pinion/internal/version"
)

// withdrawalGrace is how long a change that was taken back in Git still may not
// start: a GitOps tool can apply the commit that made it after the fact.
const withdrawalGrace = time.Hour

// Unreleased says why a version that a rollout has put in Git may not start yet, or returns nil.
func Unreleased(pin *v1alpha1.AddOnPin, now time.Time) *Refusal {
	claim := pin.Claim()
	if claim == nil || claim.Stage == "" || claim.From == claim.To || !version.Same(pin.Spec.DesiredVersion, claim.To) ||
		pin.DeletionTimestamp != nil || (pin.Spec.Retry != "" && pin.Spec.Retry != claim.Retry) {
		return nil
	}
	const anyway = "To go ahead regardless, run 'pinion retry %s --cluster %s'"
	if claim.Stage != v1alpha1.ClaimWithdrawn {
		return Refuse(v1alpha1.ReasonWaitingForRollout, "AddOnRollout %s put this version in Git, and has not given the cluster its turn. "+anyway, claim.Rollout, pin.Name, pin.Namespace)
	}
	until := claim.At.Add(withdrawalGrace)
	if !now.Before(until) {
		return nil
	}
	refusal := Refuse(v1alpha1.ReasonWaitingForRollout, "AddOnRollout %s has just withdrawn this version, so it waits until %s. "+anyway,
		claim.Rollout, until.UTC().Format(time.RFC3339), pin.Name, pin.Namespace)
	refusal.Until = until
	return refusal
}

func checkGit(git *v1alpha1.GitRepository, at *field.Path) (errs field.ErrorList) {
	check := func(at *field.Path, err error) {
		if err != nil {
			errs = append(errs, Invalid(at, err.Error()))
		}
	}
	_, err := giturl.Parse(git.URL)
	check(at.Child("url"), err)
	if git.Branch != "" {
		check(at.Child("branch"), giturl.CheckBranch(git.Branch))
	}
	if !fs.ValidPath(GitPath(git)) || strings.Contains(git.Path, `\`) {
		check(at.Child("path"), errors.New("must lie inside the repository, with forward slashes, such as clusters/hub"))
	}
	if pr := git.PullRequest; pr != nil && pr.APIURL != "" {
		check(at.Child("pullRequest", "apiURL"), giturl.CheckAPI(pr.APIURL))
	}
	if git.PullRequest != nil && git.SecretRef == nil {
		errs = append(errs, field.Required(at.Child("secretRef"), "opening a pull request needs a token"))
	}
	return errs
}

// GitPath returns where pins are looked for, however its ends were written; "." is everywhere.
func GitPath(git *v1alpha1.GitRepository) string { return path.Clean(strings.TrimLeft(git.Path, "/")) }
