package waves

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// UndoSpec returns the spec of a rollout that takes back another, or says why that one cannot be undone.
func UndoSpec(r *v1alpha1.AddOnRollout) (v1alpha1.AddOnRolloutSpec, error) {
	spec := v1alpha1.AddOnRolloutSpec{RolloutTemplate: r.Spec.RolloutTemplate, Undo: r.Name}
	switch {
	case r.Status.State != v1alpha1.RolloutFinished:
		return spec, fmt.Errorf("rollout %s has not finished: wait for it, or end it with pinion rollout abort %[1]s", r.Name)
	case r.Spec.DryRun:
		return spec, fmt.Errorf("rollout %s was a dry run: there is nothing to undo", r.Name)
	case r.Spec.Uninstalls():
		return spec, fmt.Errorf("rollout %s uninstalled, and its pins have gone with their values: install again with pinion upgrade --install", r.Name)
	case len(r.Targets()) == 0:
		return spec, fmt.Errorf("rollout %s had nothing to change: there is nothing to undo", r.Name)
	}
	// The claims on the pins choose the clusters, whatever has become of their labels.
	spec.Clusters = v1alpha1.ClusterSelector{All: true}
	// A pin that was moved may have left the range that its target is limited to.
	for _, target := range r.Targets() {
		spec.Targets = append(spec.Targets, v1alpha1.RolloutTarget{AddOn: target.AddOn, Version: target.Version})
	}
	// Without selectors the first wave would take every cluster, at a canary's pace, and leave the others empty.
	if n := len(spec.Waves); n > 0 {
		last := spec.Waves[n-1]
		spec.Waves = []v1alpha1.Wave{{Name: "all", MaxConcurrency: last.MaxConcurrency, MaxFailures: last.MaxFailures}}
	}
	return spec, nil
}

// automaticUndoLasts is how long an undo that a wave's failure starts may pass windows, as for a cluster that is away.
const automaticUndoLasts = 24 * time.Hour

// automaticUndo returns the rollout that takes back one whose status names it. It moves every cluster that it can, all at once.
func automaticUndo(failed *v1alpha1.AddOnRollout, now time.Time) (*v1alpha1.AddOnRollout, error) {
	// Through Git, it may yet be taking back the changes that never started, which the undo leaves alone.
	stopped := *failed
	stopped.Status.State = v1alpha1.RolloutFinished
	spec, err := UndoSpec(&stopped)
	spec.Waves = []v1alpha1.Wave{{Name: "all", MaxFailures: new(intstr.FromString("100%"))}}
	spec.PartialOK, spec.Unreachable = true, v1alpha1.UnreachableCatchUp
	spec.Override = &v1alpha1.RolloutOverride{
		Reason: message.Truncate("onFailure: Undo of "+failed.Name, maxRequester), Until: conditions.Time(now.Add(automaticUndoLasts)),
	}
	return &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: failed.Status.UndoneBy, Labels: map[string]string{v1alpha1.AutomaticLabel: "true"}}, Spec: spec}, err
}

// undoneUID identifies the rollout that an undo takes back, or returns "" if there
// is none. A rollout that was deleted, or restored under a new UID, is known only
// by its claims: it is the last one of that name to have claimed a pin.
func undoneUID(s Snapshot, undone *v1alpha1.AddOnRollout) types.UID {
	undo := s.Rollout
	switch {
	case undo.Spec.Undo == "" || undo.Status.UndoneUID != "":
		return types.UID(undo.Status.UndoneUID)
	case undone != nil && !v1alpha1.Restored(undone):
		return undone.UID
	}
	var last v1alpha1.Claim
	for i := range s.Clusters {
		for _, pin := range s.Clusters[i].pins {
			for claim := pin.claim; claim != nil; claim = claim.Earlier {
				if claim.Rollout == undo.Spec.Undo && claim.At.After(last.At.Time) && !claim.At.After(undo.CreationTimestamp.Time) {
					last = *claim
				}
			}
		}
	}
	return last.UID
}

