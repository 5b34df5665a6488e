package waves

import (
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// takeBack removes from Git the staged changes that will never get their turn.
func (w gitWriter) takeBack(members []member, next schedule) writes {
	written := writes{request: w.readRequest()}
	for _, one := range next.unstarted {
		written.changes = append(written.changes, claimChange{event: revoke, move: one})
	}
	var staged []move
	for i := range members {
		for _, one := range slices.Concat(members[i].moves, members[i].dropped) {
			// After the hub was set back, the cluster may have had its turn all the same.
			if one.staged() && one.state != v1alpha1.ClaimWithdrawn && !foundSetBack(w.facts, members[i].Cluster) {
				staged = append(staged, one)
			}
		}
	}

	branch := written.request.PullRequestBranch
	pr, lookedUp := w.Git.PullRequests[branch]
	switch {
	case len(staged) == 0:
		return written
	case w.Git.Pins == nil || w.Git.Writing || len(written.changes)+len(next.adoptions) > 0:
		written.waitsFor = takingBack()
	case branch != "" && (!lookedUp || (pr != nil && pr.State == v1alpha1.PullRequestOpen)):
		// A pull request must be past merging before the branch says what there is to take back.
		written.request.ClosePullRequest, written.waitsFor = true, takingBack()
	default:
		written = w.revert(staged)
	}
	if problem := w.Git.Problem; written.waitsFor != nil && problem != nil {
		written.waitsFor = policy.Refuse(problem.Reason, "it must take back in Git what has not started: %s", problem.Message)
	}
	return written
}

func takingBack() *policy.Refusal {
	return policy.Refuse(v1alpha1.ReasonWaitingForGit, "it takes back in Git what has not started")
}

// revert commits the earlier versions of staged moves, and withdraws each claim once its pin has that version again.
func (w gitWriter) revert(staged []move) writes {
	written := writes{request: w.readRequest()}
	var (
		reverts []commitLine
		awaited []string
	)
	for _, one := range staged {
		switch changesVersion := one.claim.From != one.to; {
		case changesVersion && w.branchHas(one, one.to) && w.Git.Pins[one.key()].Problem == "":
			reverts = append(reverts, commitLine{Change: manifest.Change{Key: one.key(), From: one.to, To: one.claim.From}})
		case changesVersion && w.branchHas(one, one.claim.From) && one.pinnedToTarget():
			awaited = append(awaited, one.pin.Namespace)
		case changesVersion && one.pinnedToTarget():
			// Git no longer says what the pin should be, so its claim goes on holding it back.
		default:
			written.changes = append(written.changes, claimChange{event: withdraw, move: one})
		}
	}
	switch pr := w.status.Git.Withdrawal; {
	case len(reverts) > 0 && pr == nil:
		written.request, written.waitsFor = w.withdrawalRequest(reverts), takingBack()
	case len(reverts) > 0 && pr.State == v1alpha1.PullRequestOpen:
		written.request = &gitops.Request{PullRequestBranch: w.withdrawalBranch()}
		written.waitsFor = policy.Refuse(v1alpha1.ReasonWaitingForMerge, "merge %s, which takes back what has not started; or close it, and those pins go on waiting", pr.URL)
	case len(awaited) > 0:
		written.waitsFor = policy.Refuse(v1alpha1.ReasonWaitingForGit, "the GitOps tool must bring the earlier version back to %s", nameSome(slices.Compact(awaited)))
	case len(written.changes) > 0:
		written.waitsFor = takingBack()
	}
	return written
}
