package helm

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/pinion-fleet/pinion/agent/delivery"
)

// guard stands between Helm and the cluster. Every write and wait of Helm's
// passes through it, those of hooks too.
type guard struct {
	kube.Interface
	session *session
}

// Build leaves validation to the API server, which saves fetching its OpenAPI
// documents, and looks again for kinds that the chart has only just defined.
func (g guard) Build(reader io.Reader, _ bool) (kube.ResourceList, error) {
	manifest, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	resources, err := g.Interface.Build(bytes.NewReader(manifest), false)
	if err != nil {
		g.session.cluster.mapper.Reset()
		return g.Interface.Build(bytes.NewReader(manifest), false)
	}
	return resources, nil
}

func (g guard) Create(resources kube.ResourceList, options ...kube.ClientCreateOption) (*kube.Result, error) {
	err := g.retry(func() error {
		apply, err := g.session.withoutNewerCRDs(resources, false)
		if err != nil {
			return err
		}
		if err := g.session.keepData(apply); err != nil {
			return err
		}
		existing, err := g.clearHooks(apply)
		if err != nil {
			return err
		}
		if len(existing) > 0 {
			if _, err := g.Interface.Create(existing, kube.ClientCreateOptionServerSideApply(true, true)); err != nil {
				return err
			}
		}
		if rest := apply.Filter(func(info *resource.Info) bool { return !slices.Contains(existing, info) }); len(rest) > 0 {
			_, err = g.Interface.Create(rest, options...)
		}
		return err
	})
	return &kube.Result{Created: resources}, err
}

// keepData changes the objects that are about to be written, so that no key and no size is lost.
func (s *session) keepData(resources kube.ResourceList) error {
	for _, o := range contentsOf(resources) {
		s.keys.putBack(o)
	}
	return s.keepSizes(resources)
}

// clearHooks deals with what is in the place of a hook, which Helm expects to
// have been deleted. It returns the hooks to apply over objects that were kept.
func (g guard) clearHooks(resources kube.ResourceList) (existing kube.ResourceList, err error) {
	for _, info := range resources {
		if !isHook(contentOf(info)) {
			continue
		}
		name := objectOf(info)
		live, err := g.session.live(name)
		switch {
		case err != nil:
			return nil, err
		case live == nil:
		case g.session.anothers(live) && !delivery.Protected(name):
			return nil, fmt.Errorf("%s belongs to the Helm release %s, and the hook would replace it. Rename one of the two", name, ownerOf(live))
		case protectable(name) || g.session.spared[name]:
			existing.Append(info)
		case runsToCompletion(name) && live.Annotations[releasev1.HookAnnotation] != "":
			// Applied over an earlier run, the hook would not run, and would inherit its outcome.
			stale := kube.ResourceList{info}
			if _, err := g.remove(stale, metav1.DeletePropagationBackground); err != nil {
				return nil, err
			}
			if err := (waiter{g.session}).WaitForDelete(stale, 0); err != nil {
				return nil, err
			}
		}
	}
	return existing, nil
}

func (g guard) Update(original, target kube.ResourceList, options ...kube.ClientUpdateOption) (*kube.Result, error) {
	if g.session.clientSide {
		// Helm would compare only the two manifests of a custom resource, and so leave its drift.
		options = append(options, kube.ClientUpdateOptionThreeWayMergeForUnstructured(true))
	}
	result := &kube.Result{}
	err := g.retry(func() error {
		g.session.hold = hold{options: options}
		apply, err := g.session.adjust(original, target)
		if err != nil {
			return err
		}
		if err := g.undoUnfinished(apply, options); err != nil {
			return err
		}
		// Helm would delete what is in original and not in apply. And it would take out
		// of a kept object, which original lacks, all that the cluster has added to it.
		from := original.Intersect(apply)
		for _, info := range apply.Difference(original) {
			from.Append(copyOf(info))
		}
		var charted kube.ResourceList
		for _, info := range apply.Filter(func(info *resource.Info) bool { return delivery.IsDaemonSet(objectOf(info)) }) {
			charted.Append(copyOf(info))
		}
		if result, err = g.Interface.Update(from, apply, options...); err != nil {
			return err
		}
		if result.Deleted, err = g.remove(original.Difference(target), metav1.DeletePropagationBackground); err != nil {
			return err
		}
		return g.session.liftOldHolds(charted)
	})
	return result, err
}

