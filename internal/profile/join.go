package profile

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/selector"
	"github.com/pinion-fleet/pinion/internal/veto"
)

// Cluster is a managed cluster with what the hub knows of it.
type Cluster struct {
	*clusterv1.ManagedCluster
	// Pins has at least those of the profiles' add-ons.
	Pins []*v1alpha1.AddOnPin
	// Heard is true while its agent reports.
	Heard bool
	// Unpinned is what its agent lists.
	Unpinned []v1alpha1.UnpinnedAddOn
	// Veto is nil if it has none.
	Veto *v1alpha1.Veto
}

// UnpinnedVersion returns the version at which an add-on runs without a pin, if a new pin may have it.
func UnpinnedVersion(unpinned []v1alpha1.UnpinnedAddOn, releases policy.ReleaseSet) v1alpha1.Version {
	i := slices.IndexFunc(unpinned, func(u v1alpha1.UnpinnedAddOn) bool { return u.AddOn == releases.AddOn })
	if i < 0 || plan.Open(releases, unpinned[i].Version) != nil {
		return ""
	}
	return unpinned[i].Version
}

// JoinInput is all that the pins of a profile's new clusters depend on.
type JoinInput struct {
	Fleet   Fleet
	Profile Profile
	// Passed is the profile's record as it is now, and RevisionOf finds those that it names, or returns nil.
	Passed     []v1alpha1.PassedRevision
	RevisionOf func(number int64) *Revision
	// Clusters are those that the profile selects.
	Clusters   []Cluster
	ReleasesOf func(addOn string) policy.ReleaseSet
	Schedules  []*calendar.Schedule
}

// Joining is what to do for the clusters that lack pins.
type Joining struct {
	// Pins are to be created, in order.
	Pins []*v1alpha1.AddOnPin
	// Waits says, by cluster, why it does not get a missing pin now.
	Waits map[string]*policy.Refusal
	// Wake is when a window opens for one of them; zero if none is waited for.
	Wake time.Time
}

// passedEntry is a PassedRevision, compiled.
type passedEntry struct {
	*v1alpha1.PassedRevision
	revision *Revision
	selects  selector.Selects
	waves    []selector.Selects
}

// pace is the slots of one wave that revisions have passed. Waves of the same name share it.
type pace struct {
	maxConcurrency *intstr.IntOrString
	size, busy     int
}

// Joins decides which clusters get the pins that they have never had. Each pin is at the newest revision that
// has passed the cluster's wave. Clusters start within their windows, at that wave's pace. The
// checks are the pins' own, so a cluster that fails them says why, and holds up no other.
func Joins(in JoinInput, now time.Time) Joining {
	joining := Joining{Waits: map[string]*policy.Refusal{}}
	if !slices.ContainsFunc(in.Clusters, func(c Cluster) bool { return len(in.missing(c)) > 0 }) {
		return joining
	}
	entries := in.entries()
	paces, proven := in.paces(entries)

	for _, c := range in.Clusters {
		pins, wave, wait := in.pinsFor(c, entries)
		if len(pins) > 0 {
			held := in.waitOf(c, pins, now)
			if held == nil && !installing(c) && !paces[wave.Name].take(proven) {
				held = policy.Refuse(v1alpha1.ReasonMissing, "it waits for a slot, at the pace of the wave %s", wave.Name)
			}
			if held == nil {
				joining.Pins = append(joining.Pins, pins...)
			} else {
				wait, joining.Wake = held, calendar.Sooner(joining.Wake, held.Until)
			}
		}
		if wait != nil {
			joining.Waits[c.Name] = wait
		}
	}
	return joining
}

// missing returns the profile's add-ons whose pins a cluster has never had.
func (in JoinInput) missing(c Cluster) (addOns []string) {
	for _, a := range in.Profile.Revision.AddOns {
		if PinOf(c.Pins, a.Name) == nil && !in.Profile.hasSeen(a.Name, c.ManagedCluster) && in.Fleet.Taken(in.Profile.Name, a.Name, c.ManagedCluster, nil) == nil {
			addOns = append(addOns, a.Name)
		}
	}
	return addOns
}

func (in JoinInput) entries() (entries []passedEntry) {
	for i := range in.Passed {
		passed := &in.Passed[i]
		entry := passedEntry{PassedRevision: passed, revision: in.RevisionOf(passed.Revision), selects: in.Fleet.Placements.Selector(&passed.Clusters)}
		for _, wave := range passed.Waves {
			entry.waves = append(entry.waves, in.Fleet.Placements.Selector(wave.Clusters))
		}
		if entry.revision != nil && !passed.Undone {
			entries = append(entries, entry)
		}
	}
	return entries
}

// waveOf returns the wave of an entry that would have selected a cluster, or nil if that wave has not passed.
func (in JoinInput) waveOf(e passedEntry, c Cluster) *v1alpha1.PassedWave {
	if !in.Fleet.Selects(e.revision, c.ManagedCluster) || !e.selects(c.Name, c.Labels) {
		return nil
	}
	if w := slices.IndexFunc(e.waves, func(selects selector.Selects) bool { return selects(c.Name, c.Labels) }); w >= 0 {
		return &e.Waves[w]
	}
	return nil
}

