package drift

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/internal/message"
)

const (
	// debounce lets the parts of one change, such as a delete and a create,
	// arrive before it is reported. It also bounds the rate of reports.
	debounce = 500 * time.Millisecond

	// A message names this many objects, and this many fields of each.
	namedObjects, namedFields = 5, 3

	replicasPath = "spec.replicas"
)

// liveState is all that is kept of a live object.
type liveState struct {
	terminating bool
	changed     []string
}

// watcher is the state of one Watch. It belongs to that goroutine.
type watcher struct {
	monitor *health.Monitor
	events  chan struct{}
	// autoscalers are followed, by namespace, once replicas have changed there.
	autoscalers map[string]health.Digest[Scaled]
}

// Watch calls report once every object has been read, and then whenever the
// drift changes, with an empty text for none. It returns when ctx ends.
func Watch(ctx context.Context, monitor *health.Monitor, expected []Expected, report func(text string)) {
	w := &watcher{monitor: monitor, events: make(chan struct{}, 1), autoscalers: map[string]health.Digest[Scaled]{}}
	// One watch serves all objects of a kind in a namespace.
	groups := map[kubeobj.Ref]map[string]Expected{}
	for _, e := range expected {
		if groups[e.group()] == nil {
			groups[e.group()] = map[string]Expected{}
		}
		groups[e.group()][e.Name] = e
	}
	live := map[kubeobj.Ref]health.Digest[liveState]{}
	for group, byName := range groups {
		what := health.Selection{Object: group, Names: sets.KeySet(byName), MetadataOnly: group.IsCRD()}
		live[group] = health.Follow(ctx, monitor, what, func(o metav1.Object) liveState { return byName[o.GetName()].stateOf(o) }, w.events)
	}
	var last *string
	for {
		if text, known := w.describe(ctx, expected, live); known && (last == nil || text != *last) {
			last = &text
			report(text)
		}
		select {
		case <-ctx.Done():
			return
		case <-w.events:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(debounce):
		}
	}
}

func (e Expected) group() kubeobj.Ref {
	return kubeobj.Ref{APIVersion: e.APIVersion, Kind: e.Kind, Namespace: e.Namespace}
}

func (e Expected) stateOf(object metav1.Object) liveState {
	s := liveState{terminating: object.GetDeletionTimestamp() != nil}
	if live, ok := object.(*unstructured.Unstructured); ok {
		s.changed = slices.DeleteFunc(e.changedFields(live), func(path string) bool { return path == replicasPath && ScaledByController(live) })
	}
	return s
}

func (w *watcher) describe(ctx context.Context, expected []Expected, live map[kubeobj.Ref]health.Digest[liveState]) (text string, known bool) {
	states := map[kubeobj.Ref]map[string]liveState{}
	for group, digest := range live {
		states[group], known = digest.Read()
		if !known {
			return "", false
		}
	}
	var parts []string
	for _, e := range expected {
		found := states[e.group()]
		if found == nil && !e.IsCustom() {
			continue // Kubernetes has removed the kind
		}
		s, exists := found[e.Name]
		if slices.Contains(s.changed, replicasPath) {
			scaled, known := w.autoscaled(ctx, e.Ref)
			if !known {
				return "", false
			}
			s.changed = slices.DeleteFunc(slices.Clone(s.changed), func(path string) bool { return scaled && path == replicasPath })
		}
		switch gone := !exists || s.terminating; {
		case gone && !e.RunsToCompletion():
			parts = append(parts, e.String()+" was deleted")
		case !gone && len(s.changed) > 0:
			parts = append(parts, e.String()+" was changed at "+message.List(s.changed, namedFields))
		}
	}
	return summarize(parts), true
}

func summarize(parts []string) string {
	slices.Sort(parts)
	if rest := len(parts) - namedObjects; rest > 0 {
		parts = append(parts[:namedObjects], "and "+message.Count(rest, "more object"))
	}
	return strings.Join(parts, "; ")
}

// Scaled is what a HorizontalPodAutoscaler scales, in its own namespace.
type Scaled struct {
	kind schema.GroupKind
	name string
}

// ScaledBy returns the target of a HorizontalPodAutoscaler.
func ScaledBy(autoscaler *unstructured.Unstructured) Scaled {
	ref, _, _ := unstructured.NestedStringMap(autoscaler.Object, "spec", "scaleTargetRef")
	return Scaled{kind: schema.FromAPIVersionAndKind(ref["apiVersion"], ref["kind"]).GroupKind(), name: ref["name"]}
}

// Is reports whether an object of the autoscaler's namespace is its target.
func (s Scaled) Is(o kubeobj.Ref) bool {
	return s.name == o.Name && s.kind == o.GVK().GroupKind()
}

func (w *watcher) autoscaled(ctx context.Context, o kubeobj.Ref) (scaled, known bool) {
	if o.Namespace == "" {
		return false, true
	}
	autoscalers, ok := w.autoscalers[o.Namespace]
	if !ok {
		all := health.Selection{Object: kubeobj.Ref{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscaler", Namespace: o.Namespace}}
		autoscalers = health.Follow(ctx, w.monitor, all, func(hpa metav1.Object) Scaled { return ScaledBy(hpa.(*unstructured.Unstructured)) }, w.events)
		w.autoscalers[o.Namespace] = autoscalers
	}
	targets, known := autoscalers.Read()
	for _, target := range targets {
		if target.Is(o) {
			return true, true
		}
	}
	return false, known
}