// adjust returns what to apply in place of the resources that Helm asks for.
func (s *session) adjust(original, target kube.ResourceList) (apply kube.ResourceList, err error) {
	if apply = target; s.restoring {
		if apply, err = s.forRestore(apply); err != nil {
			return nil, err
		}
	}
	if apply, err = s.withoutNewerCRDs(apply, false); err != nil {
		return nil, err
	}
	if err := s.keepData(apply); err != nil {
		return nil, err
	}
	if err := s.carryKeys(apply); err != nil {
		return nil, err
	}
	if err := s.keepAutoscaled(original, apply); err != nil {
		return nil, err
	}
	if apply, err = s.holdStatefulSets(apply); err != nil {
		return nil, err
	}
	return s.holdDaemonSets(apply)
}

// undoUnfinished removes the fields that a failed or superseded revision added.
// Without server-side apply, Helm removes only those of the last deployed one.
func (g guard) undoUnfinished(target kube.ResourceList, options []kube.ClientUpdateOption) error {
	last := g.session.last
	if last == nil || appliedServerSide(last) || last.Info.Status != common.StatusFailed {
		return nil
	}
	unfinished, err := g.Build(strings.NewReader(last.Manifest), false)
	if err != nil {
		return err
	}
	var both kube.ResourceList
	for _, info := range target.Intersect(unfinished) {
		both.Append(copyOf(info))
	}
	_, err = g.Interface.Update(unfinished.Intersect(both), both, options...)
	return err
}

func (g guard) Delete(resources kube.ResourceList, policy metav1.DeletionPropagation) (*kube.Result, []error) {
	deleted, err := g.remove(resources, policy)
	if err == nil {
		return &kube.Result{Deleted: deleted}, nil
	}
	if g.session.stopped == nil {
		// An uninstall reports only that something failed.
		g.session.stopped = g.session.classify(err)
	}
	return &kube.Result{Deleted: deleted}, []error{err}
}

// remove deletes those of the resources that may be deleted, and returns them.
func (g guard) remove(resources kube.ResourceList, policy metav1.DeletionPropagation) (kube.ResourceList, error) {
	doomed, err := g.session.prepareRemoval(contentsOf(resources))
	if err != nil {
		return nil, err
	}
	named := byName(doomed)
	resources = resources.Filter(func(info *resource.Info) bool { return named[objectOf(info)] != nil })
	return resources, deleteInOrder(g.Interface, resources, policy)
}

// deleteInOrder is needed because Helm deletes objects of one kind all at once.
func deleteInOrder(cluster kube.Interface, resources kube.ResourceList, policy metav1.DeletionPropagation) error {
	for _, batch := range aggregatedFirst(resources) {
		if len(batch) == 0 {
			continue
		}
		if _, errs := cluster.Delete(batch, policy); len(errs) > 0 {
			return fmt.Errorf("delete: %w", errs[0])
		}
	}
	return nil
}

func (g guard) GetWaiter(kube.WaitStrategy) (kube.Waiter, error) { return waiter{g.session}, nil }

// retry repeats a write while the cluster cannot take it, as when a chart's own
// webhook is not up yet. Before each try is a safe point to stop.
func (g guard) retry(write func() error) error {
	ctx := g.session.ctx
	pause := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 10 * time.Second}
	for ctx.Err() == nil {
		err := write()
		if err == nil || !passing(err) || g.session.stopped != nil {
			return err
		}
		g.session.step.Retrying(err)
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause.Step()):
		}
	}
	return context.Cause(ctx)
}

// aggregatedFirst splits resources into the batches in which to delete them.
// When a part of an aggregated ClusterRole goes, Kubernetes applies the role's
// new rules. If the role went at the same time, that brings it back with no
// owner, and it blocks both the uninstall and the next install.
func aggregatedFirst(resources kube.ResourceList) []kube.ResourceList {
	var aggregated, rest kube.ResourceList
	for _, info := range resources {
		if o, ok := info.Object.(*unstructured.Unstructured); ok && o.GetKind() == "ClusterRole" && o.Object["aggregationRule"] != nil {
			aggregated = append(aggregated, info)
		} else {
			rest = append(rest, info)
		}
	}
	return []kube.ResourceList{aggregated, rest}
}
