package contents

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
)

// Match is an add-on on a cluster that is, or may be, what a filter looks for.
type Match struct {
	Cluster    string           `json:"cluster"`
	AddOn      string           `json:"addOn"`
	Version    v1alpha1.Version `json:"version,omitempty"`
	AppVersion string           `json:"appVersion,omitempty"`
	Images     []string         `json:"images,omitempty"`
	Finding
}

// Counts counts clusters by the worst verdict on any of their add-ons.
type Counts struct {
	Affected   int `json:"affected"`
	Unknown    int `json:"unknown"`
	Unaffected int `json:"unaffected"`
}

// String says all three, even those that are zero.
func (c Counts) String() string {
	return fmt.Sprintf("%s affected, %d not affected, and %d could not be judged.", message.Count(c.Affected, "cluster"), c.Unaffected, c.Unknown)
}

// Result is what a filter finds in a fleet.
type Result struct {
	Clusters Counts `json:"clusters"`
	// Matches has the affected first, each in order of cluster and add-on.
	Matches []Match `json:"matches"`
}

// Search judges one add-on or, with "", all, whether pinned or not. pins must include the agents', which list the unpinned ones.
func (f Filter) Search(index Index, pins []*v1alpha1.AddOnPin, addOn string) Result {
	result, worst := Result{Matches: []Match{}}, map[string]Finding{}
	judge := func(in Installation) {
		found := f.Judge(in)
		worst[in.Cluster] = worst[in.Cluster].Or(found)
		if found.Verdict != Unaffected {
			result.Matches = append(result.Matches, Match{in.Cluster, in.AddOn, in.Version, in.AppVersion, in.Images, found})
		}
	}
	pinned := map[[2]string]bool{}
	for _, pin := range pins {
		if addOn == "" || pin.Name == addOn {
			in := index.Pinned(pin)
			// A new pin that has yet to reach the agent knows less than the agent's list does.
			pinned[[2]string{pin.Namespace, pin.Name}] = len(in.candidates) > 0 || in.doubt != ""
			judge(in)
		}
	}
	for _, pin := range pins {
		for _, u := range pin.Status.Unpinned {
			if (addOn == "" || u.AddOn == addOn) && !pinned[[2]string{pin.Namespace, u.AddOn}] {
				judge(index.Unpinned(pinstate.Unpinned{Cluster: pin.Namespace, UnpinnedAddOn: u}))
			}
		}
	}
	for _, found := range worst {
		switch found.Verdict {
		case Affected:
			result.Clusters.Affected++
		case Unknown:
			result.Clusters.Unknown++
		case Unaffected:
			result.Clusters.Unaffected++
		}
	}
	slices.SortFunc(result.Matches, func(a, b Match) int {
		return cmp.Or(cmp.Compare(a.Verdict, b.Verdict), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.AddOn, b.AddOn))
	})
	return result
}
