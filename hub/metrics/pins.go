package metrics

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// unreachable takes the place of the state on a silent cluster.
const unreachable v1alpha1.State = "Unreachable"

var states = []v1alpha1.State{v1alpha1.StateSucceeded, v1alpha1.StateInProgress, v1alpha1.StatePending, v1alpha1.StateFailed, unreachable}

// stateOf returns the part of a catalog's counts to which a pin belongs.
func stateOf(pin *v1alpha1.AddOnPin) v1alpha1.State {
	switch state := pin.Status.State; {
	case pin.Unreachable():
		return unreachable
	case pin.Current() && (state == v1alpha1.StateSucceeded || state == v1alpha1.StateInProgress || state == v1alpha1.StateFailed):
		return state
	default:
		return v1alpha1.StatePending
	}
}

// addOnTally sums up the pins of one add-on.
type addOnTally struct {
	clusters                  map[string]map[v1alpha1.State]int64 // by version
	waits                     map[wait]waitTally
	unhealthy, recoveryFailed int64
}

type wait struct {
	reason string
	until  blocker
}

type waitTally struct {
	pins   int64
	oldest time.Time
}

func (t *addOnTally) add(pin *timedPin, version string, state v1alpha1.State) {
	if t.clusters[version] == nil {
		t.clusters[version] = map[v1alpha1.State]int64{}
	}
	t.clusters[version][state]++
	if state == v1alpha1.StateSucceeded && meta.IsStatusConditionFalse(pin.Status.Conditions, v1alpha1.ConditionAvailable) {
		t.unhealthy++
	}
	if r := pin.Status.Recovery; r != nil && r.State == v1alpha1.StateFailed {
		t.recoveryFailed++
	}
	if pin.waitsFor != "" {
		var key wait
		key.reason, key.until = classify(pin.Status.Reason)
		w := t.waits[key]
		if w.pins++; w.pins == 1 || pin.since.Before(w.oldest) {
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
		addOn, state := known.addOn(pin.Name), stateOf(pin.AddOnPin)
		if tallies[addOn] == nil {
			tallies[addOn] = &addOnTally{clusters: map[string]map[v1alpha1.State]int64{}, waits: map[wait]waitTally{}}
		}
		tallies[addOn].add(pin, known.version(pin.Name, pin.Status.CurrentVersion), state)
		agents[pin.Namespace] = struct{}{}
		if state == unreachable {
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
			for _, state := range states {
				s.add(clustersGauge, counts[state], addOn, version, string(state))
			}
		}
		for key, w := range t.waits {
			s.add(waitingGauge, w.pins, addOn, key.reason, string(key.until))
			s.add(waitingSinceGauge, w.oldest.Unix(), addOn, key.reason, string(key.until))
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
