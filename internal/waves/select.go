package waves

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Selection is the clusters of a rollout, and what there is to do on each.
type Selection struct {
	facts   *facts
	members []member
	// problem says why no cluster may start, if so.
	problem *policy.Refusal
}

// member is a cluster of the rollout.
type member struct {
	*Cluster
	// wave is noWave for a cluster that none selects.
	wave int
	// claimed are the pins that have had their turn, moves those that have yet
	// to, and alreadyAtTarget those that needed none.
	claimed, moves, alreadyAtTarget []move
	// skipped says why one of its pins is not moved, though the rollout is for it.
	// The cluster then counts as left out, however its other pins fare.
	skipped *policy.Refusal
	// irrelevant says why one of the targets does not apply to it.
	irrelevant *policy.Refusal
	// barred says why its moves may not start, whatever their checks find.
	barred *policy.Refusal

	// classify adds the rest.
	check CheckResult
	// dropped are the moves that it took out of a turn that had begun, since they can no longer start.
	dropped []move
	assessment
}

const noWave = -1

// idle reports whether none of the cluster's pins is the rollout's concern.
func (m *member) idle() bool { return len(m.claimed)+len(m.moves)+len(m.alreadyAtTarget) == 0 }

// stagedClaim returns the claim of one of a cluster's staged moves, or nil.
func (m *member) stagedClaim() *v1alpha1.Claim {
	if i := slices.IndexFunc(m.moves, move.staged); i >= 0 {
		return m.moves[i].claim
	}
	return nil
}

// move is one add-on's part in a cluster's turn.
type move struct {
	claimedPin
	addOn string
	to    v1alpha1.Version
	// restore is the whole target, if the move changes more than the version. Only an undo's does.
	restore *v1alpha1.PinTarget
	// state is that of this rollout's claim on the pin.
	state v1alpha1.ClaimState
}

// staged reports whether the rollout has claimed the pin, and has not given it its turn.
func (m move) staged() bool {
	return m.state != v1alpha1.ClaimAbsent && m.state != v1alpha1.ClaimGranted
}

// startedOutOfTurn reports whether a staged move has started all the same. That happens if someone asks
// for a retry, if it goes back from a failure, which passes every gate, or if the agent is quicker than a withdrawal.
func (m move) startedOutOfTurn() bool {
	return m.staged() && m.claim.From != m.claim.To && m.pinnedToTarget() && pinstate.Started(m.pin)
}

// pinnedToTarget reports whether the pin exists, and asks for the move's version.
func (m move) pinnedToTarget() bool {
	return m.pin != nil && version.Same(m.pin.Spec.DesiredVersion, m.to)
}

// Select finds a rollout's clusters. One that it has claimed stays, in its claim's wave, whatever its labels are now.
func Select(s Snapshot, now time.Time) Selection {
	f := newFacts(s, now)
	selects := s.Placements.Selector(&f.spec.Clusters)
	var waveSelects []func(string, map[string]string) bool
	for _, wave := range f.waves {
		waveSelects = append(waveSelects, s.Placements.Selector(wave.Clusters))
	}

	members := make([]member, 0, len(s.Clusters))
	var unreadable *policy.Refusal
	for i := range s.Clusters {
		c := &s.Clusters[i]
		m := findMoves(f, c)
		claim := m.stagedClaim()
		if len(m.claimed) > 0 {
			claim = m.claimed[0].claim
		}
		switch {
		case claim != nil:
			m.wave = min(max(claim.Wave, 0), len(f.waves)-1)
		case (s.Problem != "" || !selects(c.Name, c.Labels)) && !c.hasUnreadableClaimOf(f.Rollout.UID):
			continue
		case m.idle() && m.skipped == nil && m.irrelevant == nil:
			continue
		default:
			m.wave = slices.IndexFunc(waveSelects, func(selects func(string, map[string]string) bool) bool { return selects(c.Name, c.Labels) })
		}
		if len(m.moves) > 0 && m.wave != noWave {
			m.barred = screen(f, &m)
		}
		// A claim that cannot be read may be this rollout's, and stand for a slot or a failure. So nothing more may start.
		if t := slices.IndexFunc(c.pins, func(p claimedPin) bool { return p.claimErr != nil }); t >= 0 {
			m.skipped = policy.UnreadableClaim(c.pins[t].pin, c.pins[t].claimErr)
			unreadable = cmp.Or(unreadable, m.skipped)
		}
		members = append(members, m)
	}

	if s.Problem != "" {
		return Selection{facts: f, members: members, problem: policy.Refuse(v1alpha1.ReasonInvalidRollout, "%s", s.Problem)}
	}
	return Selection{facts: f, members: members, problem: cmp.Or(unreadable, f.writer.problem())}
}

