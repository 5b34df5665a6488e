package autoupgrade

import (
	"cmp"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// causesBySeverity has the least severe first. If a version has several causes, the most severe is kept.
var causesBySeverity = []v1alpha1.SpentCause{v1alpha1.SpentStarted, v1alpha1.SpentAborted, v1alpha1.SpentFailed, v1alpha1.SpentUndone}

// Spent returns the catalog's spent versions, with those that the rollouts add.
func Spent(catalog *v1alpha1.AddOnCatalog, rollouts []v1alpha1.AddOnRollout) []v1alpha1.SpentVersion {
	spent := slices.Clone(catalog.Status.SpentVersions)
	for i := range rollouts {
		r := &rollouts[i]
		var versions []v1alpha1.Version
		for _, target := range r.Targets() {
			// An instance runs the add-on's own releases, so what befalls it counts against those.
			if v1alpha1.BaseAddOn(target.AddOn) == catalog.Name {
				versions = append(versions, versionsOf(r, target, rollouts)...)
			}
		}
		for _, v := range versions {
			if cause := causeOf(r, catalog.Name, v); cause != notSpent {
				spent = append(spent, v1alpha1.SpentVersion{Version: v, Cause: cause, Rollout: r.Name, Proven: cause == v1alpha1.SpentStarted && proves(r)})
			}
		}
	}
	// An entry that is read from a rollout goes before the stored one of that rollout.
	slices.Reverse(spent)
	slices.SortStableFunc(spent, func(a, b v1alpha1.SpentVersion) int {
		return cmp.Or(version.Compare(a.Version, b.Version),
			cmp.Compare(slices.Index(causesBySeverity, b.Cause), slices.Index(causesBySeverity, a.Cause)), cmp.Compare(a.Rollout, b.Rollout))
	})
	spent = slices.CompactFunc(spent, func(a, b v1alpha1.SpentVersion) bool { return a.Version == b.Version })
	if v1alpha1.Restored(catalog) {
		// A version may have failed or been undone since the backup.
		for i := range spent {
			spent[i].Proven = false
		}
	}
	return spent[max(len(spent)-v1alpha1.MaxSpentVersions, 0):]
}

// proves reports whether a version's automatic rollout has passed every wave. Those of hubs up to 0.2.0 lack
// the label and prove nothing, so upgrading the hub moves no cluster. Nor does restoring it.
func proves(r *v1alpha1.AddOnRollout) bool {
	passed := r.Status.Outcome == v1alpha1.OutcomeSuccess || r.Status.Outcome == v1alpha1.OutcomePartial
	return passed && r.Status.Clusters.Succeeded > 0 && r.Labels[v1alpha1.AutoUpgradeLabel] == v1alpha1.AutoUpgradeNewVersion && !v1alpha1.Restored(r)
}

// isProven reports whether clusters may catch up to a version.
func isProven(spent []v1alpha1.SpentVersion, v v1alpha1.Version) bool {
	return slices.ContainsFunc(spent, func(s v1alpha1.SpentVersion) bool { return s.Proven && s.Version == v })
}

// isSpent reports whether a version is in the list, or so low that it may have dropped out of a full one.
func isSpent(spent []v1alpha1.SpentVersion, v v1alpha1.Version) bool {
	return (len(spent) == v1alpha1.MaxSpentVersions && version.Compare(v, spent[0].Version) < 0) ||
		slices.ContainsFunc(spent, func(s v1alpha1.SpentVersion) bool { return s.Version == v })
}

// notSpent is the cause of a version that may still get an automatic rollout.
const notSpent v1alpha1.SpentCause = ""

// causeOf says how a rollout has spent a version.
func causeOf(r *v1alpha1.AddOnRollout, addOn string, v v1alpha1.Version) v1alpha1.SpentCause {
	switch {
	case r.Spec.DryRun:
		return notSpent
	case r.Spec.Undo != "":
		return v1alpha1.SpentUndone
	case r.Status.Outcome == v1alpha1.OutcomeFailure || r.Status.Clusters.Failed > 0:
		return v1alpha1.SpentFailed
	case r.Status.Outcome == v1alpha1.OutcomeAborted || r.Spec.Aborted:
		return v1alpha1.SpentAborted
	case r.Name == rolloutName(addOn, v):
		return v1alpha1.SpentStarted
	default:
		return notSpent
	}
}

// versionsOf returns the versions that a rollout runs or undoes for one of its targets.
func versionsOf(r *v1alpha1.AddOnRollout, target v1alpha1.RolloutTarget, all []v1alpha1.AddOnRollout) []v1alpha1.Version {
	if undone := slices.IndexFunc(all, func(other v1alpha1.AddOnRollout) bool { return r.Undoes(&other) }); undone >= 0 {
		r = &all[undone]
	}
	if changedOnlySettings(r, target.AddOn) {
		return nil
	}
	if v, err := version.Parse(target.Version); err == nil {
		return []v1alpha1.Version{v}
	}
	var versions []v1alpha1.Version
	for _, line := range r.Status.Recommended {
		if v, err := version.Parse(line.Version); err == nil && line.AddOn == target.AddOn {
			versions = append(versions, v)
		}
	}
	return versions
}

// targetOf returns nil if the rollout is not about the add-on.
func targetOf(r *v1alpha1.AddOnRollout, addOn string) *v1alpha1.RolloutTarget {
	targets := r.Targets()
	if at := slices.IndexFunc(targets, func(t v1alpha1.RolloutTarget) bool { return t.AddOn == addOn }); at >= 0 {
		return &targets[at]
	}
	return nil
}

// changedOnlySettings reports whether a rollout of a profile or of values has brought
// an add-on's version to no cluster that lacked it. Its end then says nothing about that version.
func changedOnlySettings(r *v1alpha1.AddOnRollout, addOn string) bool {
	target := targetOf(r, addOn)
	if target == nil || (r.Spec.Profile == "" && !target.EditsValues()) {
		return false
	}
	return !slices.ContainsFunc(r.Status.FromVersions, func(from v1alpha1.FromVersion) bool {
		return from.AddOn == addOn && !version.Same(from.Version, target.Version)
	})
}
