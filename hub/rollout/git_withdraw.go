package rollout

import (
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// withdraw takes back, in Git, the staged changes that will never get their turn.
// It says what it still waits for, and returns nil when it is done.
func (r *run) withdraw() *policy.Refusal {
	var staged []move
	for i := range r.all {
		for _, one := range r.all[i].moves {
			// After the hub was set back, the cluster may have had its turn all the same.
			if one.staged && one.claim.Stage != v1alpha1.ClaimWithdrawn && !r.setBack(r.all[i].cluster) {
				staged = append(staged, one)
			}
		}
	}
	if len(staged) == 0 {
		return nil
	}
	wait := r.takeBack(staged)
	if wait != nil && r.git.Problem != nil {
		return policy.Refuse(r.git.Problem.Reason, "it must take back in Git what has not started: %s", r.git.Problem.Message)
	}
	return wait
}

func (r *run) takeBack(staged []move) *policy.Refusal {
	working := policy.Refuse(v1alpha1.ReasonWaitingForGit, "it takes back in Git what has not started")
	if r.git.Pins == nil || r.git.Writing || len(r.edits) > 0 {
		return working
	}
	// A pull request must be past merging before the branch says what there is to take back.
	if head := r.request.PullRequestBranch; head != "" {
		if pr, known := r.git.PullRequests[head]; !known || (pr != nil && pr.State == v1alpha1.PullRequestOpen) {
			r.request.ClosePullRequest = true
			return working
		}
	}
	var (
		reverts []change
		awaited []string
	)
	for _, one := range staged {
		switch moves := one.claim.From != one.to; {
		case moves && r.inGit(one, one.to) && r.git.Pins[one.key()].Problem == "":
			reverts = append(reverts, change{Change: manifest.Change{Key: one.key(), From: one.to, To: one.claim.From}})
		case moves && r.inGit(one, one.claim.From) && version.Same(one.pin.Spec.DesiredVersion, one.to):
			awaited = append(awaited, one.pin.Namespace)
		case moves && version.Same(one.pin.Spec.DesiredVersion, one.to):
			// Git no longer says what it should be, so its claim goes on holding it.
		default:
			r.restage(one, v1alpha1.ClaimWithdrawn)
		}
	}
	switch pr := r.status.Git.Withdrawal; {
	case len(reverts) > 0 && pr == nil:
		r.request = r.withdrawalRequest(reverts)
		return working
	case len(reverts) > 0 && pr.State == v1alpha1.PullRequestOpen:
		r.request = gitops.Request{PullRequestBranch: r.withdrawalHead()}
		return policy.Refuse(v1alpha1.ReasonWaitingForMerge, "merge %s, which takes back what has not started; or close it, and those pins go on waiting", pr.URL)
	case len(awaited) > 0:
		return policy.Refuse(v1alpha1.ReasonWaitingForGit, "the GitOps tool must bring the earlier version back to %s", message.List(slices.Compact(awaited), namedClusters))
	case len(r.edits) > 0:
		return working
	default:
		return nil
	}
}
