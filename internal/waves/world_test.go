package waves

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// world plays the API server, the pin controller and the clusters around a decision.
type world struct {
	Snapshot
	now  time.Time
	wake time.Time
	// refused holds the clusters whose checks fail, and unchecked those whose results the hub lacks.
	refused, unchecked map[string]bool
}

func (w *world) decide() Decision { return w.decideOn(w.Snapshot) }

func (w *world) decideOn(s Snapshot) Decision {
	selection, checks := Select(s, w.now), map[string]CheckResult{}
	for _, c := range selection.Candidates() {
		result := CheckResult{Forecast: []v1alpha1.Forecast{{Cluster: c.Cluster}}}
		if w.refused[c.Cluster] {
			result.Refusal = policy.Refuse(v1alpha1.ReasonChecksFailed, "a finding")
		}
		if !w.unchecked[c.Cluster] {
			checks[c.Cluster] = result
		}
	}
	decision, err := Decide(selection, checks)
	if err != nil {
		panic(err)
	}
	return decision
}

// setPin replaces one of a cluster's pins, and keeps those of other add-ons.
func (w *world) setPin(i int, pin *v1alpha1.AddOnPin) {
	pins := []*v1alpha1.AddOnPin{pin}
	for _, p := range w.Clusters[i].pins {
		if p.pin != nil && p.pin.Name != pin.Name {
			pins = append(pins, p.pin)
		}
	}
	w.Clusters[i].SetPins(w.Rollout.Spec.Targets, pins)
}

func (w *world) claim(i int) *v1alpha1.Claim { return w.Clusters[i].pins[0].claim }

// in returns a time from now.
func (w *world) in(d time.Duration) *metav1.Time { return new(metav1.NewTime(w.now.Add(d))) }

// finish puts the rollout among the hub's others, as one that has ended.
func (w *world) finish() {
	ended := w.Rollout.DeepCopy()
	ended.Status.State = v1alpha1.RolloutFinished
	w.Rollouts = append(w.Rollouts, *ended)
}

// rival leaves the rollout running, and goes on with another that was created so much later.
func (w *world) rival(later time.Duration) {
	w.Rollouts = append(w.Rollouts, *w.Rollout.DeepCopy())
	w.Rollout.UID, w.Rollout.Status = "rival", v1alpha1.AddOnRolloutStatus{}
	w.Rollout.CreationTimestamp.Time = w.Rollout.CreationTimestamp.Add(later)
}

// newWorld has clusters c0, c1 and so on, healthy at 1.0.0 for a week, and a rollout of 1.1.0.
func newWorld(clusters int, waves ...v1alpha1.Wave) *world {
	w := &world{now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), refused: map[string]bool{}, unchecked: map[string]bool{}}
	w.Rollout = &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: "run", UID: "run", CreationTimestamp: *w.in(0)}, Spec: v1alpha1.AddOnRolloutSpec{
		Targets:         []v1alpha1.RolloutTarget{{AddOn: "hello", Version: "1.1.0"}},
		RolloutTemplate: v1alpha1.RolloutTemplate{Clusters: v1alpha1.ClusterSelector{All: true}, Waves: waves},
	}}
	for range clusters {
		w.join()
	}
	w.now = w.now.Add(7 * 24 * time.Hour)
	return w
}

func (w *world) join() {
	i := len(w.Clusters)
	pin := &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("c", i), Name: "hello", CreationTimestamp: *w.in(0)}, Spec: v1alpha1.AddOnPinSpec{DesiredVersion: "1.0.0"}}
	w.Clusters = append(w.Clusters, Cluster{Name: pin.Namespace, JoinedAt: w.now, Labels: map[string]string{"wave": fmt.Sprint(i % 3)}, pins: []claimedPin{{pin: pin}}})
	w.report(i, v1alpha1.StateSucceeded)
}

// replacePin deletes a cluster's pin, and creates it again at 1.0.0.
func (w *world) replacePin(i int) {
	w.setPin(i, &v1alpha1.AddOnPin{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Clusters[i].Name, Name: "hello", CreationTimestamp: *w.in(0)}, Spec: v1alpha1.AddOnPinSpec{DesiredVersion: "1.0.0"},
	})
	w.report(i, v1alpha1.StateSucceeded)
}

