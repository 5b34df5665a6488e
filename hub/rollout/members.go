package rollout

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/selector"
	"github.com/pinion-fleet/pinion/internal/version"
)

// move is one add-on's part in a cluster's turn.
type move struct {
	claimedPin
	addOn string
	to    v1alpha1.Version
	// staged is true if the claim is this rollout's, on a change through Git that has not been let start.
	staged bool
}

// standing is where a cluster is in a rollout.
type standing int

const (
	waiting standing = iota
	inProgress
	succeeded
	failed
	leftOut
)

// member is a cluster of the rollout.
type member struct {
	*cluster
	// wave is -1 for a cluster that none selects.
	wave int
	// claimed are the pins that the rollout has edited, moves those that it has
	// yet to, and there those that needed no edit.
	claimed, moves, there []move

	standing standing
	// busy is true while it takes one of its wave's slots.
	busy bool
	// why explains a failure, or being left out.
	why *policy.Refusal
	// wake is when its standing changes with no event; zero if it does not.
	wake time.Time
}

func (m *member) set(s standing, why *policy.Refusal) { m.standing, m.why = s, why }

// uninvolved reports whether the rollout never had anything to do on the cluster.
func (m *member) uninvolved() bool {
	return m.standing == leftOut && (m.why.Reason == v1alpha1.ReasonNotPinned || m.why.Reason == v1alpha1.ReasonAhead)
}

func (s snapshot) selects(spec *v1alpha1.ClusterSelector) func(*cluster) bool {
	compiled, _ := selector.Compile(spec, field.NewPath("clusters")) // a fault is the snapshot's problem
	return func(c *cluster) bool {
		return compiled.Matches(c.name, c.labels) && (spec == nil || spec.PlacementRef == nil || s.decided[*spec.PlacementRef].Has(c.name))
	}
}

// members returns the rollout's clusters and where each stands. One that comes
// too late for its wave joins the current one.
func (s snapshot) members(recommended []v1alpha1.AddOnRecommendation, current int, now time.Time) []member {
	spec, waves := &s.rollout.Spec, s.rollout.Spec.AllWaves()
	selected, inWave := s.selects(&spec.Clusters), make([]func(*cluster) bool, len(waves))
	for i := range waves {
		inWave[i] = s.selects(waves[i].Clusters)
	}
	members := make([]member, 0, len(s.clusters))
	for i := range s.clusters {
		c := &s.clusters[i]
		m := member{cluster: c}
		why := s.sortMoves(&m, recommended)
		if len(m.claimed) > 0 {
			m.wave = min(max(m.claimed[0].claim.Wave, 0), len(waves)-1)
			s.judgeClaimed(&m, soakOf(waves[m.wave]), now)
			members = append(members, m)
			continue
		}
		if staged := m.stagedClaim(); staged != nil {
			m.wave = min(max(staged.Wave, 0), len(waves)-1)
		} else if !selected(c) || s.problem != "" || (why == nil && len(m.moves)+len(m.there) == 0) {
			continue
		} else {
			m.wave = slices.IndexFunc(inWave, func(selects func(*cluster) bool) bool { return selects(c) })
		}
		switch {
		case len(m.moves)+len(m.there) == 0:
			m.set(leftOut, why)
		case m.wave < 0:
			m.set(leftOut, policy.Refuse(v1alpha1.ReasonInNoWave, "no wave selects it"))
		case len(m.moves) == 0:
			m.judge(soakOf(waves[m.wave]), now)
		default:
			if s.screen(&m, now); m.standing == waiting {
				m.wave = max(m.wave, min(current, len(waves)-1))
			}
		}
		members = append(members, m)
	}
	return members
}

// judgeClaimed finds the standing of a cluster that has started. If only some of
// its pins were claimed and the rest now cannot be, it has failed.
func (s snapshot) judgeClaimed(m *member, soak time.Duration, now time.Time) {
	if len(m.moves) > 0 {
		s.screen(m, now)
	}
	refusal := m.why
	if refusal != nil {
		m.moves = nil
	}
	if m.judge(soak, now); refusal != nil {
		m.set(failed, refusal)
	}
}

