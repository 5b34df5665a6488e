package policy

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
)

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
