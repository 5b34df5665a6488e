package advice

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
	"github.com/pinion-fleet/pinion/internal/waves"
)

// ProfileEffect says what a person's edit or uninstall means for a pin that a profile has made, or returns "".
// exists tells whether the hub still has a profile.
func ProfileEffect(before, after *v1alpha1.AddOnPin, uninstalls bool, exists func(profile string) bool) string {
	offer := before.Spec.Offer
	if offer == nil {
		return ""
	}
	had, _ := values.FromRaw(before.Spec.Values) // admission has read them
	has, _ := values.FromRaw(after.Spec.Values)
	retargeted := !version.Same(before.Spec.DesiredVersion, after.Spec.DesiredVersion) || !policy.SameProfile(before.Spec.Profile, after.Spec.Profile)
	var effect string
	switch set := values.Differing(has, had); {
	case uninstalls:
		effect = "It stays removed, and counts as missing, until pinion upgrade --profile " + offer.Profile + " --install"
	case retargeted && !profile.Follows(&after.Spec, offer.Version):
		effect = "It will differ from that until the profile changes the same thing, or until pinion upgrade --profile " + offer.Profile + " --reset"
	case len(set) > 0:
		effect = "The pin's own " + message.List(set, maxNamed) + " will win over that and every later revision, until you take it out with --unset"
	}
	if effect == "" || !exists(offer.Profile) {
		return ""
	}
	return fmt.Sprintf("%s comes from the profile %s. %s", before.Name, offer.Profile, effect)
}

// OccupiedWaves divides a rollout's waves into those that have one of its clusters, and the names of the others.
func OccupiedWaves(all []v1alpha1.Wave, prospects []waves.Prospect) (occupied []v1alpha1.Wave, empty []string) {
	for _, wave := range all {
		if slices.ContainsFunc(prospects, func(p waves.Prospect) bool { return p.Wave == wave.Name }) {
			occupied = append(occupied, wave)
		} else {
			empty = append(empty, wave.Name)
		}
	}
	return occupied, empty
}

// UnderWay reports whether a rollout brings a profile's present revision, and has not stopped.
func UnderWay(r *v1alpha1.AddOnRollout, p *v1alpha1.AddOnProfile) bool {
	unseen := r.Status.Profile == nil && r.Spec.Profile == p.Name && !r.Spec.DryRun
	revision := cmp.Or(r.ProfileRevision(), p.Status.Revision)
	return (unseen || profile.Brings(r, p)) && revision == p.Status.Revision && r.Status.Outcome == "" && !r.Spec.Aborted
}

// Covers reports whether a rollout that is under way will do all that another of the same revision would.
func (f Fleet) Covers(running, spec *v1alpha1.AddOnRolloutSpec) bool {
	if (spec.Reset && !running.Reset) || (spec.Install && !running.Install) || (spec.AllowRollback && !running.AllowRollback) || spec.Override != nil {
		return false
	}
	selects := f.Profiles.Placements.Selector(&running.Clusters)
	return !slices.ContainsFunc(f.Prospects(spec), func(p waves.Prospect) bool { return len(p.Moves) > 0 && !selects(p.Cluster.Name, p.Cluster.Labels) })
}

// Needless reports whether a rollout of a profile's present revision would achieve nothing, and says why it would
// pass clusters by. One that moves no pin is still needed once, so that the clusters that join get the revision.
func (f Fleet) Needless(spec *v1alpha1.AddOnRolloutSpec, p *v1alpha1.AddOnProfile, rollouts []v1alpha1.AddOnRollout) (needless bool, passedBy []string) {
	pins, why, held := PinsByCluster(f.Pins), Shared{}, false
	for _, prospect := range f.Prospects(spec) {
		c := prospect.Cluster
		switch standing := f.Profiles.StandingAt(f.Revision, c.Object, pins[c.Name]); {
		case prospect.Held != nil:
			held = true
			why.Add(c.Name, prospect.Held.Message)
		case len(prospect.Moves) > 0:
			return false, nil
		case standing.State != profile.Current && prospect.Wave == "":
			why.Add(c.Name, "no wave selects it")
		case standing.State != profile.Current:
			why.Add(c.Name, standing.Why().Message)
		}
	}
	recorded := slices.ContainsFunc(profile.Passed(p, rollouts), func(e v1alpha1.PassedRevision) bool {
		return e.Revision == p.Status.Revision && !e.Undone && e.Clusters.All && len(e.Waves) > 0
	})
	return recorded || held || !spec.Clusters.All, why.Lines()
}
