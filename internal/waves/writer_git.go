package waves

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// gitWriter changes versions in a repository. A change takes four steps:
//
//  1. The pin is claimed on the hub, as Proposed.
//  2. The commit reaches the branch, and the claim becomes Committed.
//  3. The GitOps tool brings the version to the pin, where the claim keeps it from starting.
//  4. The cluster gets its turn, and the claim becomes Granted.
//
// So a merge of a whole wave still moves only maxConcurrency clusters at a time.
type gitWriter struct{ *facts }

func (w gitWriter) record(status v1alpha1.AddOnRolloutStatus) v1alpha1.AddOnRolloutStatus {
	status.Git.LastCommit = cmp.Or(w.Git.LastCommit, status.Git.LastCommit)
	status.Git.Withdrawal = cmp.Or(w.Git.PullRequests[w.withdrawalBranch()], status.Git.Withdrawal)
	status.Waves = slices.Clone(status.Waves)
	for i := range status.Waves {
		status.Waves[i].PullRequest = cmp.Or(w.Git.PullRequests[w.waveBranch(i)], status.Waves[i].PullRequest)
	}
	return status
}

func (w gitWriter) preparing() *progress {
	switch {
	case w.Git.Pins != nil || w.Git.Problem != nil || w.spec.Aborted:
		return nil
	case w.Rollout.Status.TriggeredAt == nil:
		return new(inState(v1alpha1.RolloutChecking, v1alpha1.ReasonWaitingForGit, "reading the repository"))
	default:
		// The hub has restarted. What the rollout last said stands until the branch has been read again.
		return new(storedProgress(w.facts))
	}
}

// problem lets a rollout that has begun go on with the branch as it last read it.
func (w gitWriter) problem() *policy.Refusal {
	if w.Git.Pins != nil && w.firstWaveBegun() {
		return nil
	}
	return w.Git.Problem
}

func (gitWriter) refuseSettings(one move) *policy.Refusal {
	return policy.Refuse(v1alpha1.ReasonSuperseded,
		"the settings of %s have changed since it ran %s, and a commit of Pinion's changes only versions: revert that change, and undo again", one.addOn, one.to)
}

func (w gitWriter) refuseMove(m *member, one move) *policy.Refusal {
	if one.pin == nil {
		return nil
	}
	// A claim holds back one version, so a claim for another would let this one start.
	if w.abandoned(one) && !version.Same(one.claim.To, one.to) {
		return policy.Refuse(v1alpha1.ReasonWaitingForRollout, "AddOnRollout %s left %s waiting at %s. Put %s back in Git, or roll out %[3]s first",
			one.claim.Rollout, one.addOn, one.claim.To, one.claim.From)
	}
	// What a rollout that has stopped finds in Git is its own withdrawal.
	if w.Git.Pins == nil || (one.staged() && w.status.Outcome != "") {
		return nil
	}
	switch inGit, found := w.Git.Pins[one.key()]; {
	case !found:
		var unread string
		if len(w.Git.Unread) > 0 {
			unread = ". Not read: " + message.List(w.Git.Unread, 2)
		}
		return policy.Refuse(v1alpha1.ReasonNotInGit, "no file under %q has its pin of %s%s", policy.GitPath(w.spec.Git), one.addOn, unread)
	case inGit.Problem != "":
		return policy.Refuse(v1alpha1.ReasonNotInGit, "%s:%d: %s", inGit.File, inGit.Line, inGit.Problem)
	case one.state == v1alpha1.ClaimWithdrawn && w.branchHas(one, one.claim.From):
		return policy.Refuse(v1alpha1.ReasonSuperseded, "its change of %s was left out or taken back, and Git has %s", one.addOn, one.claim.From)
	case one.staged() && w.editedByAnother(one):
		return policy.Refuse(v1alpha1.ReasonSuperseded, "someone else has edited the pin of %s, in Git or on the hub", one.addOn)
	case len(m.claimed) > 0 && w.missedCommit(m):
		return policy.Refuse(v1alpha1.ReasonSuperseded, "the cluster has had its turn, and its wave's commit did not bring the change of %s", one.addOn)
	default:
		return nil
	}
}

// missedCommit reports whether a cluster's moves need a commit that its wave will
// no longer make, because the wave has passed or has had its one pull request.
func (w gitWriter) missedCommit(m *member) bool {
	_, notInPullRequest := w.joinWave(m, m.wave)
	return notInPullRequest != nil || (m.wave < w.current && !w.arrived(m))
}

