package metrics

import (
	"time"

	"github.com/pinion-fleet/pinion/internal/pinstate"
)

// addOnTally sums up the pins of one add-on.
type addOnTally struct {
	clusters                  map[string]map[pinstate.State]int64 // by version
	waits                     map[wait]waitTally
	unhealthy, recoveryFailed int64
}

type wait struct {
	reason, until string
}

type waitTally struct {
	pins   int64
	oldest time.Time
}

func (t *addOnTally) add(pin *timedPin, version string, standing pinstate.Standing) {
	if t.clusters[version] == nil {
		t.clusters[version] = map[pinstate.State]int64{}
	}
	t.clusters[version][standing.Counted]++
	if standing.Unhealthy {
		t.unhealthy++
	}
	if standing.RecoveryFailed {
		t.recoveryFailed++
	}
	if pin.blocker != "" {
		key := wait{reason: reasonLabel(pin.Status.Reason), until: pin.blocker}
		w := t.waits[key]
		w.pins++
		if w.pins == 1 || pin.since.Before(w.oldest) {
			w.oldest = pin.since
		}
		t.waits[key] = w
	}
}

func (s *samples) addPins(pins []*timedPin, known offered) {
	var (
		tallies = map[string]*addOnTally{}
		running []*timedPin
		agents  = map[string]struct{}{}
		silent  = map[string]struct{}{}
	)
	for _, pin := range pins {
		addOn, standing := known.addOn(pin.Name), pinstate.Of(pin.AddOnPin)
		if tallies[addOn] == nil {
			tallies[addOn] = &addOnTally{clusters: map[string]map[pinstate.State]int64{}, waits: map[wait]waitTally{}}
		}
		tallies[addOn].add(pin, known.version(pin.Name, pin.Status.CurrentVersion), standing)
		agents[pin.Namespace] = struct{}{}
		if standing.State == pinstate.Unreachable {
			silent[pin.Namespace] = struct{}{}
		}
		if pin.running {
			running = append(running, pin)
		}
	}

	s.add(agentsGauge, int64(len(agents)))
	s.add(silentGauge, int64(len(silent)))
	s.addSteps(running, known)
	for addOn, t := range tallies {
		s.add(unhealthyGauge, t.unhealthy, addOn)
		s.add(recoveryFailedGauge, t.recoveryFailed, addOn)
		for version, counts := range t.clusters {
			for _, state := range pinstate.CountedStates {
				s.add(clustersGauge, counts[state], addOn, version, string(state))
			}
		}
		for key, w := range t.waits {
			s.add(waitingGauge, w.pins, addOn, key.reason, key.until)
			s.add(waitingSinceGauge, w.oldest.Unix(), addOn, key.reason, key.until)
		}
	}
}

func (s *samples) addSteps(running []*timedPin, known offered) {
	// A cluster's node-by-node upgrades take turns, so none is late while one moves.
	walks := map[string]int64{}
	for _, pin := range running {
		if pin.byNode {
			walks[pin.Namespace] = max(walks[pin.Namespace], pin.deadline().Unix())
		}
	}
	type step struct{ cluster, addOn string }
	steps := map[step]int64{} // a cluster's unknown add-ons share a series
	for _, pin := range running {
		key, deadline := step{pin.Namespace, known.addOn(pin.Name)}, pin.deadline().Unix()
		if pin.byNode {
			deadline = walks[pin.Namespace]
		}
		steps[key] = max(steps[key], deadline)
	}
	for key, deadline := range steps {
		s.add(stepGauge, deadline, key.cluster, key.addOn)
	}
}
