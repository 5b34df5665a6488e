package view

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// maxBarVersions bounds the versions in an add-on's bar. The rest make one part.
const maxBarVersions = 5

// Overview is the fleet page.
type Overview struct {
	Clusters int `json:"clusters"`
	Pins     int `json:"pins"`
	// States counts the pins in each state that has any.
	States    []StateCount    `json:"states"`
	Attention Sample[Problem] `json:"attention"`
	// Rollouts are those that have not finished.
	Rollouts Sample[RolloutSummary] `json:"rollouts"`
	AddOns   []AddOnSummary         `json:"addOns"`
	Matrix   Matrix                 `json:"matrix"`
}

// StateCount is the number of pins in a state.
type StateCount struct {
	State pinstate.State `json:"state"`
	Pins  int            `json:"pins"`
}

// VersionCount is the number of clusters that run a version.
type VersionCount struct {
	Version  v1alpha1.Version `json:"version"`
	Clusters int              `json:"clusters"`
}

// AddOnSummary is how an add-on's clusters are spread over versions and states.
type AddOnSummary struct {
	Name          string           `json:"name"`
	Clusters      int              `json:"clusters"`
	LatestVersion v1alpha1.Version `json:"latestVersion,omitempty"`
	// Versions are the most widely run, highest first.
	Versions []VersionCount `json:"versions"`
	// Others counts the clusters that run another version, or none yet.
	Others int          `json:"others"`
	States []StateCount `json:"states"`
}

// tally counts one add-on's pins.
type tally struct {
	clusters int
	versions map[v1alpha1.Version]int
	states   map[pinstate.State]int
}

func newTally() *tally {
	return &tally{versions: map[v1alpha1.Version]int{}, states: map[pinstate.State]int{}}
}

func (t *tally) add(pin *v1alpha1.AddOnPin, state pinstate.State) {
	t.clusters++
	t.states[state]++
	if v := pin.Status.CurrentVersion; v != "" {
		t.versions[v]++
	}
}

func (t *tally) summary(set policy.ReleaseSet) AddOnSummary {
	s := AddOnSummary{
		Name: set.AddOn, Clusters: t.clusters, Others: t.clusters, LatestVersion: set.Latest(),
		Versions: []VersionCount{}, States: stateCounts(t.states),
	}
	for v, n := range t.versions {
		s.Versions = append(s.Versions, VersionCount{v, n})
	}
	slices.SortFunc(s.Versions, func(a, b VersionCount) int {
		return cmp.Or(cmp.Compare(b.Clusters, a.Clusters), version.Compare(b.Version, a.Version))
	})
	s.Versions = s.Versions[:min(len(s.Versions), maxBarVersions)]
	slices.SortFunc(s.Versions, func(a, b VersionCount) int { return version.Compare(b.Version, a.Version) })
	for _, v := range s.Versions {
		s.Others -= v.Clusters
	}
	return s
}

func stateCounts(states map[pinstate.State]int) []StateCount {
	counts := []StateCount{}
	for _, state := range pinstate.States {
		if states[state] > 0 {
			counts = append(counts, StateCount{state, states[state]})
		}
	}
	return counts
}

// Overview returns the fleet page. The query narrows the matrix alone, so that no filter hides trouble.
func (f *Fleet) Overview(q Query, now time.Time) Overview {
	tallies, all, found := map[string]*tally{}, map[pinstate.State]int{}, problems{}
	for addOn := range f.addOnsWithReleases() {
		tallies[addOn] = newTally()
	}
	for i := range f.Clusters {
		for _, pin := range f.Clusters[i].Pins {
			t, state := tallies[pin.Name], pinstate.Of(pin).State
			if t == nil {
				t = newTally()
				tallies[pin.Name] = t
			}
			t.add(pin, state)
			if state.NeedsAttention() {
				found.add(pin, state)
			}
		}
	}
	o := Overview{Clusters: len(f.Clusters), AddOns: []AddOnSummary{}, Attention: found.worst(f, now)}
	var pinned []string
	for _, addOn := range slices.Sorted(maps.Keys(tallies)) {
		t := tallies[addOn]
		o.AddOns = append(o.AddOns, t.summary(f.releasesOf(addOn)))
		for state, n := range t.states {
			all[state] += n
		}
		o.Pins += t.clusters
		if t.clusters > 0 {
			pinned = append(pinned, addOn)
		}
	}
	for _, r := range f.newestRollouts() {
		if !describe.Finished(r) && !r.Spec.DryRun {
			o.Rollouts.add(summaryOf(r), maxProblems)
		}
	}
	o.States, o.Matrix = stateCounts(all), f.matrix(q, pinned, now)
	return o
}
