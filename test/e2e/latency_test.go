package e2e

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// BenchmarkVersionChange moves one cluster between two cached charts, and reports
// two medians, each timed by watches. The goals are 500 ms from a pin's edit to
// the new Deployment spec, and 200 ms from ready pods to Succeeded on the hub.
// The second is the time that a report takes, and should not grow with the fleet.
func BenchmarkVersionChange(b *testing.B) {
	for _, size := range []int32{1, 1000} {
		b.Run(fmt.Sprint("clusters=", size), func(b *testing.B) { versionChange(b, size) })
	}
}

// crowd pins the add-on on more clusters, which have no agents, and waits until the hub has seen to them.
func (a *addOn) crowd(clusters int32) {
	for i := range clusters {
		p := a.on(fmt.Sprint(a.name, "-", i))
		must(a.t, hub().Create(a.t.Context(), &corev1.Namespace{ObjectMeta: named("", p.cluster)}))
		must(a.t, hub().Create(a.t.Context(), &clusterv1.ManagedCluster{ObjectMeta: named("", p.cluster)}))
		p.create("1.0.0").waits(v1alpha1.ReasonWaitingForAgent)
	}
}

func versionChange(b *testing.B, fleetSize int32) {
	p := newAddOn(b).installed(steady)
	p.crowd(fleetSize - 1)
	p.publish("1.1.0")
	p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationUpgrade)

	// firsts holds when each thing was first seen since the latest edit.
	var firsts sync.Map
	observe(b, spoke(steady), &appsv1.DeploymentList{}, func(d *appsv1.Deployment) {
		firsts.LoadOrStore("spec "+tagOf(d.Spec.Template.Spec), time.Now())
	}, client.InNamespace(p.name))
	observe(b, spoke(steady), &corev1.PodList{}, func(pod *corev1.Pod) {
		if ready(*pod) && pod.DeletionTimestamp == nil {
			firsts.LoadOrStore("ready "+tagOf(pod.Spec), time.Now())
		}
	}, client.InNamespace(p.name))
	first := func(what string) time.Time {
		at, seen := firsts.Load(what)
		if !seen {
			b.Fatalf("the watch did not show %s", what)
		}
		return at.(time.Time)
	}

	steps := []struct {
		version   string
		operation v1alpha1.Operation
	}{{"1.0.0", v1alpha1.OperationRollback}, {"1.1.0", v1alpha1.OperationUpgrade}}
	var toSpec, toSuccess []time.Duration
	for i := 0; b.Loop(); i++ {
		step := steps[i%len(steps)]
		firsts.Clear()
		edited := time.Now()
		generation := p.edit(desired(step.version)).succeeds(step.operation).ObservedGeneration
		past := p.past()
		success := past[slices.IndexFunc(past, func(s sighting) bool { return s.Status.ObservedGeneration == generation && ended(s.Status) })]
		toSpec = append(toSpec, first("spec "+step.version).Sub(edited))
		toSuccess = append(toSuccess, success.at.Sub(first("ready "+step.version)))
	}
	b.ReportMetric(medianMillis(toSpec), "edit-to-spec-ms")
	b.ReportMetric(medianMillis(toSuccess), "ready-to-succeeded-ms")
}

func medianMillis(samples []time.Duration) float64 {
	slices.Sort(samples)
	return float64(samples[len(samples)/2]) / float64(time.Millisecond)
}
