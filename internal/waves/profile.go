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
		running, unfinished := sets.New[int](), sets.New[int]()
		changes := slices.ContainsFunc(selected, func(c *Cluster) bool {
			switch one, role, _ := profileMove(f, c, move{claimedPin: claimedPin{pin: profile.PinOf(c.allPins, addOn.Name)}, addOn: addOn.Name}); {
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
		if changes || len(running) == 0 || len(unfinished) > 0 {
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

// untried returns the targets of a profile's rollout that no cluster has shown to work, among those of its first so many waves.
// A cluster on which a person keeps another version, or the earlier settings, shows nothing.
func untried(f *facts, members []member, waves int) (addOns []string) {
	for _, target := range f.spec.Targets {
		runs := func(one move) bool {
			return one.addOn == target.AddOn && profile.Follows(&one.pin.Spec, target.Version)
		}
		if !slices.ContainsFunc(members, func(m member) bool {
			return m.standing == succeeded && m.wave < waves && (slices.ContainsFunc(m.claimed, runs) || slices.ContainsFunc(m.alreadyAtTarget, runs))
		}) {
			addOns = append(addOns, target.AddOn)
		}
	}
	return addOns
}

// neededUntried returns the untried add-ons that a later wave than one waits to get. That wave may not pass while there are any.
func neededUntried(f *facts, members []member, wave int) []string {
	if f.spec.Profile == "" {
		return nil
	}
	return slices.DeleteFunc(untried(f, members, wave+1), func(addOn string) bool {
		return !slices.ContainsFunc(members, func(m member) bool {
			return m.wave > wave && m.standing == waiting && slices.ContainsFunc(m.moves, func(one move) bool { return one.addOn == addOn })
		})
	})
}
