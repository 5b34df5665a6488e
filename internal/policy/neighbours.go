package policy

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Neighbour is another add-on that is pinned on the same cluster.
type Neighbour struct {
	Pin *v1alpha1.AddOnPin
	// Current and Desired are the releases of those versions; nil if there are none.
	Current, Desired *v1alpha1.AddOnRelease
}

// Neighbours are the other add-ons on a cluster, by name.
type Neighbours []Neighbour

func (n Neighbour) object() string { return "AddOnPin " + n.Pin.Name }

// running reports whether the neighbour is in the middle of a request.
func (n Neighbour) running() bool {
	return n.Pin.Status.State == v1alpha1.StateInProgress || n.Pin.Status.Recovery.Running()
}

// starting reports whether nothing holds the neighbour's next step back.
func (n Neighbour) starting() bool {
	if !n.Pin.Current() {
		return !version.Same(n.Pin.Spec.DesiredVersion, n.Pin.Status.DesiredVersion)
	}
	return n.Pin.Status.State == v1alpha1.StatePending && slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonWaitingForAgent, v1alpha1.ReasonWaitingForRelease, v1alpha1.ReasonPullingChart, v1alpha1.ReasonReplanning,
	}, n.Pin.Status.Reason)
}

// Unmet says why a release cannot be installed beside the neighbours yet.
func (ns Neighbours) Unmet(release *v1alpha1.AddOnRelease, waived v1alpha1.Waivers) *Refusal {
	for _, need := range release.Spec.Requires {
		refuse := func(object, remedy, state string) *Refusal {
			return unlessWaived(waived, found(v1alpha1.ReasonRequirementNotMet, object, remedy,
				"%s %s requires %s %s, which %s", release.Spec.AddOn, release.Spec.Version, need.AddOn, cmp.Or(need.Version, "at any version"), state))
		}
		at := slices.IndexFunc(ns, func(n Neighbour) bool { return n.Pin.Name == need.AddOn })
		if at < 0 {
			return refuse(releaseObject(release), "Pin it on this cluster", "is not pinned here")
		}
		switch n, current := ns[at], ns[at].Pin.Status.CurrentVersion; {
		case n.running() || n.starting():
			return refuse(n.object(), "This starts when that has finished", "is changing")
		case current == "":
			return refuse(n.object(), "See to that pin first", "is not running")
		case !version.In(current, need.Version):
			return refuse(n.object(), "Move it into that range first", "is at "+string(current))
		}
	}
	return nil
}

// Broken says which neighbour would be left without an add-on that it requires,
// were that to go to a version, or to none.
func (ns Neighbours) Broken(addOn string, to v1alpha1.Version, waived v1alpha1.Waivers) *Refusal {
	for _, n := range ns {
		installed := []*v1alpha1.AddOnRelease{n.Current}
		if n.running() {
			installed = append(installed, n.Desired)
		}
		for _, release := range installed {
			if release == nil {
				continue
			}
			for _, need := range release.Spec.Requires {
				if need.AddOn == addOn && !version.In(to, need.Version) {
					return unlessWaived(waived, found(v1alpha1.ReasonRequiredByAnother, n.object(),
						"Change or uninstall "+n.Pin.Name+" first; if the two can only move together, waive RequiredByAnother here",
						"%s %s requires %s %s", n.Pin.Name, release.Spec.Version, addOn, cmp.Or(need.Version, "to be installed")))
				}
			}
		}
	}
	return nil
}

// Ahead says which neighbour goes before the first hop of a request: one of a
// lower priority, or, before an install, one whose version is changing.
//
// No two can wait for each other: a wait for priority goes strictly downwards,
// and an install does not wait for an upgrade that is itself waiting.
func (ns Neighbours) Ahead(release *v1alpha1.AddOnRelease, install bool, waived v1alpha1.Waivers) *Refusal {
	const remedy = "This starts when that has finished"
	for _, n := range ns {
		status := n.Pin.Status
		active := n.running() || n.starting()
		queued := status.State == v1alpha1.StatePending && status.Reason == v1alpha1.ReasonWaitingForTurn
		switch {
		case n.Desired == nil:
		case (active || queued) && Priority(n.Desired) < Priority(release):
			return unlessWaived(waived, found(v1alpha1.ReasonWaitingForTurn, n.object(), remedy,
				"%s has priority %d, and goes before this add-on's %d", n.Pin.Name, Priority(n.Desired), Priority(release)))
		case active && install && status.CurrentVersion != "" &&
			(status.Operation == v1alpha1.OperationRollback || !version.Same(status.CurrentVersion, n.Pin.Spec.DesiredVersion)):
			return unlessWaived(waived, found(v1alpha1.ReasonWaitingForTurn, n.object(), remedy,
				"no add-on is installed while %s is being upgraded or rolled back", n.Pin.Name))
		}
	}
	return nil
}

// Priority returns a release's place among a cluster's steps, the lowest first. The release may be nil.
func Priority(release *v1alpha1.AddOnRelease) int32 {
	if release == nil {
		return v1alpha1.DefaultPriority
	}
	return ptr.Deref(release.Spec.Priority, v1alpha1.DefaultPriority)
}

// Cycle returns a chain of requirements that leads from a release back to its
// own add-on, or nil if there is none.
func Cycle(release *v1alpha1.AddOnRelease, all []v1alpha1.AddOnRelease) []string {
	seen := map[string]bool{}
	var walk func(from *v1alpha1.AddOnRelease) []string
	walk = func(from *v1alpha1.AddOnRelease) []string {
		name := from.Spec.AddOn + " " + string(from.Spec.Version)
		for _, need := range from.Spec.Requires {
			if need.AddOn == release.Spec.AddOn && (from == release || version.In(release.Spec.Version, need.Version)) {
				return []string{name, need.AddOn}
			}
			for i := range all {
				next := &all[i]
				if next.Spec.AddOn != need.AddOn || next.Name == release.Name || seen[next.Name] || !version.In(next.Spec.Version, need.Version) {
					continue
				}
				seen[next.Name] = true
				if chain := walk(next); chain != nil {
					return append([]string{name}, chain...)
				}
			}
		}
		return nil
	}
	return walk(release)
}
