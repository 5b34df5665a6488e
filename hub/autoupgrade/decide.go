// Package autoupgrade creates a rollout for each new release that a catalog's
// autoUpgrade allows.
//
// It guarantees that:
//   - a version gets at most one automatic rollout, across restarts and after
//     that rollout is deleted, and none once any rollout of it has failed, been
//     aborted or been undone;
//   - none is created while another rollout of the add-on is under way;
//   - no cluster is moved down, or further from its pin than the level allows;
//   - no cluster is given back a version from which it was rolled back;
//   - no add-on is moved on a cluster for which a profile names it;
//   - a deprecated version is never chosen, nor a prerelease unless asked;
//   - a rollout that the API server refuses is tried again, and is in [Refusals] meanwhile.
package autoupgrade

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
	"github.com/pinion-fleet/pinion/internal/waves"
)

// snapshot is what a decision is made from.
type snapshot struct {
	catalog  *v1alpha1.AddOnCatalog
	releases policy.ReleaseSet
	// pinned are the versions that the template's clusters are pinned to.
	pinned []pinnedVersion
	// rollouts are those that target the add-on.
	rollouts []v1alpha1.AddOnRollout
}

// pinnedVersion is a version that clusters are pinned to.
type pinnedVersion struct {
	version v1alpha1.Version
	// rolledBack is nil unless they came down to it.
	rolledBack *v1alpha1.RolledBack
}

// decide returns the rollout to create now, or nil. Each pinned version has one
// goal, its highest candidate. If that goal is spent, no lower version takes its
// place, since aborting a rollout would otherwise start another.
func decide(s snapshot) *v1alpha1.AddOnRollout {
	auto := s.catalog.Spec.AutoUpgrade
	if auto == nil || policy.Suspended(s.catalog) != nil || slices.ContainsFunc(s.rollouts, isUnderWay) {
		return nil
	}
	spent := Spent(s.catalog, s.rollouts)
	candidates := s.candidates()
	var to v1alpha1.Version
	for _, pinned := range s.pinned {
		at := slices.IndexFunc(candidates, func(v v1alpha1.Version) bool { return waves.Covers(s.target(v), pinned.version) })
		if at < 0 || policy.ReversesRollback(pinned.rolledBack, s.releases.Release(candidates[at])) {
			continue
		}
		// A goal that is still being resolved is waited for.
		if goal := candidates[at]; isReady(s.releases.Release(goal)) && !isSpent(spent, goal) && version.Compare(goal, to) > 0 {
			to = goal
		}
	}
	if to == "" {
		return nil
	}
	return &v1alpha1.AddOnRollout{
		ObjectMeta: metav1.ObjectMeta{Name: rolloutName(s.catalog.Name, to), Labels: map[string]string{v1alpha1.AutomaticLabel: "true"}},
		Spec: v1alpha1.AddOnRolloutSpec{
			Targets:         []v1alpha1.RolloutTarget{s.target(to)},
			RolloutTemplate: *auto.Rollout.DeepCopy(),
		},
	}
}

// target returns the move to a version of all the pins from which the catalog's level allows it.
func (s snapshot) target(to v1alpha1.Version) v1alpha1.RolloutTarget {
	return v1alpha1.RolloutTarget{AddOn: s.catalog.Name, Version: to, From: upgradableFrom(s.catalog.Spec.AutoUpgrade.Level, to)}
}

// candidates returns the versions that may be a goal, highest first.
func (s snapshot) candidates() []v1alpha1.Version {
	return slices.DeleteFunc(s.releases.Valid(), func(v v1alpha1.Version) bool {
		return (version.Prerelease(v) && !s.catalog.Spec.AutoUpgrade.Prereleases) ||
			version.Lower(policy.CatalogSettings(s.catalog).HubVersion, v) ||
			meta.IsStatusConditionTrue(s.releases.Release(v).Status.Conditions, v1alpha1.ConditionStalled)
	})
}

func isReady(release *v1alpha1.AddOnRelease) bool {
	return meta.IsStatusConditionTrue(release.Status.Conditions, v1alpha1.ConditionReady)
}

// isUnderWay reports whether a rollout holds up automatic ones. One that waits for its start time, which may be months off, does not.
func isUnderWay(r v1alpha1.AddOnRollout) bool {
	return !r.Spec.DryRun && r.Status.State != v1alpha1.RolloutFinished &&
		(r.Spec.StartTime == nil || r.Status.State != v1alpha1.RolloutScheduled)
}

// upgradableFrom returns the range from which a level allows a move to a version.
func upgradableFrom(level v1alpha1.UpgradeLevel, to v1alpha1.Version) v1alpha1.Range {
	major, minor := version.Line(to)
	switch level {
	case v1alpha1.LevelMajor:
		major, minor = 0, 0
	case v1alpha1.LevelMinor:
		minor = 0
	}
	precedence, _, _ := strings.Cut(string(to), "+")
	return v1alpha1.Range(fmt.Sprintf(">=%d.%d.0-0 <%s", major, minor, precedence))
}

func rolloutName(addOn string, v v1alpha1.Version) string {
	return version.ObjectName("auto-"+addOn, v)
}
