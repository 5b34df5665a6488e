package waves

import (
	"math"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/metric"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/test/pintest"
)

// gatedWorld has a canary c0 that soaks for ten minutes behind a gate, and then two more clusters.
func gatedWorld(onFailure v1alpha1.WaveFailurePolicy) *world {
	canary := singly(named("canary", "c0"), 10*time.Minute)
	canary.OnFailure, canary.Gates = onFailure, v1alpha1.Metrics{{Name: "errors", Query: `errors{cluster="${{ cluster.name }}"}`, Max: new(0.01)}}
	w := newWorld(3, canary, named("rest"))
	for i := range w.Clusters {
		w.Clusters[i].Object = &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: w.Clusters[i].Name}}
	}
	return w
}

// read lets some time pass, and has every probe that is wanted read a value.
func (w *world) read(later time.Duration, value float64) *world {
	w.now = w.now.Add(later)
	w.hear()
	tracks := map[metric.ProbeKey]metric.Track{}
	for _, probe := range w.decide().Probes {
		tracks[probe.Key()] = w.Tracks[probe.Key()].With(probe.Metric, []metric.Reading{{At: w.now, Value: value}})
	}
	w.Tracks = tracks
	return w.step()
}

func forgetReadings(w *world) { w.Tracks = nil }

func TestGates(t *testing.T) {
	soaking := func() *world { return gatedWorld("").step().succeed(0) }
	alreadyThere := func() *world {
		w := gatedWorld("")
		w.pin(0).Spec.DesiredVersion = "1.1.0"
		return w.report(0, v1alpha1.StateSucceeded).after(time.Hour).step()
	}
	for name, c := range map[string]struct {
		got  *world
		want string
	}{
		"a soak does not end without a reading":      {soaking().after(time.Hour), "Running RollingOut ; c0"},
		"nor on one from before its end":             {soaking().read(9*time.Minute, 0).after(time.Hour), "Running RollingOut ; c0"},
		"but on a good one from after it":            {soaking().read(10*time.Minute, 0.01), "Running RollingOut ; c0 c1 c2"},
		"which a restarted hub does not ask again":   {soaking().read(10*time.Minute, 0).with(forgetReadings).read(0, 1).succeed(1, 2), "Finished Completed Success; c0 c1 c2"},
		"a bad reading fails the cluster at once":    {soaking().read(time.Second, 0.02), "Finished TooManyFailures Failure; c0; c0 MetricFailed"},
		"no value holds it, and says so":             {soaking().read(5*time.Minute, math.NaN()).read(9*time.Minute, math.NaN()), "Running WaitingForMetric ; c0"},
		"until a value comes":                        {soaking().read(5*time.Minute, math.NaN()).read(9*time.Minute, 0), "Running RollingOut ; c0 c1 c2"},
		"or until the pin's timeout":                 {soaking().read(0, math.NaN()).read(10*time.Minute, math.NaN()), "Finished TooManyFailures Failure; c0; c0 MetricUnknown"},
		"a canary that had the version waits for it": {alreadyThere(), "Running RollingOut ; c0"},
		"and can fail it":                            {alreadyThere().read(0, 1), "Finished TooManyFailures Failure; c0; c0 MetricFailed"},
		"or pass with no new soak":                   {alreadyThere().read(0, 0), "Running RollingOut ; c0 c1"},
		"a query that a cluster cannot fill stops the rollout before it begins": {
			gatedWorld("").with(func(w *world) { w.Rollout.Spec.Waves[0].Gates[0].Query = `up{r="${{ cluster.labels.region }}"}` }), "Finished ChecksFailed Failure;; c0 ExpressionFailed",
		},
	} {
		if got := c.got.summary(); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestNewValuesWriteNothingWhileTheVerdictHolds(t *testing.T) {
	w := gatedWorld("").step().succeed(0).read(time.Second, 0.001)
	before := w.Rollout.Status.DeepCopy()
	if !equality.Semantic.DeepEqual(&w.read(time.Minute, 0.002).with(forgetReadings).read(time.Minute, 0.003).Rollout.Status, before) {
		t.Errorf("the status has changed to %+v", w.Rollout.Status)
	}
	if gate := w.read(time.Minute, 0.5).Rollout.Status.Gates[0]; gate.Limit != "at most 0.01" || gate.Readings[0].Result != "0.5" {
		t.Errorf("after a breach, the gate is %+v", gate)
	}
}

func TestAFailureIsStoredBeforeItsUndoStartsAndThatPassesWindows(t *testing.T) {
	w := gatedWorld(v1alpha1.WaveFailureUndo).step().succeed(0).read(time.Second, 1)
	if got := w.summary(); got != "Running TooManyFailures Failure; c0; c0 MetricFailed" {
		t.Fatal(got)
	}
	w.Tracks = nil
	ending := w.decide()
	if ending.Undo == nil || ending.Undo.Name != ending.Status.UndoneBy || ending.Status.Failed[0].Reason != v1alpha1.ReasonMetricFailed {
		t.Fatalf("it ends as %+v, with the undo %+v", ending.Status, ending.Undo)
	}
	if errs := policy.CheckRollout(&ending.Undo.Spec); len(errs) > 0 {
		t.Fatal(errs)
	}
	w.freeze().finish()
	w.Rollout = ending.Undo
	w.Rollout.UID, w.Rollout.CreationTimestamp = "undo", *w.in(0)
	if got := w.step().succeed(0).summary(); got != "Finished Completed Success;" {
		t.Error(got)
	}
}

func (w *world) freeze() *world {
	frozen := &v1alpha1.MaintenanceSchedule{Spec: v1alpha1.MaintenanceScheduleSpec{MaintenanceExclusions: []v1alpha1.Period{{Name: "freeze", StartTime: *w.in(-time.Hour)}}}}
	w.Schedules = []*calendar.Schedule{calendar.Compile(frozen, w.now)}
	return w
}

// emergency leaves the rollout running, and goes on with a later one of 1.0.1 that has an override for an hour.
func (w *world) emergency() *world {
	w.rival(0)
	w.Rollout.Name, w.Rollout.CreationTimestamp, w.Rollout.Spec.Waves = "fix", *w.in(0), []v1alpha1.Wave{allAtOnce()}
	w.Rollout.Spec.Targets, w.Rollout.Spec.AllowRollback = []v1alpha1.RolloutTarget{{AddOn: "hello", Version: "1.0.1"}}, true
	w.Rollout.Spec.Override = &v1alpha1.RolloutOverride{Reason: "CVE", Until: *w.in(time.Hour)}
	return w
}

// resume goes on with the rollout that was left running.
func (w *world) resume() *world {
	*w.Rollout, w.Rollouts[0] = w.Rollouts[0], *w.Rollout
	return w
}

func (w *world) pinned() (versions string) {
	for i := range w.Clusters {
		versions += string(w.pin(i).Spec.DesiredVersion) + " "
	}
	return versions
}

func TestTheEmergencyLane(t *testing.T) {
	waiting := func() *world {
		return newWorld(3, named("dev", "c0"), named("staging", "c1"), named("prod", "c2")).step().freeze().succeed(0)
	}
	expect := func(what, got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", what, got, want)
		}
	}

	w := waiting().emergency()
	w.Rollout.Spec.Override, w.Schedules = nil, nil
	w.AddOns = map[string]AddOn{"hello": {Releases: policy.NewReleaseSet("hello", []v1alpha1.AddOnRelease{pintest.Release("1.0.1")})}}
	expect("the forecast without an override", Forecast(w.Snapshot, w.now)[2].AfterRollout, "run")
	expect("its wait", w.step().succeed(1, 2).Rollout.Status.Message, "wave all waits for c0 (until AddOnRollout run is done with it)")

	w = waiting().emergency().step().succeed(0, 1, 2)
	expect("with one", w.pinned()+string(w.Rollout.Status.Outcome), "1.0.1 1.0.1 1.0.1 Success")
	w.Schedules = nil
	expect("the earlier rollout afterwards", w.resume().step().summary(), "Finished Completed Partial;; c0 TakenOver; c1 TakenOver; c2 TakenOver")

	w = waiting().emergency()
	w.Schedules = nil
	expect("the earlier one meanwhile", w.resume().step().Rollout.Status.Message, "wave staging waits for c1 (until AddOnRollout fix is done with it)")

	expect("once it has lapsed", waiting().emergency().after(time.Hour).pinned(), "1.1.0 1.0.0 1.0.0 ")

	w = newWorld(2, singly(named("dev", "c0"), time.Hour), named("prod")).step().succeed(0).emergency()
	w.Rollout.Spec.Clusters = *named("", "c0").Clusters
	expect("if it takes only the canary", w.step().succeed(0).resume().after(2*time.Hour).summary(), "Running EmptyWave ;; c0 TakenOver")

	w = waiting().emergency()
	w.pin(2).Status.LastGoodTarget = &v1alpha1.PinTarget{Version: "1.0.0"}
	w.pin(2).Spec.Values = &runtime.RawExtension{Raw: []byte(`{"replicas":9}`)}
	expect("with values that wait behind the freeze", w.report(2, v1alpha1.StatePending).step().succeed(0, 1).summary(), "Finished Completed Partial;; c2 UnrelatedChange")

	onlyValues := func(w *world) *world {
		w.Rollout.Spec.Targets = []v1alpha1.RolloutTarget{{AddOn: "hello", Values: &runtime.RawExtension{Raw: []byte(`{"replicas":9}`)}}}
		return w
	}
	w = onlyValues(waiting().emergency())
	w.pin(2).Status.LastGoodTarget, w.pin(2).Spec.DesiredVersion = &v1alpha1.PinTarget{Version: "1.0.0"}, "2.0.0"
	expect("with a version that waits there", w.report(2, v1alpha1.StatePending).step().succeed(0, 1).summary(), "Finished Completed Partial; c0; c2 UnrelatedChange")

	w = onlyValues(waiting().emergency()).step().succeed(0, 1, 2)
	w.Schedules = nil
	expect("values take no upgrade over", w.resume().step().succeed(1).succeed(2).summary(), "Finished Completed Success; c0 c1 c2")

	w = newWorld(2).emergency()
	w.Rollouts[0].CreationTimestamp = *w.in(time.Second)
	expect("a later rollout waits too", w.resume().step().Rollout.Status.Message, "wave all waits for c0 (until AddOnRollout fix is done with it), c1 (until AddOnRollout fix is done with it)")
}
