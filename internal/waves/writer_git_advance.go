package waves

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func (w gitWriter) write(members []member, next schedule) writes {
	switch next.phase {
	case advancing:
		return w.advance(members, next)
	case stopping, completing:
		return w.takeBack(members, next)
	default:
		return writes{request: w.readRequest()}
	}
}

// advance takes the clusters that have a turn one step further, asks for the commit
// of the current wave's proposed changes, and notes those that are on the branch.
func (w gitWriter) advance(members []member, next schedule) writes {
	written := w.useTurns(next)
	written.request = w.readRequest()

	// A commit waits until every claim of its batch is saved.
	batchSaved, changed := true, sets.New[*v1alpha1.AddOnPin]()
	for _, c := range written.changes {
		changed.Insert(c.pin)
		batchSaved = batchSaved && c.event != propose
	}
	var (
		proposed []commitLine
		awaited  []string
	)
	for i := range members {
		m := &members[i]
		if m.wave != next.current || (m.standing != waiting && m.standing != inProgress) {
			continue
		}
		if m.stagedClaim() != nil && !w.arrived(m) {
			awaited = append(awaited, m.Name)
		}
		if w.spec.ByPullRequest() && m.unstaged() {
			batchSaved = false
		}
		for _, one := range m.moves {
			switch {
			case one.state != v1alpha1.ClaimProposed || changed.Has(one.pin):
			case w.branchHas(one, one.to):
				written.changes = append(written.changes, claimChange{event: commit, move: one})
			default:
				proposed = append(proposed, commitLine{manifest.Change{Key: one.key(), From: one.claim.From, To: one.to}, m.hops(one.addOn)})
			}
		}
	}
	if w.spec.Paused {
		return written
	}

	wave, pr := w.waves[next.current].Name, w.status.Waves[next.current].PullRequest
	if len(proposed) > 0 && batchSaved && pr == nil {
		written.request = w.waveRequest(next.current, proposed)
	}
	switch {
	case w.Git.Problem != nil:
		written.waitsFor = w.Git.Problem
	case len(awaited) == 0 || !batchSaved:
	case len(proposed) == 0:
		written.waitsFor = policy.Refuse(v1alpha1.ReasonWaitingForGit, "wave %s waits for the GitOps tool to apply the change for %s", wave, nameSome(awaited))
	case pr != nil && pr.State == v1alpha1.PullRequestOpen:
		written.waitsFor = policy.Refuse(v1alpha1.ReasonWaitingForMerge, "wave %s waits for the merge of %s", wave, pr.URL)
	default:
		written.waitsFor = policy.Refuse(v1alpha1.ReasonWaitingForGit, "wave %s is pushing the change for %s", wave, nameSome(awaited))
	}
	return written
}

// useTurns changes the claims of the clusters that have a turn. A pull request is for a whole wave, so until
// it is merged, all of the wave's clusters are proposed and none starts, not even one that needs no change in Git.
func (w gitWriter) useTurns(next schedule) (written writes) {
	awaitsMerge := w.spec.ByPullRequest() && slices.ContainsFunc(next.queue, func(m *member) bool { return m.unstaged() || w.unmerged(m) })
	for _, t := range next.turns {
		if !awaitsMerge || t.standing == inProgress {
			written.changes = append(written.changes, w.changesFor(t)...)
		}
	}
	if !awaitsMerge {
		return written
	}

	var (
		proposals []claimChange
		blocked   []string
	)
	for _, m := range next.queue {
		if !m.unstaged() {
			continue
		}
		proposals = append(proposals, w.changesFor(turn{member: m})...)
		if wait := waitToClaim(w.facts, m); wait != nil {
			blocked = append(blocked, wait.describe(m))
		}
	}
	wave := w.waves[next.current].Name
	if len(blocked) > 0 {
		written.waitsFor = policy.Refuse(v1alpha1.ReasonWaitingForClusters, "wave %s waits for %s", wave, nameSome(blocked))
		return written
	}
	written.changes = append(written.changes, proposals...)
	written.waitsFor = policy.Refuse(v1alpha1.ReasonRollingOut, "wave %s is running", wave)
	return written
}

// changesFor grants the moves of a cluster that has arrived, and otherwise proposes those that have no claim.
func (w gitWriter) changesFor(t turn) (changes []claimChange) {
	arrived := w.arrived(t.member)
	for _, one := range t.moves {
		switch {
		case arrived:
			changes = append(changes, claimChange{event: grant, move: one, turn: t, keepsOrigin: true})
		case !one.staged() && w.Git.Problem == nil:
			changes = append(changes, claimChange{event: propose, move: one, turn: t, keepsOrigin: w.abandoned(one)})
		}
	}
	return changes
}

// hops returns the versions through which an add-on goes on the cluster, as its check found them.
func (m *member) hops(addOn string) []v1alpha1.Version {
	for _, entry := range m.check.Forecast {
		if entry.AddOn == addOn {
			return entry.Hops
		}
	}
	return nil
}
