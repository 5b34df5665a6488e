package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/selector"
	"github.com/pinion-fleet/pinion/internal/version"
)

// move is one add-on's part in a cluster's turn.
type move struct {
	claimedPin
	addOn string
	to    v1alpha1.Version
	// restore is the whole target, if the move changes more than the version. Only an undo's does.
	restore *v1alpha1.PinTarget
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
	// skipped says why one of its pins is not moved, though the rollout is for it.
	// The cluster then counts as left out, however its other pins fare.
	skipped *policy.Refusal
	// irrelevant says why one of the targets does not apply to it.
	irrelevant *policy.Refusal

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

// missed reports whether the cluster was to reach the targets, and will not.
func (m *member) missed() bool {
	return m.standing == failed || (m.standing == leftOut && !m.uninvolved())
}

func (s snapshot) selects(spec *v1alpha1.ClusterSelector) func(*cluster) bool {
	compiled, _ := selector.Compile(spec, field.NewPath("clusters")) // a fault is the snapshot's problem
	return func(c *cluster) bool {
		return compiled.Matches(c.name, c.labels) && (spec == nil || spec.PlacementRef == nil || s.decided[*spec.PlacementRef].Has(c.name))
	}
}

// members returns the rollout's clusters and where each stands. One that comes
// too late for its wave joins the current one.
func (r *run) members() []member {
	selected, inWave := r.selects(&r.rollout.Spec.Clusters), make([]func(*cluster) bool, len(r.waves))
	for i := range r.waves {
		inWave[i] = r.selects(r.waves[i].Clusters)
	}
	last := len(r.waves) - 1
	members := make([]member, 0, len(r.clusters))
	for i := range r.clusters {
		c := &r.clusters[i]
		m := member{cluster: c}
		r.sortMoves(&m)
		why, idle := cmp.Or(m.skipped, m.irrelevant), len(m.claimed)+len(m.moves)+len(m.there) == 0
		switch staged := m.stagedClaim(); {
		case len(m.claimed) > 0:
			m.wave = min(max(m.claimed[0].claim.Wave, 0), last)
		case staged != nil:
			m.wave = min(max(staged.Wave, 0), last)
		case !selected(c) || r.problem != "" || (idle && why == nil):
			continue
		default:
			m.wave = slices.IndexFunc(inWave, func(selects func(*cluster) bool) bool { return selects(c) })
		}
		if r.rollout.Spec.Undo != "" {
			// An undo proves nothing, so a pin that is back already need not be healthy for the others to follow.
			m.there = nil
		}
		switch {
		case idle:
			m.set(leftOut, why)
		case m.wave < 0:
			m.set(leftOut, policy.Refuse(v1alpha1.ReasonInNoWave, "no wave selects it"))
		case len(m.claimed) > 0:
			r.judgeClaimed(&m, soakOf(r.waves[m.wave]), r.now)
		case len(m.moves) == 0:
			m.judge(soakOf(r.waves[m.wave]), r.now)
		default:
			if r.screen(&m, r.now); m.standing == waiting {
				m.wave = max(m.wave, min(r.current, last))
			}
		}
		if m.standing == succeeded && m.skipped != nil {
			m.set(leftOut, m.skipped)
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

// sortMoves works out what there is to do on a cluster.
func (r *run) sortMoves(m *member) {
	spec := &r.rollout.Spec
	for i, target := range spec.Targets {
		next := move{claimedPin: m.pins[i], addOn: target.AddOn, to: target.Version}
		switch claim := next.claim; {
		case claim != nil && claim.UID == r.rollout.UID && claim.Stage != "" && !next.slipped():
			next.to, next.staged = claim.To, true
			m.moves = append(m.moves, next)
		case claim != nil && claim.UID == r.rollout.UID:
			next.to = claim.To
			m.claimed = append(m.claimed, next)
		case spec.Undo != "":
			r.sortUndo(m, next)
		default:
			if target.Version == v1alpha1.Recommended {
				next.to = policy.Recommend(r.status.Recommended, target.AddOn, m.kubernetes)
			}
			r.sortUnclaimed(m, next, i)
		}
	}
}

// sortUnclaimed works out what there is to do for a target whose pin does not have the rollout's claim.
func (r *run) sortUnclaimed(m *member, next move, target int) {
	spec, pin := &r.rollout.Spec, next.pin
	from, gone := spec.Targets[target].From, pin == nil || pin.DeletionTimestamp != nil
	switch own, _ := next.claimOf(r.rollout.UID); {
	case next.to == "":
	case gone && spec.Install && r.seen.has(m.name, target):
		m.skipped = policy.Refuse(v1alpha1.ReasonSuperseded, "someone has deleted the pin of %s during the rollout", next.addOn)
	case pin == nil && spec.Install:
		m.moves = append(m.moves, next)
	case gone:
		m.irrelevant = policy.Refuse(v1alpha1.ReasonNotPinned, "it has no pin of %s", next.addOn)
	case from != "" && !version.In(pin.Spec.DesiredVersion, from) && !version.Same(pin.Spec.DesiredVersion, next.to):
	case version.Same(pin.Spec.DesiredVersion, next.to) && hasSucceeded(pin):
		m.there = append(m.there, next)
	case own != nil:
		m.skipped = policy.Refuse(v1alpha1.ReasonSuperseded, "AddOnRollout %s has taken over the pin of %s", next.claim.Rollout, next.addOn)
	case !spec.AllowRollback && version.Lower(next.to, pin.Spec.DesiredVersion):
		m.irrelevant = policy.Refuse(v1alpha1.ReasonAhead, "%s is pinned to %s", next.addOn, pin.Spec.DesiredVersion)
	case !spec.AllowRollback && otherBuild(next.to, pin.Spec.DesiredVersion):
		m.irrelevant = policy.Refuse(v1alpha1.ReasonAhead,
			"%s is pinned to %s, another build of that version, which only allowRollback replaces", next.addOn, pin.Spec.DesiredVersion)
	default:
		m.moves = append(m.moves, next)
	}
}

// otherBuild reports whether two versions differ, and only after the "+".
func otherBuild(a, b v1alpha1.Version) bool {
	baseA, buildA, _ := strings.Cut(string(version.Canonical(a)), "+")
	baseB, buildB, _ := strings.Cut(string(version.Canonical(b)), "+")
	return baseA == baseB && buildA != buildB
}
