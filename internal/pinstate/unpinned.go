package pinstate

import "github.com/pinion-fleet/pinion/apis/v1alpha1"

// Unpinned is an add-on that Pinion installed on a cluster, and whose pin has been deleted.
type Unpinned struct {
	Cluster string
	v1alpha1.UnpinnedAddOn
}

// UnpinnedAmong returns what the agents' pins list as unpinned, for one add-on or, with "", for all.
// An agent's list lags behind a new pin, so an add-on that has a pin among these is left out.
func UnpinnedAmong(pins []v1alpha1.AddOnPin, addOn string) (found []Unpinned) {
	type key struct{ cluster, addOn string }
	pinned := make(map[key]bool, len(pins))
	for i := range pins {
		pinned[key{pins[i].Namespace, pins[i].Name}] = true
	}
	for i := range pins {
		for _, listed := range pins[i].Status.Unpinned {
			if cluster := pins[i].Namespace; (addOn == "" || listed.AddOn == addOn) && !pinned[key{cluster, listed.AddOn}] {
				found = append(found, Unpinned{cluster, listed})
			}
		}
	}
	return found
}
