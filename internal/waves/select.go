package waves

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/selector"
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
	// taken are the pins that a rollout with an override has taken from this one.
	taken []move
	// uninstalled counts the pins that the rollout has removed, and that are gone.
	uninstalled int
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
	gates gating
}

const noWave = -1

// idle reports whether none of the cluster's pins is the rollout's concern.
func (m *member) idle() bool {
	return len(m.claimed)+len(m.moves)+len(m.alreadyAtTarget)+m.uninstalled == 0
}

// changed reports whether the rollout has changed something on the cluster itself.
func (m *member) changed() bool {
	return m.uninstalled > 0 || slices.ContainsFunc(m.claimed, func(one move) bool { return !one.claim.Unchanged })
}

// stagedClaim returns the claim of one of a cluster's staged moves, or nil.
func (m *member) stagedClaim() *v1alpha1.Claim {
	if i := slices.IndexFunc(m.moves, move.staged); i >= 0 {
		return m.moves[i].claim
	}
	return nil
}

// Select finds a rollout's clusters. One that it has claimed stays, in its claim's wave, whatever its labels are now.
func Select(s Snapshot, now time.Time) Selection {
	f := newFacts(s, now)
	selects, waveOf := f.selectors()

	members := make([]member, 0, len(f.Clusters))
	var unreadable *policy.Refusal
	for i := range f.Clusters {
		c := &f.Clusters[i]
		if f.Revision != nil && !selects(c) && !c.hasClaimOf(f.Rollout.UID) {
			continue // there is no need to render the profile for it
		}
		m := findMoves(f, c)
		claim := m.stagedClaim()
		if len(m.claimed) > 0 {
			claim = m.claimed[0].claim
		}
		switch {
		case claim != nil:
			m.wave = min(max(claim.Wave, 0), len(f.waves)-1)
		case (s.Problem != "" || !selects(c)) && !c.hasUnreadableClaimOf(f.Rollout.UID):
			continue
		case m.idle() && m.skipped == nil && m.irrelevant == nil && f.Revision == nil:
			continue
		default:
			m.wave = waveOf(c)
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

// selectors returns the test of whether the rollout takes a cluster, and the search for its wave.
func (f *facts) selectors() (selects func(*Cluster) bool, waveOf func(*Cluster) int) {
	own := f.Placements.Selector(&f.spec.Clusters)
	var ofWaves []selector.Selects
	for _, wave := range f.waves {
		ofWaves = append(ofWaves, f.Placements.Selector(wave.Clusters))
	}
	selects = func(c *Cluster) bool {
		return own(c.Name, c.Labels) && (f.Revision == nil || f.Profiles.Selects(f.Revision, c.Object))
	}
	return selects, func(c *Cluster) int {
		return slices.IndexFunc(ofWaves, func(selects selector.Selects) bool { return selects(c.Name, c.Labels) })
	}
}

// hasClaimOf reports whether a rollout has, or may have, the latest claim on one of a cluster's pins.
func (c *Cluster) hasClaimOf(rollout types.UID) bool {
	return c.hasUnreadableClaimOf(rollout) || slices.ContainsFunc(c.pins, func(p claimedPin) bool { return p.claim != nil && p.claim.UID == rollout })
}

// hasUnreadableClaimOf reports whether one of a cluster's claims cannot be read, and mentions a rollout.
func (c *Cluster) hasUnreadableClaimOf(rollout types.UID) bool {
	return slices.ContainsFunc(c.pins, func(p claimedPin) bool {
		return p.claimErr != nil && strings.Contains(p.pin.Annotations[v1alpha1.ClaimAnnotation], string(rollout))
	})
}
