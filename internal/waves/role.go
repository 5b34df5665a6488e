package waves

import (
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// pinRole is what a rollout has to do with one pin.
type pinRole int

const (
	// roleNone is for a pin that the rollout is not about, and says nothing of.
	roleNone pinRole = iota
	roleClaimed
	roleToMove
	roleAtTarget
	roleUninstalled
	roleSkipped
	roleIrrelevant
	roleTaken
)

// findMoves works out what there is to do on a cluster.
func findMoves(f *facts, c *Cluster) member {
	m := member{Cluster: c}
	for t := range f.spec.Targets {
		switch one, role, why := moveFor(f, c, t); role {
		case roleNone:
		case roleClaimed:
			m.claimed = append(m.claimed, one)
		case roleToMove:
			m.moves = append(m.moves, one)
		case roleAtTarget:
			m.alreadyAtTarget = append(m.alreadyAtTarget, one)
		case roleUninstalled:
			m.uninstalled++
		case roleSkipped:
			m.skipped = why
		case roleTaken:
			m.taken, m.irrelevant = append(m.taken, one), why
		case roleIrrelevant:
			m.irrelevant = why
		}
	}
	// A pin that was at its target, and is being reconfigured or repaired, needs no move.
	unmoved := func(one move) bool { return m.cameAfterTurn(one) && one.pin != nil && one.pinnedToTarget() }
	for _, one := range m.moves {
		if unmoved(one) {
			m.alreadyAtTarget = append(m.alreadyAtTarget, one)
		}
	}
	m.moves = slices.DeleteFunc(m.moves, unmoved)
	if i := slices.IndexFunc(m.moves, m.cameAfterTurn); i >= 0 {
		m.skipped = policy.Refuse(v1alpha1.ReasonSuperseded, "the pin of %s has changed since the cluster had its turn, and that edit stands", m.moves[i].addOn)
		m.moves = slices.DeleteFunc(m.moves, m.cameAfterTurn)
	}
	return m
}

// cameAfterTurn reports whether a cluster has had its turn, and a move was no part of it.
// That happens if someone rolls back a pin that was at its target then, or creates one.
func (m *member) cameAfterTurn(one move) bool {
	if len(m.claimed) == 0 || one.staged() {
		return false
	}
	turn := m.claimed[0].claim.AddOns
	return len(turn) > 0 && !slices.Contains(turn, one.addOn)
}

// moveFor works out what there is to do for one target on a cluster. The refusal explains roleSkipped and roleIrrelevant.
func moveFor(f *facts, c *Cluster, t int) (move, pinRole, *policy.Refusal) {
	target := f.spec.Targets[t]
	one := move{claimedPin: c.pins[t], addOn: target.AddOn, to: target.Version, state: v1alpha1.ClaimAbsent}
	switch {
	case one.claimErr != nil:
		return one, roleSkipped, policy.UnreadableClaim(one.pin, one.claimErr)
	case f.spec.Undo == "" && takenOver(f, target, one) != nil:
		return one, roleTaken, takenOver(f, target, one)
	case target.Uninstall:
		return uninstallMove(f, c, t, one)
	case one.claim != nil && one.claim.UID == f.Rollout.UID:
		one.to, one.state = one.claim.To, one.claim.State
		after := one.claim.After
		one.lacksSettings = after != nil && one.pin.Generation != one.claim.Generation && !hasSettings(one.pin, after)
		if one.staged() && !one.startedOutOfTurn() {
			return one, roleToMove, nil
		}
		return one, roleClaimed, nil
	case f.spec.Undo != "":
		return undoMove(f, one)
	}

	var (
		role pinRole
		why  *policy.Refusal
	)
	if f.spec.Profile != "" {
		one, role, why = profileMove(f, c, one)
	} else {
		one = targetMove(f, c, target, one)
		role, why = roleBySpec(f.spec, target, one)
		if role == roleToMove && f.automatic() {
			why = f.Profiles.Reserved(one.addOn, c.Object)
			if why == nil && one.pin != nil && !one.pinnedToTarget() {
				why = policy.Unsuited(f.AddOns[one.addOn].Releases.Release(one.to), one.pin, c.Kubernetes)
			}
			if why != nil {
				role = roleIrrelevant
			}
		}
	}
	role, why = roleOfUnclaimed(f, c, t, one, role, why)
	return one, role, why
}

// targetMove completes a move with the version and the values that a target gives its pin.
func targetMove(f *facts, c *Cluster, target v1alpha1.RolloutTarget, one move) move {
	var pin v1alpha1.AddOnPinSpec
	if one.pin != nil {
		pin = one.pin.Spec
	}
	switch target.Version {
	case v1alpha1.Recommended:
		one.to = policy.Recommend(f.status.Recommended, target.AddOn, c.Kubernetes)
	case "":
		one.to = version.Canonical(pin.DesiredVersion)
	}
	if target.EditsValues() {
		if wanted := withValues(pin.Target(), target, one.to, f.AddOns[target.AddOn].Releases); !sameSettings(wanted, pin.Target()) {
			one.lacksSettings, one.edit = true, func(pin *v1alpha1.AddOnPinSpec) { pin.Values, pin.ValuesFor = wanted.Values, wanted.ValuesFor }
		}
	}
	return one
}

// uninstallMove is moveFor for a target that is to be removed.
func uninstallMove(f *facts, c *Cluster, t int, one move) (move, pinRole, *policy.Refusal) {
	hadTurn := f.claimed.Has(c.Name, t)
	claimed := one.claim != nil && one.claim.UID == f.Rollout.UID
	switch {
	case one.pin == nil && hadTurn && !c.runsUnpinned(one.addOn):
		return one, roleUninstalled, nil
	case claimed && pinstate.Uninstalling(one.pin):
		one.to, one.state, one.uninstalls = one.claim.To, one.claim.State, true
		return one, roleClaimed, nil
	case hadTurn, claimed && one.pin.Generation != one.claim.Generation:
		return one, roleSkipped, policy.Refuse(v1alpha1.ReasonSuperseded, "someone has kept %s, or pinned it again, since its turn", one.addOn)
	case one.gone():
		return one, roleIrrelevant, policy.Refuse(v1alpha1.ReasonNotPinned, "it has no pin of %s", one.addOn)
	case !Covers(f.spec.Targets[t], one.pin.Spec.DesiredVersion):
		return one, roleNone, nil
	default:
		// That includes a pin that was claimed just before the hub stopped, and so was not deleted.
		one.to, one.uninstalls, one.lacksSettings = version.Canonical(one.pin.Spec.DesiredVersion), true, true
		return one, roleToMove, nil
	}
}

// roleOfUnclaimed amends the role that the spec gives a pin whose latest claim, if any, is another rollout's.
func roleOfUnclaimed(f *facts, c *Cluster, t int, one move, role pinRole, why *policy.Refusal) (pinRole, *policy.Refusal) {
	switch own, _ := one.claimOf(f.Rollout.UID); {
	case role == roleNone:
		return role, why
	case one.gone() && f.createsPins() && f.seen.Has(c.Name, t):
		return roleSkipped, policy.Refuse(v1alpha1.ReasonSuperseded, "someone has deleted the pin of %s during the rollout", one.addOn)
	case one.gone(), role == roleIrrelevant && f.spec.Profile != "":
		return role, why
	case one.needsNothing():
		return roleAtTarget, nil
	case own != nil:
		return roleSkipped, policy.Refuse(v1alpha1.ReasonSuperseded, "AddOnRollout %s has taken over the pin of %s", one.claim.Rollout, one.addOn)
	case role == roleToMove && !one.pinnedToTarget() && f.claimed.Has(c.Name, t):
		return roleSkipped, policy.Refuse(v1alpha1.ReasonSuperseded, "someone has replaced the pin of %s since it had its turn, and that edit stands", one.addOn)
	default:
		return role, why
	}
}

// gone reports whether the pin does not exist, or is being deleted.
func (p claimedPin) gone() bool { return p.pin == nil || p.pin.DeletionTimestamp != nil }

// WouldPin reports whether a new rollout would have a pin ask for the version that one of its
// targets gives the cluster. The pin is nil if the cluster has none. It may ask for that version already.
func WouldPin(spec *v1alpha1.AddOnRolloutSpec, target v1alpha1.RolloutTarget, pin *v1alpha1.AddOnPin, to v1alpha1.Version) bool {
	role, _ := roleBySpec(spec, target, move{claimedPin: claimedPin{pin: pin}, addOn: target.AddOn, to: to})
	return role == roleToMove
}

// roleBySpec is the role that a rollout's spec gives a pin, whatever the pin's status and claims say.
func roleBySpec(spec *v1alpha1.AddOnRolloutSpec, target v1alpha1.RolloutTarget, one move) (pinRole, *policy.Refusal) {
	switch pin := one.pin; {
	case one.to == "" && (target.Version != "" || pin != nil): // the catalog recommends nothing for this cluster, or the target has no version
		return roleNone, nil
	case pin == nil && spec.Install:
		return roleToMove, nil
	case one.gone():
		return roleIrrelevant, policy.Refuse(v1alpha1.ReasonNotPinned, "it has no pin of %s", one.addOn)
	case !Covers(target, pin.Spec.DesiredVersion) && !one.pinnedToTarget():
		return roleNone, nil
	case !spec.AllowRollback && version.Lower(one.to, pin.Spec.DesiredVersion):
		return roleIrrelevant, policy.Refuse(v1alpha1.ReasonAhead, "%s is pinned to %s", one.addOn, pin.Spec.DesiredVersion)
	case !spec.AllowRollback && version.OtherBuild(one.to, pin.Spec.DesiredVersion):
		return roleIrrelevant, policy.Refuse(v1alpha1.ReasonAhead,
			"%s is pinned to %s, another build of that version, which only allowRollback replaces", one.addOn, pin.Spec.DesiredVersion)
	default:
		return roleToMove, nil
	}
}

// Covers reports whether a target is for the pins that ask for a version.
func Covers(target v1alpha1.RolloutTarget, pinned v1alpha1.Version) bool {
	return target.From == "" || version.In(pinned, target.From)
}

func hasSucceeded(pin *v1alpha1.AddOnPin) bool {
	return pinstate.RequestState(pin) == v1alpha1.StateSucceeded
}