func named(name string, clusters ...string) v1alpha1.Wave {
	wave := v1alpha1.Wave{Name: name}
	if len(clusters) > 0 {
		wave.Clusters = &v1alpha1.ClusterSelector{}
	}
	for _, c := range clusters {
		wave.Clusters.Matchers = append(wave.Clusters.Matchers, v1alpha1.Matcher{Value: c})
	}
	return wave
}

func singly(wave v1alpha1.Wave, soak time.Duration) v1alpha1.Wave {
	wave.MaxConcurrency, wave.Soak = new(intstr.FromInt(1)), &metav1.Duration{Duration: soak}
	return wave
}

func (w *world) pin(i int) *v1alpha1.AddOnPin { return w.Clusters[i].pins[0].pin }

func (w *world) report(i int, state v1alpha1.State) *world {
	pin := w.pin(i)
	if pin.Status.State, pin.Status.Reason = state, "Reported"; state == v1alpha1.StateSucceeded {
		pin.Status.CurrentVersion, pin.Status.CompletedAt = pin.Spec.DesiredVersion, new(conditions.Time(w.now))
	}
	return w.show(i, conditions.Of(state, pin.Status.Reason, nil))
}

func (w *world) show(i int, phase conditions.Phase) *world {
	pin := w.pin(i)
	conditions.For(&pin.Status.Observed, pin.Generation, w.now).Summarize(phase, "Reported", "")
	return w
}

func (w *world) silence(i int, silent bool) *world {
	pin := w.pin(i)
	if w.Clusters[i].Silent, pin.Status.LastSeenAt = silent, nil; silent {
		pin.Status.LastSeenAt = new(conditions.Time(w.now))
	}
	conditions.For(&pin.Status.Observed, pin.Status.ObservedGeneration, w.now).Set(v1alpha1.ConditionReachable, conditions.Status(!silent), "Reported", "")
	return w
}

func (w *world) write(e Edit) {
	i := slices.IndexFunc(w.Clusters, func(c Cluster) bool { return c.Name == e.After.Namespace })
	e.After.Generation++
	w.setPin(i, e.After)
	w.report(i, v1alpha1.StatePending)
}

// hear renews the Lease of each agent that is not silent.
func (w *world) hear() {
	for i := range w.Clusters {
		if !w.Clusters[i].Silent {
			w.Clusters[i].LastHeard = w.now
		}
	}
}

// allAtOnce is a wave of every cluster, without a slow start.
func allAtOnce() v1alpha1.Wave {
	return v1alpha1.Wave{Name: "all", MaxConcurrency: new(intstr.FromString("100%"))}
}

// step decides once, and carries the decision out.
func (w *world) step() *world {
	w.hear()
	p := w.decide()
	w.Rollout.Status, w.wake = p.Status, p.Wake
	for _, e := range p.Edits {
		w.write(e)
	}
	return w
}

func (w *world) after(d time.Duration) *world {
	w.now = w.now.Add(d)
	return w.step()
}

func (w *world) succeed(clusters ...int) *world {
	for _, i := range clusters {
		w.report(i, v1alpha1.StateSucceeded)
	}
	return w.step()
}

func (w *world) with(change func(*world)) *world {
	change(w)
	return w.step()
}

// summary gives the rollout's state, the clusters pinned to 1.1.0, and those it has noted.
func (w *world) summary() string {
	status := w.Rollout.Status
	text := fmt.Sprint(status.State, " ", status.Reason, " ", status.Outcome, ";")
	for i := range w.Clusters {
		if pin := w.pin(i); pin != nil && pin.Spec.DesiredVersion == "1.1.0" {
			text += " " + w.Clusters[i].Name
		}
	}
	for _, note := range slices.Concat(status.Failed, status.LeftOut) {
		text += fmt.Sprintf("; %s %s", note.Cluster, note.Reason)
	}
	return text
}
