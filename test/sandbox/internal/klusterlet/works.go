package klusterlet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	workclient "open-cluster-management.io/api/client/work/clientset/versioned"
	workinformers "open-cluster-management.io/api/client/work/informers/externalversions"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// works applies a cluster's ManifestWorks.
type works struct {
	cluster    string
	hub, spoke client.Client

	mu sync.Mutex // guards applied, which only the loop changes
	// applied stands for OCM's AppliedManifestWorks, by the work's name.
	applied map[string]appliedWork
}

type appliedWork struct {
	uid types.UID
	// generation is the last one that was applied without an error.
	generation int64
	objects    map[workv1.ResourceIdentifier]appliedObject
}

type appliedObject struct {
	object *unstructured.Unstructured
	// orphan is what the last work to name the object said. As in OCM, a rule
	// that arrives with the object's removal comes too late.
	orphan bool
}

func startWorks(ctx context.Context, o Options, hub, spoke client.Client, down *atomic.Bool) error {
	hubClient, hubErr := workclient.NewForConfig(o.Hub)
	spokeClient, spokeErr := kubernetes.NewForConfig(o.Spoke)
	if err := errors.Join(hubErr, spokeErr); err != nil {
		return err
	}
	w, loop := &works{cluster: o.Cluster, hub: hub, spoke: spoke, applied: map[string]appliedWork{}}, NewLoop()
	onHub := workinformers.NewSharedInformerFactoryWithOptions(hubClient, resync, workinformers.WithNamespace(o.Cluster))
	onSpoke := informers.NewSharedInformerFactory(spokeClient, 0)
	if err := errors.Join(
		loop.On(onHub.Work().V1().ManifestWorks().Informer(), func(work cache.ObjectName) []string { return []string{work.Name} }),
		loop.On(onSpoke.Apps().V1().Deployments().Informer(), func(name cache.ObjectName) []string {
			return w.naming(workv1.ResourceIdentifier{Group: "apps", Resource: "deployments", Namespace: name.Namespace, Name: name.Name})
		}),
	); err != nil {
		return err
	}
	onHub.Start(ctx.Done())
	onSpoke.Start(ctx.Done())
	go loop.Run(ctx, func(ctx context.Context, name string) error {
		if down.Load() {
			return errNoWorkAgent
		}
		return w.sync(ctx, name)
	})
	return nil
}

// naming returns the works that have applied an object.
func (w *works) naming(id workv1.ResourceIdentifier) (names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, work := range w.applied {
		if _, ok := work.objects[id]; ok {
			names = append(names, name)
		}
	}
	return names
}

func (w *works) remember(name string, work appliedWork) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work.objects = maps.Clone(work.objects)
	if w.applied[name] = work; len(work.objects) == 0 {
		delete(w.applied, name)
	}
}

func (w *works) sync(ctx context.Context, name string) error {
	last := w.applied[name]
	work := &workv1.ManifestWork{}
	err := w.hub.Get(ctx, client.ObjectKey{Namespace: w.cluster, Name: name}, work)
	if apierrors.IsNotFound(err) || work.DeletionTimestamp != nil {
		return w.prune(ctx, name, appliedWork{objects: last.objects}, nil)
	} else if err != nil {
		return err
	}

	next := appliedWork{uid: work.UID, objects: map[workv1.ResourceIdentifier]appliedObject{}}
	maps.Copy(next.objects, last.objects)
	changed := last.uid != work.UID || last.generation != work.Generation
	results := make([]result, len(work.Spec.Workload.Manifests))
	var (
		named []workv1.ResourceIdentifier
		errs  []error
	)
	for _, m := range manifestsOf(work) {
		r := w.apply(ctx, work, m, changed)
		results[m.ordinal], errs, named = r, append(errs, r.err), append(named, r.id())
		if r.live != nil {
			next.objects[r.id()] = appliedObject{object: m.object, orphan: r.readOnly || orphaned(work, r.id())}
		}
	}
	if err = errors.Join(errs...); err == nil {
		next.generation = work.Generation
		err = w.prune(ctx, name, next, named)
	} else {
		w.remember(name, next)
	}
	return errors.Join(err, w.report(ctx, work, results))
}

// prune deletes what a work has applied and no longer names, unless it was
// orphaned or another work has it too.
func (w *works) prune(ctx context.Context, name string, work appliedWork, named []workv1.ResourceIdentifier) error {
	work.objects = maps.Clone(work.objects)
	defer w.remember(name, work)
	for id, applied := range work.objects {
		if slices.Contains(named, id) {
			continue
		}
		if !applied.orphan && len(w.naming(id)) == 1 {
			err := w.spoke.Delete(ctx, applied.object, client.PropagationPolicy(metav1.DeletePropagationBackground))
			if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
				return fmt.Errorf("prune %s %s: %w", id.Resource, id.Name, err)
			}
		}
		delete(work.objects, id)
	}
	return nil
}

func (w *works) report(ctx context.Context, work *workv1.ManifestWork, results []result) error {
	status := statusOf(work, results)
	if equality.Semantic.DeepEqual(work.Status, status) {
		return nil
	}
	work.Status = status
	return w.hub.Status().Update(ctx, work)
}
