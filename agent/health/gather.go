package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/component-helpers/storage/volume"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// gatherer builds snapshots for one Watch. What a snapshot needs depends on the
// object, so a feed starts when it is first asked for, and stops once a whole
// round has not asked for it. It is for use by one goroutine.
type gatherer struct {
	monitor *Monitor
	// listed are the names that the Watch was given, by kind and namespace. Each such group shares a feed.
	listed  map[kubeobj.Ref]sets.Set[string]
	feeds   map[query]*subscription
	running sync.WaitGroup
	// changed holds a token when any feed has changed.
	changed chan struct{}
}

type subscription struct {
	feed *feed
	stop context.CancelFunc
	used bool
}

func newGatherer(m *Monitor, objects sets.Set[kubeobj.Ref]) *gatherer {
	g := &gatherer{monitor: m, listed: map[kubeobj.Ref]sets.Set[string]{}, feeds: map[query]*subscription{}, changed: make(chan struct{}, 1)}
	for o := range objects {
		name := o.Name
		o.Name = ""
		if g.listed[o] == nil {
			g.listed[o] = sets.New[string]()
		}
		g.listed[o].Insert(name)
	}
	return g
}

// snapshot returns errLoading while a feed that it needs is on its first read.
func (g *gatherer) snapshot(ctx context.Context, o kubeobj.Ref, goal Goal) (snapshot, error) {
	q := query{kind: o.GVK(), namespace: o.Namespace}
	if goal == Deleted {
		q.form = metadataOnly
	}
	own := g.monitor.ruleFor(o, goal)
	if own != nil {
		q.form = untyped
	}
	names := g.listed[kubeobj.Ref{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace}]
	if !names.Has(o.Name) {
		names = sets.New(o.Name)
	}
	q.name, q.listed = onlyName(names), names.Len() > 1
	e, exists, err := g.feedOf(ctx, q, names).get(o.Name)
	if goal == Deleted && errors.Is(err, errNotServed) {
		// Objects go with their CRD.
		return snapshot{gone: true}, nil
	}
	s := snapshot{object: e.object, gone: !exists, specWritten: e.specWritten, rule: own}
	if err != nil || !exists {
		return s, err
	}

	switch object := e.object.(type) {
	case *appsv1.Deployment:
		err = cmp.Or(
			readSelected(ctx, g, &s.revisions, replicaSetKind, o.Namespace, object.Spec.Selector, asRevision),
			readSelected(ctx, g, &s.pods, podKind, o.Namespace, object.Spec.Selector, withoutSpec))
	case *appsv1.DaemonSet:
		err = cmp.Or(
			readSelected(ctx, g, &s.revisions, controllerRevisionKind, o.Namespace, object.Spec.Selector, asRevision),
			readSelected(ctx, g, &s.pods, podKind, o.Namespace, object.Spec.Selector, withoutSpec))
	case *appsv1.StatefulSet:
		err = readSelected(ctx, g, &s.pods, podKind, o.Namespace, object.Spec.Selector, withoutSpec)
	case *appsv1.ReplicaSet:
		err = readSelected(ctx, g, &s.pods, podKind, o.Namespace, object.Spec.Selector, full)
	case *corev1.ReplicationController:
		err = readSelected(ctx, g, &s.pods, podKind, o.Namespace, &metav1.LabelSelector{MatchLabels: object.Spec.Selector}, full)
	case *batchv1.Job:
		if jobCondition(object, batchv1.JobComplete) == nil {
			err = readSelected(ctx, g, &s.pods, podKind, o.Namespace, object.Spec.Selector, withoutSpec)
		}
	case *corev1.PersistentVolumeClaim:
		if class := volume.GetPersistentVolumeClaimClass(object); class != "" && object.Status.Phase != corev1.ClaimBound {
			s.class, err = g.storageClass(ctx, class)
		}
	}
	return s, err
}

// readSelected reads the objects that a workload selects into a part of its snapshot.
func readSelected[T metav1.Object](ctx context.Context, g *gatherer, into *[]T,
	kind schema.GroupKind, namespace string, labels *metav1.LabelSelector, f cacheForm,
) error {
	selector, err := metav1.LabelSelectorAsSelector(labels)
	if err != nil {
		return fmt.Errorf("parse selector: %w", err)
	}
	*into, err = contents[T](g.feed(ctx, query{
		kind: kind.WithVersion("v1"), namespace: namespace, selector: selector.String(), form: f,
	}))
	return err
}

func (g *gatherer) storageClass(ctx context.Context, name string) (*storagev1.StorageClass, error) {
	e, exists, err := g.feed(ctx, query{kind: storageClassKind.WithVersion("v1"), name: name}).get(name)
	if err != nil || !exists {
		return nil, err
	}
	return e.object.(*storagev1.StorageClass), nil
}

func (g *gatherer) feed(ctx context.Context, q query) *feed { return g.feedOf(ctx, q, nil) }

// feedOf is feed for the objects with some names, which must be the same for each call with one query.
func (g *gatherer) feedOf(ctx context.Context, q query, names sets.Set[string]) *feed {
	sub, ok := g.feeds[q]
	if !ok {
		ctx, stop := context.WithCancel(ctx)
		sub = &subscription{feed: newFeed(q.form, names, g.changed), stop: stop}
		g.feeds[q] = sub
		g.running.Go(func() { sub.feed.run(ctx, &source{monitor: g.monitor, query: q}) })
	}
	sub.used = true
	return sub.feed
}

// endRound stops the feeds that were not asked for since it was last called.
func (g *gatherer) endRound() {
	for q, sub := range g.feeds {
		if !sub.used {
			sub.stop()
			delete(g.feeds, q)
		}
		sub.used = false
	}
}
