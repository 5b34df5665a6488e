package health

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/internal/klusterlet"
)

// assessment is one round of judging an add-on's objects.
type assessment struct {
	gatherer *gatherer
	goal     Goal

	seen      sets.Set[kubeobj.Ref]
	diagnoses []diagnosis
	unmet     []kubeobj.Ref
	workloads []Workload
	resources customResources
	// untyped are the objects for which client-go has no type.
	untyped []*unstructured.Unstructured
	// loading is true if a feed that the round needs is on its first read.
	loading bool
}

// assess judges every object. The report is incomplete while any is loading.
func assess(ctx context.Context, g *gatherer, objects sets.Set[kubeobj.Ref], goal Goal) (report Report, complete bool) {
	defer g.endRound()
	a := assessment{gatherer: g, goal: goal, seen: sets.New[kubeobj.Ref](), resources: customResources{}}
	for o := range objects {
		a.add(ctx, o, false)
	}
	for o := range g.monitor.relevant(g.monitor.optional, goal) {
		a.add(ctx, o, true)
	}
	// Not while Helm waits: an operator may need what a post-install hook has yet to do.
	if goal == Healthy {
		a.addOwned(ctx)
	}

	report = summarize(a.diagnoses)
	report.Unmet = slices.SortedFunc(slices.Values(a.unmet), compareObjects)
	report.Workloads = slices.SortedFunc(slices.Values(a.workloads), func(x, y Workload) int { return compareObjects(x.Object, y.Object) })
	report.WorkloadCluster = workloadClusterIn(a.untyped)
	return report, !a.loading
}

func compareObjects(a, b kubeobj.Ref) int { return cmp.Compare(a.String(), b.String()) }

// add judges one object. An optional one need not exist.
func (a *assessment) add(ctx context.Context, o kubeobj.Ref, optional bool) {
	if a.seen.Has(o) {
		return
	}
	a.seen.Insert(o)
	switch s, err := a.gatherer.snapshot(ctx, o, a.goal); {
	case errors.Is(err, errLoading):
		a.loading = true
	case optional && (errors.Is(err, errNotServed) || (err == nil && !inService(s))):
	case err != nil:
		a.note(o, unreadable(err))
	default:
		a.note(o, judge(o, s, a.goal))
		if w, ok := workloadOf(o, s); ok {
			a.workloads = append(a.workloads, w)
		}
		if !s.gone && o.IsCustom() {
			a.resources.add(s.object)
			object, _ := s.object.(*unstructured.Unstructured)
			if k := klusterlet.Decode(object); k != nil && a.goal == Healthy {
				a.addKlusterletAgents(ctx, o, k)
			}
		}
		if object, ok := s.object.(*unstructured.Unstructured); ok && !s.gone {
			a.untyped = append(a.untyped, object)
		}
	}
}

func (a *assessment) addOwned(ctx context.Context) {
	owned, err := a.gatherer.owned(ctx, a.resources)
	if errors.Is(err, errLoading) {
		a.loading = true
	} else if err != nil {
		a.diagnoses = append(a.diagnoses, unreadable(err).about("the workloads of its custom resources"))
	}
	for _, o := range owned {
		a.add(ctx, o, true)
	}
}

func (a *assessment) note(o kubeobj.Ref, v diagnosis) {
	a.diagnoses = append(a.diagnoses, v.about(o.String()))
	if v.level != Met {
		a.unmet = append(a.unmet, o)
	}
}

// inService reports whether an optional object is there to be judged. A pod that runs to completion is not: its owner
// reports on it.
func inService(s snapshot) bool {
	if s.gone || s.object.GetDeletionTimestamp() != nil {
		return false
	}
	pod, isPod := s.object.(*corev1.Pod)
	return !isPod || (active(pod) && keepsRunning(pod))
}
