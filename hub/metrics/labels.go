package metrics

import (
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Label values that no add-on, version or reason can have.
const (
	// other stands for every name that the hub does not know.
	other = "(other)"
	// none is the version of an add-on that has never run.
	none = "(none)"
)

// offered holds the versions that have a release, by add-on. Only fleet admins
// create releases, so it bounds the labels that tenants and agents could invent.
type offered map[string]map[v1alpha1.Version]bool

func offeredBy(releases []v1alpha1.AddOnRelease) offered {
	o := offered{}
	for i := range releases {
		spec := &releases[i].Spec
		if o[spec.AddOn] == nil {
			o[spec.AddOn] = map[v1alpha1.Version]bool{}
		}
		o[spec.AddOn][version.Canonical(spec.Version)] = true
	}
	return o
}

func (o offered) addOn(name string) string {
	if o[name] == nil {
		return other
	}
	return name
}

func (o offered) version(addOn string, v v1alpha1.Version) string {
	switch {
	case v == "":
		return none
	case o[addOn][v]:
		return string(v)
	default:
		return other
	}
}

// blocker is what ends a wait.
type blocker string

const (
	// byPerson lasts until someone acts.
	byPerson blocker = "person"
	// byTurn is as planned, however long it lasts: a window, a freeze, or another add-on or cluster going first.
	byTurn blocker = "turn"
	// bySystem should pass soon and by itself.
	bySystem blocker = "system"
)

// classify returns the label of a reason to wait, and what ends such a wait.
func classify(reason v1alpha1.Reason) (label string, until blocker) {
	switch reason {
	case v1alpha1.ReasonNotBefore, v1alpha1.ReasonOutsideWindow, v1alpha1.ReasonExcluded, v1alpha1.ReasonWaitingForTurn, v1alpha1.ReasonWaitingForRollout,
		v1alpha1.ReasonWaitingForRequirement, v1alpha1.ReasonWaitingForDependant:
		return string(reason), byTurn
	case v1alpha1.ReasonWaitingForAgent, v1alpha1.ReasonWaitingForRelease, v1alpha1.ReasonClusterNotFound,
		v1alpha1.ReasonHelmReleaseBusy, v1alpha1.ReasonAPIServerUnavailable, v1alpha1.ReasonPullingChart, v1alpha1.ReasonPullingImages,
		v1alpha1.ReasonRegistryUnavailable, v1alpha1.ReasonReplanning, v1alpha1.ReasonWaitingForOCM, v1alpha1.ReasonWaitingForHooks:
		return string(reason), bySystem
	}
	if reason.NeedsPerson() || reason == v1alpha1.ReasonNodesLeftOut {
		return string(reason), byPerson
	}
	return other, bySystem
}