// newestWave returns a cluster's wave in the newest entry that has one for it, or nil.
func (in JoinInput) newestWave(entries []passedEntry, c Cluster) *v1alpha1.PassedWave {
	for _, e := range entries {
		if wave := in.waveOf(e, c); wave != nil {
			return wave
		}
	}
	return nil
}

// paces counts each wave's clusters, and those of the profile's that have come up, which a slow start goes by.
func (in JoinInput) paces(entries []passedEntry) (paces map[string]*pace, proven int) {
	paces = map[string]*pace{}
	for _, c := range in.Clusters {
		wave := in.newestWave(entries, c)
		if wave == nil {
			continue
		}
		p := cmp.Or(paces[wave.Name], &pace{maxConcurrency: wave.MaxConcurrency})
		paces[wave.Name] = p
		p.size++
		if installing(c) {
			p.busy++
		} else if in.hasComeUp(c) {
			proven++
		}
	}
	return paces, proven
}

// take uses one of the wave's slots, if one is free.
func (p *pace) take(proven int) bool {
	slots, err := intstr.GetScaledValueFromIntOrPercent(p.maxConcurrency, p.size, true)
	if err != nil {
		slots = 1 + proven
	}
	if p.busy >= slots {
		return false
	}
	p.busy++
	return true
}

// hasComeUp reports whether a cluster has pins from the profile, and each runs some version.
func (in JoinInput) hasComeUp(c Cluster) (up bool) {
	for _, pin := range c.Pins {
		if offer := pin.Spec.Offer; offer != nil && offer.Profile == in.Profile.Name {
			if pin.Status.CurrentVersion == "" {
				return false
			}
			up = true
		}
	}
	return up
}

// installing reports whether a cluster takes a slot: a pin that it got on joining is changing it, or is about to.
func installing(c Cluster) bool {
	return c.Heard && slices.ContainsFunc(c.Pins, func(pin *v1alpha1.AddOnPin) bool {
		standing := pinstate.Of(pin)
		return Joined(pin) && (standing.State == pinstate.InProgress || (standing.State == pinstate.Pending && standing.WaitsFor != pinstate.Turn))
	})
}

// Joined reports whether a pin is as its cluster got it on joining.
func Joined(pin *v1alpha1.AddOnPin) bool {
	offer := pin.Spec.Offer
	return offer != nil && offer.Unasked && pin.Annotations[v1alpha1.RequestedByAnnotation] == v1alpha1.ProfileRequester+offer.Profile
}

// pinsFor returns the pins that a cluster is due and its wave, and why it is not due another that it lacks.
func (in JoinInput) pinsFor(c Cluster, entries []passedEntry) (pins []*v1alpha1.AddOnPin, wave *v1alpha1.PassedWave, wait *policy.Refusal) {
	for _, addOn := range in.missing(c) {
		i := slices.IndexFunc(entries, func(e passedEntry) bool {
			return !slices.Contains(e.Untried, addOn) && !slices.Contains(e.Withheld, addOn) && in.waveOf(e, c) != nil
		})
		// An add-on that the newest such revision lacks is new, or was dropped and has come back.
		if i < 0 || !entries[i].revision.Has(addOn) {
			wait = cmp.Or(wait, policy.Refuse(v1alpha1.ReasonMissing, "%s: no revision with it has passed a wave that selects this cluster", addOn))
			continue
		}
		options := Options{Unasked: true, Unpinned: UnpinnedVersion(c.Unpinned, in.ReleasesOf(addOn))}
		change, refusal := entries[i].revision.Change(addOn, c.ManagedCluster, nil, options)
		if refusal != nil {
			wait = policy.Refuse(refusal.Reason, "%s: %s", addOn, refusal.Message)
			continue
		}
		pin := &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{
			Namespace: c.Name, Name: addOn, Annotations: map[string]string{v1alpha1.RequestedByAnnotation: v1alpha1.ProfileRequester + in.Profile.Name},
		}}
		change.Apply(&pin.Spec)
		pins = append(pins, pin)
	}
	priority := func(pin *v1alpha1.AddOnPin) int32 {
		return plan.Priority(in.ReleasesOf(pin.Name).Release(pin.Spec.DesiredVersion))
	}
	slices.SortStableFunc(pins, func(a, b *v1alpha1.AddOnPin) int { return cmp.Compare(priority(a), priority(b)) })
	return pins, in.newestWave(entries, c), wait
}

// waitOf says why a cluster cannot start its new pins now, slots apart.
func (in JoinInput) waitOf(c Cluster, pins []*v1alpha1.AddOnPin, now time.Time) *policy.Refusal {
	if !c.Heard {
		return policy.Refuse(v1alpha1.ReasonAgentSilent, "it gets its pins once the hub hears from its agent")
	}
	if refusal := veto.Refusal(c.Veto, now); refusal != nil {
		return refusal
	}
	// Each pin keeps to its own windows, so one that is open is enough to take a slot.
	var first *policy.Refusal
	for _, pin := range pins {
		_, closed := policy.StartBy(&pin.Spec, calendar.For(in.Schedules, c.Name, c.Labels, pin.Name), now)
		if closed == nil {
			return nil
		}
		if first == nil || calendar.Sooner(first.Until, closed.Until) != first.Until {
			first = closed
		}
	}
	return first
}
