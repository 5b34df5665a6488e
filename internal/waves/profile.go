package waves

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinset"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
	"github.com/pinion-fleet/pinion/internal/version"
)

// adoptProfileTargets gives the facts of a profile's rollout their targets, and returns its status.profile. The
// targets are worked out afresh until the first wave begins, and then stand, since claims and records refer to them.
func (f *facts) adoptProfileTargets(status *v1alpha1.AddOnRolloutStatus) *v1alpha1.RolloutProfile {
	noted := status.Profile
	if f.Revision != nil && (noted == nil || (status.Waves[0].State == v1alpha1.RolloutScheduled && status.Outcome == "")) {
		noted = &v1alpha1.RolloutProfile{UID: f.Revision.UID, Revision: f.Revision.Number, Targets: profileTargets(f)}
		f.seen, f.claimed = pinset.Set{}, pinset.Set{}
	}
	if noted == nil {
		return nil
	}
	f.spec = new(*f.spec)
	f.spec.Targets, f.Clusters = noted.Targets, slices.Clone(f.Clusters)
	for i := range f.Clusters {
		f.Clusters[i].SetPins(noted.Targets, f.Clusters[i].allPins)
	}
	return noted
}

// profileTargets returns the add-ons of the revision that the rollout is about. It leaves out one that has to change
// nowhere, so that its pins are neither touched nor judged. One that has failed somewhere is tried again if a
// person has asked for the rollout, or if no other cluster of that wave runs it: the revision would otherwise pass untried.
func profileTargets(f *facts) (targets []v1alpha1.RolloutTarget) {
	selects, waveOf := f.selectors()
	var selected []*Cluster
	for i := range f.Clusters {
		if selects(&f.Clusters[i]) {
			selected = append(selected, &f.Clusters[i])
		}
	}
	for _, addOn := range f.Revision.AddOns {
		running, unfinished, evidence := sets.New[int](), sets.New[int](), f.Revision.EvidenceOn(addOn.Name)
		changes := slices.ContainsFunc(selected, func(c *Cluster) bool {
			pin := profile.PinOf(c.allPins, addOn.Name)
			evidence.Add(c.Object, pin, true)
			switch one, role, _ := profileMove(f, c, move{claimedPin: claimedPin{pin: pin}, addOn: addOn.Name}); {
			case role != roleToMove:
			case one.edit != nil || one.fault != nil:
				return true
			case hasSucceeded(one.pin):
				running.Insert(waveOf(c))
			default:
				unfinished.Insert(waveOf(c))
			}
			return false
		})
		if f.automatic() {
			unfinished = unfinished.Difference(running)
		}
		if changes || evidence.Untried() || len(unfinished) > 0 {
			targets = append(targets, v1alpha1.RolloutTarget{AddOn: addOn.Name, Version: version.Canonical(addOn.Version)})
		}
	}
	return targets
}

// profileMove completes a move with what the revision gives its pin, and returns the role that this gives it.
func profileMove(f *facts, c *Cluster, one move) (move, pinRole, *policy.Refusal) {
	if f.Revision == nil {
		return one, roleNone, nil
	}
	irrelevant := func(why *policy.Refusal) (move, pinRole, *policy.Refusal) {
		return one, roleIrrelevant, policy.Refuse(why.Reason, "%s: %s", one.addOn, why.Message)
	}
	if taken := f.Profiles.Taken(f.Revision.Profile, one.addOn, c.Object, one.pin); taken != nil {
		return irrelevant(taken)
	}
	if removed := f.Profiles.Removed(f.Revision.Profile, one.addOn, c.Object, one.pin); removed != nil && (one.pin != nil || !f.spec.Install) {
		return irrelevant(removed)
	}

	options := profile.Options{Reset: f.spec.Reset, AllowRollback: f.spec.AllowRollback, Unasked: f.automatic()}
	var pin *v1alpha1.AddOnPinSpec
	if one.pin != nil {
		pin = &one.pin.Spec
	} else {
		options.Unpinned = profile.UnpinnedVersion(c.Unpinned, f.AddOns[one.addOn].Releases)
	}
	change, refusal := f.Revision.Change(one.addOn, c.Object, pin, options)
	switch {
	case refusal != nil && refusal.Reason == v1alpha1.ReasonAhead:
		return irrelevant(refusal)
	case refusal != nil:
		one.fault, one.lacksSettings = policy.Refuse(refusal.Reason, "%s: %s", one.addOn, refusal.Message), true
	case change.Differs && !change.Retargets:
		return irrelevant(change.Difference())
	case change.Edits:
		one.to, one.edit, one.lacksSettings = change.Version, change.Apply, change.Retargets
	default:
		one.to = change.Version
	}
	return one, roleToMove, nil
}

// evidenceOn gathers what the clusters of a rollout's first so many waves show about an add-on.
func evidenceOn(f *facts, members []member, addOn string, waves int) profile.Evidence {
	evidence := f.Revision.EvidenceOn(addOn)
	for i := range members {
		if m := &members[i]; m.wave != noWave && m.wave < waves {
			evidence.Add(m.Object, profile.PinOf(m.allPins, addOn), m.standing == succeeded)
		}
	}
	return evidence
}

// untried returns the targets of a profile's rollout that its clusters have not shown to work.
func untried(f *facts, members []member) (addOns []string) {
	for _, target := range f.spec.Targets {
		if evidence := evidenceOn(f, members, target.AddOn, len(f.waves)); evidence.Untried() {
			addOns = append(addOns, target.AddOn)
		}
	}
	return addOns
}

// neededUntried returns the add-ons that a later cluster waits to get, and that
// the clusters up to a wave have not shown to work. That wave may not pass while there are any.
func neededUntried(f *facts, members []member, wave int) (addOns []string) {
	if f.Revision == nil {
		return nil
	}
	for _, target := range f.spec.Targets {
		evidence := evidenceOn(f, members, target.AddOn, wave+1)
		needs := func(m member) bool {
			return m.wave > wave && m.standing == waiting && slices.ContainsFunc(m.moves, func(one move) bool {
				// A pin that the hub creates by itself changes nothing that runs already.
				onlyAdopts := one.pin == nil && f.automatic() && m.runsUnpinned(one.addOn)
				return one.addOn == target.AddOn && !onlyAdopts && evidence.UntriedFor(m.Object)
			})
		}
		if evidence.Untried() && slices.ContainsFunc(members, needs) {
			addOns = append(addOns, target.AddOn)
		}
	}
	return addOns
}
