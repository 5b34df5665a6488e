package waves

import (
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// writer is the place where a rollout changes versions: on the hub, or in Git.
// The passes ask it whatever depends on that place, and never test for Git themselves.
type writer interface {
	// record adds to a status what the writer has learnt since it was stored.
	record(status v1alpha1.AddOnRolloutStatus) v1alpha1.AddOnRolloutStatus
	// preparing returns the rollout's progress while the writer knows too little for any decision, and otherwise nil.
	preparing() *progress

	// Select asks these. Each returns nil if it has no objection.

	// problem says why no cluster may start.
	problem() *policy.Refusal
	// refuseSettings says why a move cannot restore other settings along with its version.
	refuseSettings(one move) *policy.Refusal
	// refuseMove says why one of a cluster's moves cannot be written.
	refuseMove(m *member, one move) *policy.Refusal

	// joinWave is asked by classify. It returns the wave of a waiting cluster that is due in a wave, and why it is left out, if so.
	joinWave(m *member, due int) (int, *policy.Refusal)

	// scheduleTurns asks these.

	// rejection returns the end of a rollout one of whose waves a person has turned down, or nil.
	rejection(wave int) *progress
	// order returns a queue in the order in which its clusters get free slots.
	order(queue []*member) []*member
	// waitToClaim returns nil if a cluster's pins may be claimed.
	waitToClaim(m *member) *clusterWait

	// write carries out a schedule.
	write(members []member, next schedule) writes
}

// writes is what a writer makes of a schedule.
type writes struct {
	changes []claimChange
	request *gitops.Request
	// waitsFor is nil unless the rollout now waits for the writer. It cannot finish meanwhile.
	waitsFor *policy.Refusal
}

func newWriter(f *facts) writer {
	if f.spec.Git != nil {
		return gitWriter{f}
	}
	return directWriter{f}
}

// directWriter edits a pin on the hub, in the same write that claims it.
type directWriter struct{ *facts }

func (directWriter) record(s v1alpha1.AddOnRolloutStatus) v1alpha1.AddOnRolloutStatus { return s }

func (directWriter) preparing() *progress                               { return nil }
func (directWriter) problem() *policy.Refusal                           { return nil }
func (directWriter) refuseSettings(move) *policy.Refusal                { return nil }
func (directWriter) joinWave(_ *member, due int) (int, *policy.Refusal) { return due, nil }
func (directWriter) rejection(int) *progress                            { return nil }
func (directWriter) order(queue []*member) []*member                    { return queue }
func (directWriter) waitToClaim(*member) *clusterWait                   { return nil }

func (w directWriter) refuseMove(m *member, one move) *policy.Refusal {
	if one.pin == nil || w.spec.Force {
		return nil
	}
	owner := gitops.Owner(one.pin)
	if owner == "" {
		return nil
	}
	switch err := gitops.CheckEdit(one.pin, one.edited(m.Name, w.Rollout).Spec); {
	case one.uninstalls:
		return policy.Refuse(v1alpha1.ReasonOwnedByGitOps, "%s owns the pin of %s, and would install it again. Delete it in Git, or give the rollout force", owner, one.addOn)
	case err == nil:
		return nil
	case w.spec.Profile != "":
		return policy.Refuse(v1alpha1.ReasonOwnedByGitOps, "%v. Take the pin out of Git first, which leaves the add-on running, or give the rollout force", err)
	case one.edit != nil && w.spec.Undo == "":
		return policy.Refuse(v1alpha1.ReasonOwnedByGitOps, "%v. Move the values to an AddOnProfile, or give the rollout force", err)
	default:
		return policy.Refuse(v1alpha1.ReasonOwnedByGitOps, "%v. Give the rollout git, so that it commits the change, or force", err)
	}
}

func (directWriter) write(_ []member, next schedule) writes {
	var changes []claimChange
	for _, t := range next.turns {
		for _, one := range t.moves {
			changes = append(changes, claimChange{event: grant, move: one, turn: t})
		}
	}
	for _, one := range next.unstarted {
		if one.canGiveBack() {
			changes = append(changes, claimChange{event: giveBack, move: one})
		}
	}
	return writes{changes: changes}
}
