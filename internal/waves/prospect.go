package waves

import (
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// Prospect is what a rollout that is yet to be created would set out to do on one cluster, before any check.
type Prospect struct {
	Cluster *Cluster
	// Wave is the name of its wave, or empty if none selects it.
	Wave string
	// Moves is empty if the cluster needs nothing.
	Moves []ProspectiveMove
	// Held says which hold would keep the moves from starting, if one does.
	Held *policy.Refusal
	// Barred says why they could not start, whatever their checks found. That includes a hold.
	Barred *policy.Refusal
}

// ProspectiveMove is a pin that a rollout would edit, retry or wait for.
type ProspectiveMove struct {
	// Before is nil if the rollout would create the pin. After is marked as deleted if it would uninstall it.
	Before, After *v1alpha1.AddOnPin
}

// Prospects returns one for each cluster that a rollout would be about. With a profile, those are all that it selects.
func Prospects(s Snapshot, now time.Time) (prospects []Prospect) {
	selection := Select(s, now)
	for i := range selection.members {
		m := &selection.members[i]
		p := Prospect{Cluster: m.Cluster, Barred: m.barred}
		if m.wave != noWave {
			p.Wave = selection.facts.waves[m.wave].Name
			for _, one := range m.moves {
				p.Moves = append(p.Moves, ProspectiveMove{Before: one.pin, After: one.asked(m.Name, s.Rollout)})
			}
		}
		if m.barred != nil && m.barred.Reason == v1alpha1.ReasonHeld {
			p.Held = m.barred
		}
		prospects = append(prospects, p)
	}
	return prospects
}
