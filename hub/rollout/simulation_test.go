package rollout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// The decision has no memory, so every step here is also a restart of the hub.
func TestPromisesHoldWhateverHappens(t *testing.T) {
	outcomes := map[v1alpha1.Outcome]int{}
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { outcomes[simulate(t, rand.New(rand.NewPCG(seed, 0)))]++ })
	}
	if outcomes[v1alpha1.OutcomeFailure] == 0 || outcomes[v1alpha1.OutcomePartial] == 0 {
		t.Errorf("the seeds do not reach both ends: %v", outcomes)
	}
}

func simulate(t *testing.T, random *rand.Rand) v1alpha1.Outcome {
	const size = 300
	var waves []v1alpha1.Wave
	for i := range 3 {
		waves = append(waves, v1alpha1.Wave{
			Name: fmt.Sprint(i), Clusters: &v1alpha1.ClusterSelector{Matchers: []v1alpha1.Matcher{{Key: "wave", Value: fmt.Sprint(i)}}},
			MaxConcurrency: new(intstr.FromInt(3 + random.IntN(20))), MaxFailures: new(intstr.FromInt(random.IntN(12))),
			Soak: &metav1.Duration{Duration: time.Duration(random.IntN(3)) * time.Minute},
		})
	}
	w := newWorld(size, waves...)
	for range 30 {
		w.opens[fmt.Sprint("c", random.IntN(size))] = w.now.Add(time.Duration(random.IntN(48)) * time.Hour)
	}

	// seen is the hub's cache, which lags by any amount but has the controller's own writes.
	seen := make([]cluster, size)
	refresh := func(i int) {
		seen[i] = w.clusters[i]
		seen[i].pins = []claimedPin{{pin: w.pin(i).DeepCopy(), claim: w.clusters[i].pins[0].claim}}
	}
	for i := range size {
		refresh(i)
	}
	count := func(clusters []cluster, wave int, holds func(*v1alpha1.AddOnPin) bool) (n int) {
		for i := wave; i < size; i += 3 {
			if p := clusters[i].pins[0]; p.claim != nil && holds(p.pin) {
				n++
			}
		}
		return n
	}
	// One that has been silent past its timeout has failed, and given up its slot.
	changing := func(p *v1alpha1.AddOnPin) bool { return !p.Status.State.Final() && p.Annotations["timed-out"] == "" }

	for range 5000 {
		// The clock mostly ticks, and sometimes jumps either way.
		w.now = w.now.Add([]time.Duration{time.Minute, time.Minute, time.Minute, -time.Minute, time.Hour}[random.IntN(5)])
		w.hear()
		for i := range size {
			switch state, luck := w.pin(i).Status.State, random.IntN(1000); {
			case w.clusters[i].silent:
				if w.now.Sub(w.pin(i).Status.LastSeenAt.Time) >= v1alpha1.DefaultTimeout && w.clusters[i].pins[0].claim != nil {
					w.pin(i).Annotations["timed-out"] = "true"
				}
				if luck < 200 {
					w.silence(i, false)
					refresh(i)
				}
			case luck < 3:
				w.silence(i, true)
			case state == v1alpha1.StatePending && luck < 500:
				w.report(i, v1alpha1.StateInProgress)
			case state == v1alpha1.StateInProgress && luck < 15:
				w.report(i, v1alpha1.StateFailed)
			case state == v1alpha1.StateInProgress && luck < 500:
				w.report(i, v1alpha1.StateSucceeded)
			}
			if random.IntN(3) == 0 {
				refresh(i)
			}
		}

		s := w.snapshot
		s.clusters = seen
		p := decide(s, w.now)
		if w.rollout.Status = p.status; p.status.State == v1alpha1.RolloutFinished {
			if c := p.status.Clusters; c.Total != size || c.Waiting+c.InProgress+c.Succeeded+c.Failed+c.LeftOut != size {
				t.Errorf("the counts are %+v", c)
			}
			return p.status.Outcome
		}
		// A crash can come between any two writes.
		for _, e := range p.edits[:len(p.edits)-random.IntN(len(p.edits)/4+1)] {
			i := slices.IndexFunc(w.clusters, func(c cluster) bool { return c.name == e.after.Namespace })
			if !equality.Semantic.DeepEqual(w.pin(i).Status, e.before.Status) {
				continue // the optimistic lock
			}
			wave, starts := i%3, e.after.Claim() != nil
			w.write(e)
			refresh(i)
			failures := count(seen, wave, func(p *v1alpha1.AddOnPin) bool { return p.Status.State == v1alpha1.StateFailed })
			switch {
			case !starts:
			case count(w.clusters, wave, changing) > waves[wave].MaxConcurrency.IntValue():
				t.Fatalf("wave %d has %d in flight", wave, count(w.clusters, wave, changing))
			case failures > waves[wave].MaxFailures.IntValue():
				t.Fatalf("wave %d starts %s after %d failures", wave, e.after.Namespace, failures)
			case w.now.Before(w.opens[e.after.Namespace]):
				t.Fatalf("%s starts outside its window", e.after.Namespace)
			case wave > 0 && (count(w.clusters, wave-1, changing) > 0 || count(w.clusters, wave-1, func(*v1alpha1.AddOnPin) bool { return true }) < size/3):
				t.Fatalf("wave %d starts before the one ahead has ended", wave)
			}
		}
	}
	t.Fatalf("it does not end: %s", w.rollout.Status.Message)
	return ""
}
