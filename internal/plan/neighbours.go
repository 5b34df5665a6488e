package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// installPatience is how long an install waits for an unrelated upgrade. One whose
// pods never become ready shows no trouble, and would hold it for its whole timeout.
const installPatience = 2 * time.Minute

// Neighbour is another add-on that is pinned on the same cluster.
type Neighbour struct {
	Pin *v1alpha1.AddOnPin
	// Current and Desired are the releases of those versions; nil if there are none.
	Current, Desired *v1alpha1.AddOnRelease
}

// Neighbours are the other add-ons on a cluster, by name.
type Neighbours []Neighbour

// NeighboursOf returns the add-ons beside one, given all the pins of its cluster.
func NeighboursOf(addOn string, pins []*v1alpha1.AddOnPin, releasesOf func(addOn string) policy.ReleaseSet) Neighbours {
	var neighbours Neighbours
	for _, pin := range pins {
		if pin.Name != addOn {
			releases := releasesOf(pin.Name)
			neighbours = append(neighbours, Neighbour{Pin: pin, Current: releases.Release(pin.Status.CurrentVersion), Desired: releases.Release(pin.Spec.DesiredVersion)})
		}
	}
	slices.SortFunc(neighbours, func(a, b Neighbour) int { return strings.Compare(a.Pin.Name, b.Pin.Name) })
	return neighbours
}

// SettledNeighbours returns the add-ons beside one as they will be at rest: each at its version in
// moves, or else at the one that it runs now.
func SettledNeighbours(addOn string, pins []*v1alpha1.AddOnPin, moves map[string]v1alpha1.Version, releasesOf func(addOn string) policy.ReleaseSet) Neighbours {
	versions := map[string]v1alpha1.Version{}
	for _, pin := range pins {
		versions[pin.Name] = pin.Status.CurrentVersion
	}
	maps.Copy(versions, moves)
	delete(versions, addOn)
	settled := make(Neighbours, 0, len(versions))
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		v := version.Canonical(versions[name])
		release := releasesOf(name).Release(v)
		pin := &v1alpha1.AddOnPin{Status: v1alpha1.AddOnPinStatus{CurrentVersion: v}}
		pin.Name = name
		settled = append(settled, Neighbour{Pin: pin, Current: release, Desired: release})
	}
	return settled
}

// Allow says why a release cannot run beside the neighbours: it lacks one, or one needs another version.
func (ns Neighbours) Allow(release *v1alpha1.AddOnRelease, waived v1alpha1.Waivers) *policy.Refusal {
	return cmp.Or(ns.Unmet(release, waived), ns.Broken(release.Spec.AddOn, version.Canonical(release.Spec.Version), waived))
}

func (n Neighbour) object() string { return "AddOnPin " + n.Pin.Name }

// starting reports whether nothing holds the neighbour's next step back.
func (n Neighbour) starting() bool {
	if !n.Pin.Current() {
		return !version.Same(n.Pin.Spec.DesiredVersion, n.Pin.Status.DesiredVersion)
	}
	return n.Pin.Status.State == v1alpha1.StatePending && pinstate.MeaningOf(n.Pin.Status.Reason).WaitsFor == pinstate.Start
}

// moving reports whether the neighbour's request is under way, or will be with no person's help.
func (n Neighbour) moving() bool {
	status := &n.Pin.Status
	return status.State == v1alpha1.StateInProgress || n.starting() || (status.State == v1alpha1.StatePending && !pinstate.NeedsPerson(status.Reason))
}

// failing reports whether the neighbour's step is in trouble, or is being rolled back after a failure.
func (n Neighbour) failing() bool {
	return n.Pin.Status.Troubled || n.Pin.Status.Recovery.Running()
}

const whenFinished = "This starts when that has finished"

// asWait marks the refusal of a check as a wait that ends by itself.
func asWait(reason v1alpha1.Reason, refusal *policy.Refusal) *policy.Refusal {
	refusal.Reason = reason
	return refusal
}

