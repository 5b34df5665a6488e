package metrics

import (
	"cmp"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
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

// addOn counts an instance with its add-on, since whoever makes a pin chooses an instance's name.
func (o offered) addOn(name string) string {
	name = v1alpha1.BaseAddOn(name)
	if o[name] == nil {
		return other
	}
	return name
}

func (o offered) version(addOn string, v v1alpha1.Version) string {
	switch {
	case v == "":
		return none
	case o[v1alpha1.BaseAddOn(addOn)][v]:
		return string(v)
	default:
		return other
	}
}

// blockers are the values of the label that says what ends a wait.
var blockers = map[pinstate.WaitsFor]string{pinstate.Person: "person", pinstate.Approval: "person", pinstate.Turn: "turn"}

func blockerLabel(waitsFor pinstate.WaitsFor) string { return cmp.Or(blockers[waitsFor], "system") }

// reasonLabel bounds the reasons that an agent could invent.
func reasonLabel(reason v1alpha1.Reason) string {
	if pinstate.Known(reason) {
		return string(reason)
	}
	return other
}
