package gitops

import (
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// Request is what a rollout wants done in its repository. The zero value only reads the branch.
type Request struct {
	// Changes make one commit. A change whose pin is no longer at From is skipped.
	Changes []manifest.Change
	// Title is the subject of the commit, and the title of its pull request.
	Title      string
	CommitBody string

	// PullRequestBranch is the branch that a pull request comes from. That pull request is looked up,
	// and is opened if there are changes and it has never existed. If PullRequestBranch is empty,
	// the commit goes straight to the rollout's branch.
	PullRequestBranch string
	PullRequestBody   string
	// ClosePullRequest closes that pull request, if it is open.
	ClosePullRequest bool
}

// Writes reports whether the request may change anything in the repository or on its forge.
func (r Request) Writes() bool { return len(r.Changes) > 0 || r.ClosePullRequest }

// Report is what the requests so far have found. It is never changed, only replaced.
type Report struct {
	// Pins are those on the branch; nil until it has been read. They were read
	// after PullRequests, and so include whatever was merged.
	Pins map[manifest.Key]manifest.Pin
	// Unread names the files that may hold more pins.
	Unread []string
	// PullRequests has an entry for each branch that was looked up, which is nil if the branch has none.
	PullRequests map[string]*v1alpha1.PullRequest
	// LastCommit is the hash of the latest commit that a request pushed to the branch.
	LastCommit string
	// Problem is why the last request failed, if it did.
	Problem *policy.Refusal
	// Writing is true while a request that writes is under way.
	Writing bool
}
