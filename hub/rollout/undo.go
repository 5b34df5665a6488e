package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// undoneUID identifies the rollout that an undo takes back, or returns "" if there
// is none. A rollout that was deleted, or restored under a new UID, is known only
// by its claims: it is the last one of that name to have claimed a pin.
func (s snapshot) undoneUID() types.UID {
	switch {
	case s.rollout.Spec.Undo == "" || s.rollout.Status.UndoneUID != "":
		return types.UID(s.rollout.Status.UndoneUID)
	case s.undone != nil && !v1alpha1.Restored(s.undone):
		return s.undone.UID
	}
	var last v1alpha1.Claim
	for i := range s.clusters {
		for _, pin := range s.clusters[i].pins {
			for claim := pin.claim; claim != nil; claim = claim.Earlier {
				if claim.Rollout == s.rollout.Spec.Undo && claim.At.After(last.At.Time) && !claim.At.After(s.rollout.CreationTimestamp.Time) {
					last = *claim
				}
			}
		}
	}
	return last.UID
}

// sortUndo adds to a cluster's moves the way back for one pin, or notes why there is none.
func (r *run) sortUndo(m *member, next move) {
	claim, overtaken := next.claimOf(types.UID(r.status.UndoneUID))
	if claim == nil {
		if r.movedWithoutClaim(next.claimedPin) {
			m.skipped = editedSince(next)
		}
		return
	}
	pin := next.pin
	if next.to = claim.From; claim.Before != nil {
		next.to = claim.Before.Version
	}
	switch {
	case next.to == claim.To || pin.DeletionTimestamp != nil:
	case next.to == "":
		m.irrelevant = policy.Refuse(v1alpha1.ReasonNotPinned, "%s did not run here before, so there is nothing to go back to. To remove it, use pinion uninstall", next.addOn)
	case version.Same(pin.Spec.DesiredVersion, next.to) && hasSucceeded(pin):
		m.there = append(m.there, next)
	case version.Same(pin.Spec.DesiredVersion, next.to):
		m.moves = append(m.moves, next)
	case overtaken || !version.Same(pin.Spec.DesiredVersion, claim.To):
		m.skipped = editedSince(next)
	default:
		r.sortWayBack(m, next, claim)
	}
}

// sortWayBack adds the move of a pin that is still at the version which a claim gave it.
func (r *run) sortWayBack(m *member, next move, claim *v1alpha1.Claim) {
	switch target := wayBack(next.pin, claim); {
	case target == nil:
		m.skipped = policy.Refuse(v1alpha1.ReasonSuperseded,
			"the settings that %s had at %s are no longer on record: pin that version with the values that it needs", next.addOn, next.to)
		return
	case sameSettings(*target, next.pin.Spec.Target()):
	case r.rollout.Spec.Git != nil:
		m.skipped = policy.Refuse(v1alpha1.ReasonSuperseded,
			"the settings of %s have changed since it ran %s, and a commit of Pinion's changes only versions: revert that change, and undo again", next.addOn, next.to)
		return
	default:
		next.restore = target
	}
	m.moves = append(m.moves, next)
}

func editedSince(m move) *policy.Refusal {
	return policy.Refuse(v1alpha1.ReasonSuperseded, "%s has been pinned to %s since, and that edit stands", m.addOn, m.pin.Spec.DesiredVersion)
}

// wayBack returns the target that ran before a claim's edit, or nil if its settings are not known.
func wayBack(pin *v1alpha1.AddOnPin, claim *v1alpha1.Claim) *v1alpha1.PinTarget {
	if claim.Before != nil {
		return findTarget(pin, claim.Before)
	}
	// The first release noted only the version.
	if pin.Generation == claim.Generation {
		target := pin.Spec.Target()
		target.Version = claim.From
		return &target
	}
	for _, known := range []*v1alpha1.PinTarget{pin.Status.LastGoodTarget, pin.Status.PreviousTarget} {
		if known != nil && known.Version == claim.From {
			return known
		}
	}
	return nil
}

// claimOf returns the claim of a rollout that has edited the pin, or nil. It was
// overtaken if a later rollout has moved the pin or undone that edit, unless that
// rollout has been undone in its turn.
func (p claimedPin) claimOf(rollout types.UID) (_ *v1alpha1.Claim, overtaken bool) {
	var undone []types.UID
	for claim := p.claim; claim != nil; claim = claim.Earlier {
		switch {
		case claim.Stage != "" && (claim.UID == rollout || claim.Stage == v1alpha1.ClaimWithdrawn || !version.Same(p.pin.Spec.DesiredVersion, claim.To)):
			// Its change never had its turn.
		case claim.UID == rollout:
			return claim, overtaken || slices.Contains(undone, rollout)
		case slices.Contains(undone, claim.UID):
		case claim.Undoes != "":
			undone = append(undone, claim.Undoes)
		case claim.From != claim.To:
			overtaken = true
		}
	}
	return nil, false
}

// movedWithoutClaim reports whether the undone rollout moved a pin that has since lost
// that claim to later ones, and that is not back. The pin's history still shows it.
func (r *run) movedWithoutClaim(p claimedPin) bool {
	if p.pin == nil || r.undone == nil {
		return false
	}
	for claim := p.claim; claim != nil; claim = claim.Earlier {
		if claim.Rollout == r.undone.Name {
			return false // the history speaks of this rollout, which merely had the same name
		}
	}
	return slices.ContainsFunc(p.pin.Status.History, func(e v1alpha1.HistoryEntry) bool {
		return e.RequestedBy == v1alpha1.RolloutRequester+r.undone.Name && e.RecordedAt != nil && e.RecordedAt.After(r.undone.CreationTimestamp.Time) &&
			e.StartedAt != nil && e.FromVersion != "" && !version.Same(e.FromVersion, p.pin.Spec.DesiredVersion)
	})
}

// failIfLeftBehind ends an undo that has not brought every cluster back, and reports whether it did.
func (r *run) failIfLeftBehind() bool {
	if r.rollout.Spec.Undo == "" {
		return false
	}
	var behind []string
	for i := range r.all {
		if m := &r.all[i]; m.missed() {
			behind = append(behind, m.name)
		}
	}
	if len(behind) > 0 {
		r.finish(v1alpha1.OutcomeFailure, v1alpha1.ReasonLeftBehind, "the undo leaves %s behind: %s. Remove the cause, and undo %s again",
			message.Count(len(behind), "cluster"), message.List(behind, namedClusters), r.rollout.Spec.Undo)
	}
	return len(behind) > 0
}