// firstOf returns the first refusal that needs a person, or else the first of all, or nil.
func firstOf(refusals []*policy.Refusal) *policy.Refusal {
	if i := slices.IndexFunc(refusals, func(r *policy.Refusal) bool { return r != nil && pinstate.NeedsPerson(r.Reason) }); i >= 0 {
		return refusals[i]
	}
	return cmp.Or(refusals...)
}

// Unmet says why a release cannot be installed beside the neighbours yet.
func (ns Neighbours) Unmet(release *v1alpha1.AddOnRelease, waived v1alpha1.Waivers) *policy.Refusal {
	var refusals []*policy.Refusal
	for _, need := range release.Spec.Requires {
		refusals = append(refusals, ns.unmet(release, need))
	}
	return unlessWaived(waived, firstOf(refusals))
}

func (ns Neighbours) unmet(release *v1alpha1.AddOnRelease, need v1alpha1.Requirement) *policy.Refusal {
	refuse := func(object, remedy, state string) *policy.Refusal {
		return found(v1alpha1.ReasonRequirementNotMet, object, remedy,
			"%s %s requires %s %s, which %s", release.Spec.AddOn, release.Spec.Version, need.AddOn, cmp.Or(need.Version, "at any version"), state)
	}
	at := slices.IndexFunc(ns, func(n Neighbour) bool { return n.Pin.Name == need.AddOn })
	if at < 0 {
		return refuse(releaseObject(release), "Pin it on this cluster", "is not pinned here")
	}
	n, current := ns[at], ns[at].Pin.Status.CurrentVersion
	met, coming := version.In(current, need.Version), n.moving() && version.In(n.Pin.Spec.DesiredVersion, need.Version)
	switch {
	case (pinstate.Running(n.Pin) || n.starting()) && (met || coming):
		return asWait(v1alpha1.ReasonWaitingForRequirement, refuse(n.object(), whenFinished, "is changing"))
	case met:
		return nil
	case coming:
		return asWait(v1alpha1.ReasonWaitingForRequirement, refuse(n.object(), whenFinished, "waits to go to "+string(n.Pin.Spec.DesiredVersion)))
	case current == "":
		return refuse(n.object(), "See to that pin first", "is not running")
	default:
		return refuse(n.object(), "Move it into that range first", "is at "+string(current))
	}
}

// Broken says which neighbour would be left without an add-on that it requires,
// were that to go to a version, or to none.
func (ns Neighbours) Broken(addOn string, to v1alpha1.Version, waived v1alpha1.Waivers) *policy.Refusal {
	var refusals []*policy.Refusal
	for _, n := range ns {
		refusals = append(refusals, n.broken(addOn, to))
	}
	return unlessWaived(waived, firstOf(refusals))
}

func (n Neighbour) broken(addOn string, to v1alpha1.Version) *policy.Refusal {
	refuse := func(release *v1alpha1.AddOnRelease, remedy string) *policy.Refusal {
		if release == nil {
			return nil
		}
		for _, need := range release.Spec.Requires {
			if need.AddOn == addOn && !version.In(to, need.Version) {
				return found(v1alpha1.ReasonRequiredByAnother, n.object(), remedy,
					"%s %s requires %s %s", n.Pin.Name, release.Spec.Version, addOn, cmp.Or(need.Version, "to be installed"))
			}
		}
		return nil
	}
	remedy := "Change or uninstall " + n.Pin.Name + " first; if the two can only move together, waive RequiredByAnother here"
	now, later := refuse(n.Current, remedy), refuse(n.Desired, remedy)
	if pinstate.Running(n.Pin) {
		now = cmp.Or(now, later)
	}
	// One that waits for a requirement may wait for this very step, and then neither would ever start.
	leaving := n.moving() && n.Pin.Status.Reason != v1alpha1.ReasonWaitingForRequirement && (later == nil || n.Pin.DeletionTimestamp != nil)
	if now == nil || !leaving {
		return now
	}
	remedy = "This starts when " + n.Pin.Name + " has been changed or uninstalled, which is under way"
	return asWait(v1alpha1.ReasonWaitingForDependant, cmp.Or(refuse(n.Current, remedy), refuse(n.Desired, remedy)))
}