// undoMove is moveFor for an undo, and a pin that it has not claimed.
func undoMove(f *facts, one move) (move, pinRole, *policy.Refusal) {
	claim, overtaken := one.claimOf(types.UID(f.status.UndoneUID))
	if claim == nil && movedWithoutClaim(one.claimedPin, f.undone) {
		return one, roleSkipped, originLost(one)
	}
	if claim == nil {
		return one, roleNone, nil
	}
	one.to = claim.From
	if claim.Before != nil {
		one.to = claim.Before.Version
	}
	pin, onlyWaited := one.pin, one.to == claim.To && claim.After == nil
	one.lacksSettings = claim.After != nil && !hasSettings(pin, claim.Before)
	if offer := offerBefore(pin, claim); claim.Offers && !overtaken && !ptr.Equal(pin.Spec.Offer, offer) {
		one.edit = func(pin *v1alpha1.AddOnPinSpec) { pin.Offer = offer }
	}
	switch {
	case onlyWaited && pin.Spec.Retry != string(claim.UID) && movedSince(pin, claim.Rollout, undoneSince(f, claim)):
		// Its first claim was emptied during the step, and the one that replaced it found the new version.
		return one, roleSkipped, originLost(one)
	case onlyWaited || pin.DeletionTimestamp != nil:
		return one, roleNone, nil
	case one.to == "":
		return one, roleIrrelevant, policy.Refuse(v1alpha1.ReasonNotPinned,
			"%s did not run here before, so there is nothing to go back to. To remove it, use pinion uninstall", one.addOn)
	case one.needsNothing():
		return one, roleAtTarget, nil
	case one.pinnedToTarget() && overriding(f.Rollout, f.now) && claim.Before != nil && !hasSettings(pin, claim.Before):
		return one, roleSkipped, refuseUnrelated(one)
	case one.pinnedToTarget():
		return one, roleToMove, nil
	case overtaken && version.Same(pin.Spec.DesiredVersion, claim.To):
		return one, roleSkipped, policy.Refuse(v1alpha1.ReasonSuperseded, "a later rollout has changed %s, and that edit stands", one.addOn)
	case !version.Same(pin.Spec.DesiredVersion, claim.To):
		return one, roleSkipped, policy.Refuse(v1alpha1.ReasonSuperseded, "%s has been pinned to %s since, and that edit stands", one.addOn, pin.Spec.DesiredVersion)
	}

	target := targetToRestore(pin, claim)
	if target == nil {
		return one, roleSkipped, policy.Refuse(v1alpha1.ReasonSuperseded,
			"the settings that %s had at %s are no longer on record: pin that version with the values that it needs", one.addOn, one.to)
	}
	if !sameSettings(*target, pin.Spec.Target()) {
		if refusal := f.writer.refuseSettings(one); refusal != nil {
			return one, roleSkipped, refusal
		}
		restoreOffer := one.edit
		one.lacksSettings, one.edit = true, func(pin *v1alpha1.AddOnPinSpec) {
			pin.SetTarget(*target.DeepCopy())
			if restoreOffer != nil {
				restoreOffer(pin)
			}
		}
	}
	return one, roleToMove, nil
}

// offerBefore returns the offer that goes with the target that an undo restores. That is the one that the
// claim's edit replaced, unless the pin had never run that offer: it must then count as yet to be made.
func offerBefore(pin *v1alpha1.AddOnPin, claim *v1alpha1.Claim) *v1alpha1.ProfileOffer {
	if claim.ReplacedOffer == nil || claim.Before == nil || ptr.Equal(claim.Before, claim.Replaced) {
		return claim.ReplacedOffer
	}
	before := findTarget(pin, claim.Before)
	if before == nil || before.Profile == nil {
		return nil
	}
	given := before.Profile
	return &v1alpha1.ProfileOffer{Profile: given.Name, UID: claim.ReplacedOffer.UID, Revision: given.Revision, Version: given.Version, Digest: given.Digest}
}

func originLost(m move) *policy.Refusal {
	return policy.Refuse(v1alpha1.ReasonSuperseded,
		"the rollout moved %s, but the claim that noted its earlier target was emptied or replaced: pin the version that it needs", m.addOn)
}

// undoneSince returns the earliest time at which the rollout that is undone is known to have existed.
func undoneSince(f *facts, claim *v1alpha1.Claim) time.Time {
	if f.undone == nil {
		return claim.At.Time
	}
	return f.undone.CreationTimestamp.Time
}

// targetToRestore returns the target that ran before a claim's edit, or nil if its settings are not known.
func targetToRestore(pin *v1alpha1.AddOnPin, claim *v1alpha1.Claim) *v1alpha1.PinTarget {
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

// claimOf returns the claim of a rollout that has edited the pin, or nil. Its edit was
// overtaken if a later rollout has moved the pin or undone that edit, unless that
// rollout has been undone in its turn.
func (p claimedPin) claimOf(rollout types.UID) (_ *v1alpha1.Claim, overtaken bool) {
	var undone []types.UID
	for claim := p.claim; claim != nil; claim = claim.Earlier {
		switch {
		case claim.State != v1alpha1.ClaimGranted && (claim.UID == rollout || claim.State == v1alpha1.ClaimWithdrawn || !version.Same(p.pin.Spec.DesiredVersion, claim.To)):
			// Its change never had its turn.
		case claim.UID == rollout:
			return claim, overtaken || slices.Contains(undone, rollout)
		case slices.Contains(undone, claim.UID):
		case claim.Undoes != "":
			undone = append(undone, claim.Undoes)
		case claim.From != claim.To || claim.After != nil:
			overtaken = true
		}
	}
	return nil, false
}

// hasClaimNamed reports whether any of a pin's claims is by a rollout of a name. A
// pin's history knows rollouts only by name, and so may speak of that one.
func (p claimedPin) hasClaimNamed(rollout string) bool {
	for claim := p.claim; claim != nil; claim = claim.Earlier {
		if claim.Rollout == rollout {
			return true
		}
	}
	return false
}

// movedWithoutClaim reports whether a rollout, which may be nil, moved a pin that has since lost
// that claim to later ones, and that is not back. The pin's history still shows it.
func movedWithoutClaim(p claimedPin, rollout *v1alpha1.AddOnRollout) bool {
	return p.pin != nil && rollout != nil && !p.hasClaimNamed(rollout.Name) && movedSince(p.pin, rollout.Name, rollout.CreationTimestamp.Time)
}

// movedSince reports whether a pin's history shows that, since a time, a rollout has moved it from a version that it is not back at.
func movedSince(pin *v1alpha1.AddOnPin, rollout string, since time.Time) bool {
	return slices.ContainsFunc(pin.Status.History, func(e v1alpha1.HistoryEntry) bool {
		return e.RequestedBy == v1alpha1.RolloutRequester+rollout && e.RecordedAt != nil && e.RecordedAt.After(since) &&
			e.StartedAt != nil && e.FromVersion != "" && !version.Same(e.FromVersion, pin.Spec.DesiredVersion)
	})
}