// sortMoves works out what there is to do on a cluster, and returns why a target does not apply to it, if one does not.
func (s snapshot) sortMoves(m *member, recommended []v1alpha1.AddOnRecommendation) (why *policy.Refusal) {
	spec := &s.rollout.Spec
	for i, target := range spec.Targets {
		next := move{claimedPin: m.pins[i], addOn: target.AddOn, to: target.Version}
		pin, claim := next.pin, next.claim
		switch {
		case claim != nil && claim.UID == s.rollout.UID && claim.Stage != "" && !next.slipped():
			next.to, next.staged = claim.To, true
			m.moves = append(m.moves, next)
			continue
		case claim != nil && claim.UID == s.rollout.UID:
			next.to = claim.To
			m.claimed = append(m.claimed, next)
			continue
		case spec.Undo != "":
			if claim != nil && claim.Stage == v1alpha1.ClaimWithdrawn {
				claim = claim.Earlier
			}
			if claim == nil || claim.Rollout != spec.Undo || claim.Stage != "" || claim.From == claim.To {
				continue
			}
			if pin.Generation != claim.Generation {
				why = policy.Refuse(v1alpha1.ReasonSuperseded, "the pin of %s has been edited since", target.AddOn)
				continue
			}
			next.to = claim.From
		case target.Version == v1alpha1.Recommended:
			next.to = policy.Recommend(recommended, target.AddOn, m.kubernetes)
		}
		switch {
		case next.to == "":
		case pin == nil && spec.Install:
			m.moves = append(m.moves, next)
		case pin == nil || pin.DeletionTimestamp != nil:
			why = policy.Refuse(v1alpha1.ReasonNotPinned, "it has no pin of %s", target.AddOn)
		case target.From != "" && spec.Undo == "" && !version.In(pin.Spec.DesiredVersion, target.From) && !version.Same(pin.Spec.DesiredVersion, next.to):
		case version.Same(pin.Spec.DesiredVersion, next.to) && pin.Current() && pin.Status.State == v1alpha1.StateSucceeded:
			m.there = append(m.there, next)
		case spec.Undo == "" && !spec.AllowRollback && version.Lower(next.to, pin.Spec.DesiredVersion):
			why = policy.Refuse(v1alpha1.ReasonAhead, "%s is pinned to %s", target.AddOn, pin.Spec.DesiredVersion)
		default:
			m.moves = append(m.moves, next)
		}
	}
	return why
}

// screen leaves out a cluster that has not started and may not.
func (s snapshot) screen(m *member, now time.Time) {
	for _, next := range m.moves {
		if next.pin == nil {
			continue
		}
		// The hub has been set back since the rollout was asked for, and its edit would pass for a person's confirmation.
		if status := &next.pin.Status; status.Reason == v1alpha1.ReasonDiverged &&
			conditions.Get(status.Conditions, v1alpha1.ConditionStalled).LastTransitionTime.After(s.rollout.CreationTimestamp.Time) {
			m.set(leftOut, policy.Refuse(v1alpha1.ReasonDiverged, "%s: %s", next.addOn, status.Message))
			return
		}
		if hold := next.pin.Spec.Hold; policy.Held(&next.pin.Spec, now) {
			m.set(leftOut, policy.Refuse(v1alpha1.ReasonHeld, "%s is held: %s", next.addOn, hold.Reason))
			if hold.Until != nil {
				m.wake = hold.Until.Time
			}
			return
		}
	}
	if m.silent && s.rollout.Spec.Unreachable == v1alpha1.UnreachableSkip {
		m.set(leftOut, policy.Refuse(v1alpha1.ReasonAgentSilent, "its agent is silent"))
	} else if refusal := s.unwritable(m, now); refusal != nil {
		m.set(leftOut, refusal)
	} else if refusal := s.verdict(m).refusal; refusal != nil {
		m.set(leftOut, refusal)
	}
}