// Taken says which neighbour had a Helm release first, if that or the pin is an instance. An instance's name alone picks
// its Helm release, and a second pin would adopt that, and then replace or uninstall what the first has there.
func (ns Neighbours) Taken(pin *v1alpha1.AddOnPin, site v1alpha1.Site) *policy.Refusal {
	if site.Delivery != v1alpha1.DeliveryHelm || hasStarted(pin) {
		return nil
	}
	for _, n := range ns {
		release := cmp.Or(n.Current, n.Desired)
		if release == nil || (v1alpha1.InstanceOf(pin.Name) == "" && v1alpha1.InstanceOf(n.Pin.Name) == "") || n.Pin.Spec.Location.SiteOf(&release.Spec) != site {
			continue
		}
		if hasStarted(n.Pin) || cmp.Or(n.Pin.CreationTimestamp.Compare(pin.CreationTimestamp.Time), strings.Compare(n.Pin.Name, pin.Name)) < 0 {
			return policy.Refuse(v1alpha1.ReasonLocationTaken, "%s belongs to %s. Give this pin another location, or delete it with deletionPolicy set to Keep", site, n.object())
		}
	}
	return nil
}

// hasStarted reports whether any of a pin's requests has started. Its currentVersion does not tell, since that may be what another has installed.
func hasStarted(pin *v1alpha1.AddOnPin) bool {
	return slices.ContainsFunc(pin.Status.History, func(e v1alpha1.HistoryEntry) bool { return e.StartedAt != nil })
}

// Ahead says which neighbour goes before the first hop of a request: one of a
// lower priority, or, before an install, one whose version is changing. One that
// is failing holds nobody up.
//
// No two can wait for each other: a wait for priority goes strictly downwards,
// and an install does not wait for an upgrade that is itself waiting.
func (ns Neighbours) Ahead(release *v1alpha1.AddOnRelease, install bool, waived v1alpha1.Waivers, now time.Time) *policy.Refusal {
	for _, n := range ns {
		status := &n.Pin.Status
		active := pinstate.Running(n.Pin) || n.starting()
		queued := status.State == v1alpha1.StatePending && status.Reason == v1alpha1.ReasonWaitingForTurn
		switch {
		case n.Desired == nil || n.failing():
		case (active || queued) && Priority(n.Desired) < Priority(release):
			return unlessWaived(waived, found(v1alpha1.ReasonWaitingForTurn, n.object(), whenFinished,
				"%s has priority %d, and goes before this add-on's %d", n.Pin.Name, Priority(n.Desired), Priority(release)))
		case active && install:
			if refusal := n.holdsInstalls(now); refusal != nil {
				return unlessWaived(waived, refusal)
			}
		}
	}
	return nil
}

// holdsInstalls refuses an install during the first minutes of an active neighbour's upgrade or rollback.
func (n Neighbour) holdsInstalls(now time.Time) *policy.Refusal {
	status := &n.Pin.Status
	if status.CurrentVersion == "" || status.Reason == v1alpha1.ReasonStabilizing ||
		(status.Operation != v1alpha1.OperationRollback && version.Same(status.CurrentVersion, n.Pin.Spec.DesiredVersion)) {
		return nil
	}
	remedy := whenFinished
	var until time.Time
	if pinstate.Running(n.Pin) && status.StartedAt != nil {
		until = status.StartedAt.Add(installPatience)
		if !now.Before(until) {
			return nil
		}
		remedy += ", or at " + until.UTC().Format(time.RFC3339)
	}
	refusal := found(v1alpha1.ReasonWaitingForTurn, n.object(), remedy, "no add-on is installed while %s is being upgraded or rolled back", n.Pin.Name)
	refusal.Until = until
	return refusal
}

// Priority returns a release's place among a cluster's steps, the lowest first. The release may be nil.
func Priority(release *v1alpha1.AddOnRelease) int32 {
	if release == nil {
		return v1alpha1.DefaultPriority
	}
	return ptr.Deref(release.Spec.Priority, v1alpha1.DefaultPriority)
}