// hasUnreadableClaimOf reports whether one of a cluster's claims cannot be read, and mentions a rollout.
func (c *Cluster) hasUnreadableClaimOf(rollout types.UID) bool {
	return slices.ContainsFunc(c.pins, func(p claimedPin) bool {
		return p.claimErr != nil && strings.Contains(p.pin.Annotations[v1alpha1.ClaimAnnotation], string(rollout))
	})
}

// pinRole is what a rollout has to do with one pin.
type pinRole int

const (
	// roleNone is for a pin that the rollout is not about, and says nothing of.
	roleNone pinRole = iota
	roleClaimed
	roleToMove
	roleAtTarget
	roleSkipped
	roleIrrelevant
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
		case roleSkipped:
			m.skipped = why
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
	case one.claim != nil && one.claim.UID == f.Rollout.UID:
		one.to, one.state = one.claim.To, one.claim.State
		if one.staged() && !one.startedOutOfTurn() {
			return one, roleToMove, nil
		}
		return one, roleClaimed, nil
	case f.spec.Undo != "":
		return undoMove(f, one)
	case target.Version == v1alpha1.Recommended:
		one.to = policy.Recommend(f.status.Recommended, target.AddOn, c.Kubernetes)
	}
	role, why := roleOfUnclaimed(f, c, t, one)
	return one, role, why
}

// roleOfUnclaimed is moveFor for a pin whose latest claim, if any, is another rollout's.
func roleOfUnclaimed(f *facts, c *Cluster, t int, one move) (pinRole, *policy.Refusal) {
	role, why := roleBySpec(f.spec, f.spec.Targets[t], one)
	switch own, _ := one.claimOf(f.Rollout.UID); {
	case role == roleNone:
		return role, why
	case one.gone() && f.spec.Install && f.seen.has(c.Name, t):
		return roleSkipped, policy.Refuse(v1alpha1.ReasonSuperseded, "someone has deleted the pin of %s during the rollout", one.addOn)
	case one.gone():
		return role, why
	case one.pinnedToTarget() && hasSucceeded(one.pin):
		return roleAtTarget, nil
	case own != nil:
		return roleSkipped, policy.Refuse(v1alpha1.ReasonSuperseded, "AddOnRollout %s has taken over the pin of %s", one.claim.Rollout, one.addOn)
	case role == roleToMove && !one.pinnedToTarget() && f.claimed.has(c.Name, t):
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
	case one.to == "": // the catalog recommends nothing for this cluster
		return roleNone, nil
	case pin == nil && spec.Install:
		return roleToMove, nil
	case one.gone():
		return roleIrrelevant, policy.Refuse(v1alpha1.ReasonNotPinned, "it has no pin of %s", one.addOn)
	case !Covers(target, pin.Spec.DesiredVersion) && !one.pinnedToTarget():
		return roleNone, nil
	case !spec.AllowRollback && version.Lower(one.to, pin.Spec.DesiredVersion):
		return roleIrrelevant, policy.Refuse(v1alpha1.ReasonAhead, "%s is pinned to %s", one.addOn, pin.Spec.DesiredVersion)
	case !spec.AllowRollback && otherBuild(one.to, pin.Spec.DesiredVersion):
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

// otherBuild reports whether two versions differ, and only after the "+".
func otherBuild(a, b v1alpha1.Version) bool {
	baseA, buildA, _ := strings.Cut(string(version.Canonical(a)), "+")
	baseB, buildB, _ := strings.Cut(string(version.Canonical(b)), "+")
	return baseA == baseB && buildA != buildB
}

func hasSucceeded(pin *v1alpha1.AddOnPin) bool {
	return pinstate.RequestState(pin) == v1alpha1.StateSucceeded
}