// abandoned reports whether a pin waits for a turn from another rollout, which has ended or was deleted.
func (w gitWriter) abandoned(one move) bool {
	claim := one.claim
	return claim != nil && claim.UID != w.Rollout.UID && !w.earlier.Has(claim.UID) && !w.later.Has(claim.UID) && policy.AwaitsTurn(one.pin, w.now) != nil
}

// editedByAnother reports whether a staged move has met another writer's change.
func (w gitWriter) editedByAnother(one move) bool {
	claim, desired := one.claim, one.pin.Spec.DesiredVersion
	onItsWay := w.branchHas(one, claim.To) || (one.state == v1alpha1.ClaimProposed && w.branchHas(one, claim.From))
	return !onItsWay || one.state == v1alpha1.ClaimWithdrawn || one.pin.DeletionTimestamp != nil ||
		(!version.Same(desired, claim.From) && !version.Same(desired, claim.To))
}

func (m move) key() manifest.Key { return manifest.Key{Cluster: m.pin.Namespace, AddOn: m.addOn} }

// branchHas reports whether the branch has a move's pin at a version.
func (w gitWriter) branchHas(one move, v v1alpha1.Version) bool {
	return version.Same(w.Git.Pins[one.key()].Version, v)
}

// unmerged reports whether the branch lacks one of a cluster's changes.
func (w gitWriter) unmerged(m *member) bool {
	return slices.ContainsFunc(m.moves, func(one move) bool { return !w.branchHas(one, one.to) })
}

// unstaged reports whether one of a cluster's moves has no claim yet.
func (m *member) unstaged() bool {
	return slices.ContainsFunc(m.moves, func(one move) bool { return !one.staged() })
}

// arrived reports whether all of a cluster's changes are claimed and on the branch, and have come from there to the hub.
func (w gitWriter) arrived(m *member) bool {
	return !m.unstaged() && !w.unmerged(m) && !slices.ContainsFunc(m.moves, func(one move) bool { return !one.pinnedToTarget() })
}

// joinWave leaves out a cluster that its wave's one pull request does not move.
func (w gitWriter) joinWave(m *member, due int) (int, *policy.Refusal) {
	if !w.spec.ByPullRequest() || w.Git.Pins == nil || w.status.Outcome != "" {
		return due, nil
	}
	notMovedBy := func(pr *v1alpha1.PullRequest) *policy.Refusal {
		return policy.Refuse(v1alpha1.ReasonNotInGit, "its wave's pull request does not move it: %s", pr.URL)
	}
	// What a reviewer took out of one wave is not proposed again with the next.
	if claim, pr := m.stagedClaim(), w.status.Waves[m.wave].PullRequest; claim != nil && claim.State == v1alpha1.ClaimProposed && m.wave < due && pr != nil && w.unmerged(m) {
		return m.wave, notMovedBy(pr)
	}
	if pr := w.status.Waves[due].PullRequest; pr != nil && (m.unstaged() || (pr.State == v1alpha1.PullRequestMerged && w.unmerged(m))) {
		return due, notMovedBy(pr)
	}
	return due, nil
}

func (w gitWriter) rejection(wave int) *progress {
	if pr := w.status.Waves[wave].PullRequest; pr != nil && pr.State == v1alpha1.PullRequestClosed {
		return new(stopped(v1alpha1.OutcomeAborted, v1alpha1.ReasonAborted, "aborted, as its pull request was closed: %s", pr.URL))
	}
	return nil
}

// order puts first the clusters that have arrived, and then those that are on their way, so that they keep their slots.
func (w gitWriter) order(queue []*member) []*member {
	var arrived, staged, rest []*member
	for _, m := range queue {
		switch {
		case w.arrived(m):
			arrived = append(arrived, m)
		case m.stagedClaim() != nil:
			staged = append(staged, m)
		default:
			rest = append(rest, m)
		}
	}
	return slices.Concat(arrived, staged, rest)
}

// waitToClaim holds a cluster for which the branch has someone else's change that the hub has yet to get.
func (w gitWriter) waitToClaim(m *member) *clusterWait {
	for _, one := range m.moves {
		if onHub := one.pin.Spec.DesiredVersion; !one.staged() && !w.branchHas(one, onHub) {
			return &clusterWait{cause: fmt.Sprintf("pinned to %s in Git, and to %s on the hub", w.Git.Pins[one.key()].Version, onHub)}
		}
	}
	return nil
}
