package profile

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Brings reports whether a rollout brings a revision of a profile to clusters.
func Brings(rollout *v1alpha1.AddOnRollout, p *v1alpha1.AddOnProfile) bool {
	return rollout.Status.Profile != nil && rollout.Status.Profile.UID == p.UID && !rollout.Spec.DryRun && !v1alpha1.Restored(rollout)
}

// Passed returns a profile's status.passed with the news of the hub's rollouts. An entry outlasts its rollout.
func Passed(p *v1alpha1.AddOnProfile, rollouts []v1alpha1.AddOnRollout) []v1alpha1.PassedRevision {
	passed := slices.Clone(p.Status.Passed)
	for i := range rollouts {
		rollout := &rollouts[i]
		if !Brings(rollout, p) {
			continue
		}
		entry := passedBy(rollout)
		switch at := slices.IndexFunc(passed, func(e v1alpha1.PassedRevision) bool { return e.RolloutUID == entry.RolloutUID }); {
		case at >= 0:
			entry.Undone, entry.Withheld = passed[at].Undone, passed[at].Withheld
			passed[at] = entry
		case len(entry.Waves) > 0:
			passed = append(passed, entry)
		}
	}
	markUndone(passed, rollouts)

	slices.SortFunc(passed, func(a, b v1alpha1.PassedRevision) int {
		return cmp.Or(cmp.Compare(b.Revision, a.Revision), b.CreatedAt.Compare(a.CreatedAt.Time), cmp.Compare(a.RolloutUID, b.RolloutUID))
	})
	for len(passed) > v1alpha1.MaxPassedRevisions {
		at := leastNeeded(passed)
		passed = slices.Delete(passed, at, at+1)
	}
	return passed
}

// passedBy returns a rollout's entry. A wave whose clusters have fallen ill since, and so stopped the rollout, has not passed.
func passedBy(rollout *v1alpha1.AddOnRollout) v1alpha1.PassedRevision {
	status := &rollout.Status
	entry := v1alpha1.PassedRevision{
		Revision: status.Profile.Revision, Rollout: rollout.Name, RolloutUID: rollout.UID, CreatedAt: rollout.CreationTimestamp,
		Clusters: rollout.Spec.Clusters, Untried: status.Profile.Untried,
	}
	for i, wave := range rollout.Spec.AllWaves() {
		if i >= len(status.Waves) || status.Waves[i].State != v1alpha1.RolloutFinished || (status.Outcome == v1alpha1.OutcomeFailure && status.Waves[i].Clusters.Failed > 0) {
			break
		}
		entry.Waves = append(entry.Waves, v1alpha1.PassedWave{Name: wave.Name, Clusters: wave.Clusters, MaxConcurrency: wave.MaxConcurrency})
	}
	return entry
}

// markUndone marks the entries of each revision that someone has begun to undo, but for those of later rollouts.
// A later revision that had passed by then has the same change in it, unless it has changed that add-on again.
func markUndone(passed []v1alpha1.PassedRevision, rollouts []v1alpha1.AddOnRollout) {
	for i := range rollouts {
		undo := &rollouts[i]
		undone := slices.IndexFunc(passed, func(e v1alpha1.PassedRevision) bool { return string(e.RolloutUID) == undo.Status.UndoneUID })
		if undone < 0 || undo.Spec.DryRun {
			continue
		}
		for j := range passed {
			switch e := &passed[j]; {
			case e.CreatedAt.After(undo.CreationTimestamp.Time) || e.Revision < passed[undone].Revision:
			case e.Revision == passed[undone].Revision:
				e.Undone = true
			default:
				for _, target := range undo.Spec.Targets {
					if !changes(rollouts, e.RolloutUID, target.AddOn) {
						withhold(e, target.AddOn)
					}
				}
			}
		}
	}
}

// changes reports whether a rollout is known to be about an add-on.
func changes(rollouts []v1alpha1.AddOnRollout, uid types.UID, addOn string) bool {
	i := slices.IndexFunc(rollouts, func(r v1alpha1.AddOnRollout) bool { return r.UID == uid })
	return i >= 0 && slices.ContainsFunc(rollouts[i].Targets(), func(t v1alpha1.RolloutTarget) bool { return t.AddOn == addOn })
}

func withhold(e *v1alpha1.PassedRevision, addOn string) {
	if !slices.Contains(e.Withheld, addOn) {
		e.Withheld = slices.Concat(e.Withheld, []string{addOn})
	}
}

// WithholdDropped marks, in what [Passed] has returned, the add-ons that the present revision lacks.
// If one comes back, it must pass the waves again. revisionOf returns nil for a revision that is gone.
func WithholdDropped(passed []v1alpha1.PassedRevision, present *Revision, revisionOf func(number int64) *Revision) {
	for i := range passed {
		earlier := revisionOf(passed[i].Revision)
		if earlier == nil {
			continue
		}
		for _, addOn := range earlier.Names() {
			if !present.Has(addOn) {
				withhold(&passed[i], addOn)
			}
		}
	}
}

// leastNeeded chooses the entry to drop: the oldest that no cluster would be given, or else the oldest
// that is for some clusters only, or else the oldest. The newest two always stay.
func leastNeeded(passed []v1alpha1.PassedRevision) int {
	unused := func(i int) bool {
		return passed[i].Undone || len(passed[i].Waves) == 0 || slices.ContainsFunc(passed[:i], func(newer v1alpha1.PassedRevision) bool { return covers(&newer, &passed[i]) })
	}
	partial := func(i int) bool { return !selectsAll(&passed[i].Clusters) }
	for _, needless := range []func(int) bool{unused, partial} {
		for i := len(passed) - 1; i >= 2; i-- {
			if needless(i) {
				return i
			}
		}
	}
	return len(passed) - 1
}

// covers reports whether an entry is for all the clusters and add-ons that another is for.
func covers(a, b *v1alpha1.PassedRevision) bool {
	if a.Undone || len(a.Untried)+len(a.Withheld) > 0 || (!selectsAll(&a.Clusters) && !equality.Semantic.DeepEqual(a.Clusters, b.Clusters)) {
		return false
	}
	return !slices.ContainsFunc(b.Waves, func(theirs v1alpha1.PassedWave) bool {
		return !slices.ContainsFunc(a.Waves, func(ours v1alpha1.PassedWave) bool {
			return ours.Clusters == nil || equality.Semantic.DeepEqual(ours.Clusters, theirs.Clusters)
		})
	})
}

func selectsAll(s *v1alpha1.ClusterSelector) bool {
	return s.LabelSelector == nil && s.PlacementRef == nil && len(s.Matchers) == 0
}
