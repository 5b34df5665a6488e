package rollout

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/instant"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// world plays the API server, the pin controller and the clusters around decide.
type world struct {
	snapshot
	now  time.Time
	wake time.Time
	// refused holds the clusters whose checks fail, and opens when each one's window does.
	refused map[string]bool
	opens   map[string]time.Time
}

func (w *world) verdict(m *member) verdict {
	v := verdict{forecast: []v1alpha1.Forecast{{Cluster: m.name}}}
	if w.refused[m.name] {
		v.refusal = policy.Refuse(v1alpha1.ReasonChecksFailed, "a finding")
	}
	return v
}

func (w *world) opening(m *member, t time.Time) time.Time { return instant.Later(t, w.opens[m.name]) }

// newWorld has clusters c0, c1 and so on, healthy at 1.0.0 for a week, and a rollout of 1.1.0.
func newWorld(clusters int, waves ...v1alpha1.Wave) *world {
	w := &world{now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), refused: map[string]bool{}, opens: map[string]time.Time{}}
	w.outlook = w
	w.rollout = &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: "run", UID: "run"}, Spec: v1alpha1.AddOnRolloutSpec{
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
	i := len(w.clusters)
	pin := &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("c", i), Name: "hello"}, Spec: v1alpha1.AddOnPinSpec{DesiredVersion: "1.0.0"}}
	w.clusters = append(w.clusters, cluster{name: pin.Namespace, labels: map[string]string{"wave": fmt.Sprint(i % 3)}, pins: []claimedPin{{pin: pin}}})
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

func (w *world) pin(i int) *v1alpha1.AddOnPin { return w.clusters[i].pins[0].pin }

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
	if w.clusters[i].silent, pin.Status.LastSeenAt = silent, nil; silent {
		pin.Status.LastSeenAt = new(conditions.Time(w.now))
	}
	conditions.For(&pin.Status.Observed, pin.Status.ObservedGeneration, w.now).Set(v1alpha1.ConditionReachable, conditions.Status(!silent), "Reported", "")
	return w
}

func (w *world) write(e edit) {
	i := slices.IndexFunc(w.clusters, func(c cluster) bool { return c.name == e.after.Namespace })
	e.after.Generation++
	w.clusters[i].pins[0] = claimedPin{pin: e.after, claim: e.after.Claim()}
	w.report(i, v1alpha1.StatePending)
}

// step decides once, and carries the decision out.
// hear renews the Lease of each agent that is not silent.
func (w *world) hear() {
	for i := range w.clusters {
		if !w.clusters[i].silent {
			w.clusters[i].lastHeard = w.now
		}
	}
}

// allAtOnce is a wave of every cluster, without a slow start.
func allAtOnce() v1alpha1.Wave {
	return v1alpha1.Wave{Name: "all", MaxConcurrency: new(intstr.FromString("100%"))}
}

func (w *world) step() *world {
	w.hear()
	p := decide(w.snapshot, w.now)
	w.rollout.Status, w.wake = p.status, p.wake
	for _, e := range p.edits {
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
	status := w.rollout.Status
	text := fmt.Sprint(status.State, " ", status.Reason, " ", status.Outcome, ";")
	for i := range w.clusters {
		if w.pin(i).Spec.DesiredVersion == "1.1.0" {
			text += " " + w.clusters[i].name
		}
	}
	for _, note := range slices.Concat(status.Failed, status.LeftOut) {
		text += fmt.Sprintf("; %s %s", note.Cluster, note.Reason)
	}
	return text
}
