package profile

import (
	"cmp"
	"fmt"
	"slices"

	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// State is how a pin, or a cluster, stands towards a profile's revision.
type State string

// The states.
const (
	// Current runs what the revision has.
	Current State = "Current"
	// Differing has been changed by a person, or belongs to another profile.
	Differing State = "Differing"
	// Behind would be changed by a rollout, or has not finished changing.
	Behind State = "Behind"
	// Missing has no pin.
	Missing State = "Missing"
)

// States lists them all. A cluster has the last that any of its add-ons has.
var States = []State{Current, Differing, Behind, Missing}

// CountIn counts a cluster that has the state.
func (s State) CountIn(counts *v1alpha1.ProfileCounts) {
	counts.Total++
	switch s {
	case Current:
		counts.Current++
	case Differing:
		counts.Differing++
	case Behind:
		counts.Behind++
	case Missing:
		counts.Missing++
	}
}

// CountOf returns how many clusters have the state.
func (s State) CountOf(counts v1alpha1.ProfileCounts) int32 {
	return map[State]int32{Current: counts.Current, Differing: counts.Differing, Behind: counts.Behind, Missing: counts.Missing}[s]
}

// MissingNotes returns a status's notes on the clusters that lack a pin, which come first there.
// They also say why the hub does not create the pin now, which a [Standing] cannot.
func MissingNotes(status *v1alpha1.AddOnProfileStatus) []v1alpha1.ClusterNote {
	return status.NotCurrent[:min(len(status.NotCurrent), int(status.Clusters.Missing))]
}

// AddOnStanding is how one add-on of a profile stands on a cluster.
type AddOnStanding struct {
	AddOn string
	State State
	// Why is nil for Current.
	Why *policy.Refusal
}

// Standing is how a cluster stands towards one profile.
type Standing struct {
	Profile  string
	Revision int64
	State    State
	// AddOns has all of the profile's, in its order.
	AddOns []AddOnStanding
}

// Why explains the state by the first add-on that has it. It returns nil for Current.
func (s Standing) Why() *policy.Refusal {
	i := slices.IndexFunc(s.AddOns, func(a AddOnStanding) bool { return a.State == s.State && a.Why != nil })
	if i < 0 {
		return nil
	}
	return policy.Refuse(s.AddOns[i].Why.Reason, "%s: %s", s.AddOns[i].AddOn, s.AddOns[i].Why.Message)
}

// Standings says how a cluster, which has some pins, stands towards each profile that selects it.
func (f Fleet) Standings(cluster *clusterv1.ManagedCluster, pins []*v1alpha1.AddOnPin) (standings []Standing) {
	for _, p := range f.Profiles {
		if f.Selects(p.Revision, cluster) {
			standings = append(standings, f.StandingAt(p.Revision, cluster, pins))
		}
	}
	return standings
}

// StandingAt says how a cluster that a revision selects stands towards it.
func (f Fleet) StandingAt(r *Revision, cluster *clusterv1.ManagedCluster, pins []*v1alpha1.AddOnPin) Standing {
	s := Standing{Profile: r.Profile, Revision: r.Number, State: Current}
	for _, a := range r.AddOns {
		state, why := f.addOnStanding(r, a.Name, cluster, PinOf(pins, a.Name))
		s.AddOns = append(s.AddOns, AddOnStanding{AddOn: a.Name, State: state, Why: why})
		if slices.Index(States, state) > slices.Index(States, s.State) {
			s.State = state
		}
	}
	return s
}

// PinOf returns the pin of an add-on among a cluster's, or nil.
func PinOf(pins []*v1alpha1.AddOnPin, addOn string) *v1alpha1.AddOnPin {
	if i := slices.IndexFunc(pins, func(pin *v1alpha1.AddOnPin) bool { return pin.Name == addOn }); i >= 0 {
		return pins[i]
	}
	return nil
}

func (f Fleet) addOnStanding(r *Revision, addOn string, cluster *clusterv1.ManagedCluster, pin *v1alpha1.AddOnPin) (State, *policy.Refusal) {
	if taken := f.Taken(r.Profile, addOn, cluster, pin); taken != nil {
		return Differing, taken
	}
	if removed := f.Removed(r.Profile, addOn, cluster, pin); removed != nil {
		return Missing, removed
	}
	if pin == nil {
		_, refusal := r.digest(addOn, cluster)
		return Missing, cmp.Or(refusal, policy.Refuse(v1alpha1.ReasonMissing, "it has no pin yet"))
	}

	change, refusal := r.Change(addOn, cluster, &pin.Spec, Options{})
	switch latest := pinstate.Latest(pin); {
	case refusal != nil:
		return Behind, refusal
	case change.Retargets:
		return Behind, policy.Refuse(v1alpha1.ReasonBehind, "%s", whyBehind(r, pin, change))
	case change.Differs:
		return Differing, change.Difference()
	case latest.State == v1alpha1.StateFailed || (latest.State == v1alpha1.StatePending && pinstate.NeedsPerson(latest.Reason)):
		return Behind, policy.Refuse(latest.Reason, "%s", latest.Message)
	case latest.State != v1alpha1.StateSucceeded:
		return Behind, policy.Refuse(v1alpha1.ReasonBehind, "its pin has the revision, and has not finished changing")
	default:
		return Current, nil
	}
}

func whyBehind(r *Revision, pin *v1alpha1.AddOnPin, change Change) string {
	switch offer := pin.Spec.Offer; {
	case offer == nil || offer.Profile != r.Profile:
		return "no rollout of this profile has reached its pin"
	case !version.Same(pin.Spec.DesiredVersion, change.Version):
		return fmt.Sprintf("it is pinned to %s, and the profile has %s", pin.Spec.DesiredVersion, change.Version)
	case offer.UID == r.UID && offer.Revision == r.Number:
		return "the cluster's labels or other inputs have changed since its pin was edited"
	default:
		return fmt.Sprintf("its pin has the settings of revision %d", offer.Revision)
	}
}
