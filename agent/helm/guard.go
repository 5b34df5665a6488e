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
	"github.com/pinion-fleet/pinion/agent/health"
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
		if err := g.clearHooks(apply); err != nil {
			return err
		}
		// Helm expects a hook to have been deleted first, and a protected one never is.
		if existing := apply.Filter(protected); len(existing) > 0 {
			if _, err := g.Interface.Create(existing, kube.ClientCreateOptionServerSideApply(true, true)); err != nil {
				return err
			}
		}
		if rest := apply.Filter(unprotected); len(rest) > 0 {
			_, err = g.Interface.Create(rest, options...)
		}
		return err
	})
	return &kube.Result{Created: resources}, err
}

// clearHooks deletes the Job or Pod that an earlier run of a hook left behind.
// Applied over it, the hook would not run, and would inherit its outcome.
func (g guard) clearHooks(resources kube.ResourceList) error {
	runs := resources.Filter(func(info *resource.Info) bool {
		o, ok := info.Object.(metav1.Object)
		kind := info.Mapping.GroupVersionKind.Kind
		return ok && info.Name != "" && o.GetAnnotations()[releasev1.HookAnnotation] != "" && (kind == "Job" || kind == "Pod")
	})
	for _, info := range runs {
		live, err := g.session.live(objectOf(info))
		if err != nil {
			return err
		}
		if live == nil || live.Annotations[releasev1.HookAnnotation] == "" {
			continue
		}
		stale := kube.ResourceList{info}
		if _, errs := g.Delete(stale, metav1.DeletePropagationBackground); len(errs) > 0 {
			return errs[0]
		}
		if err := (waiter{g.session}).await(stale, health.Deleted); err != nil {
			return err
		}
	}
	return nil
}

func (g guard) Update(original, target kube.ResourceList, options ...kube.ClientUpdateOption) (*kube.Result, error) {
	if g.session.clientSide {
		// Helm would compare only the two manifests of a custom resource, and so leave its drift.
		options = append(options, kube.ClientUpdateOptionThreeWayMergeForUnstructured(true))
	}
	result := &kube.Result{}
	err := g.retry(func() error {
		apply, err := g.session.withoutNewerCRDs(target, false)
		if err != nil {
			return err
		}
		if err := g.session.keepAutoscaled(original, apply); err != nil {
			return err
		}
		if apply, err = g.session.holdDaemonSets(apply, options); err != nil {
			return err
		}
		if err := g.undoUnfinished(apply, options); err != nil {
			return err
		}
		// Helm deletes whatever is in original and not in apply.
		deletable := original.Filter(func(info *resource.Info) bool { return unprotected(info) || apply.Contains(info) })
		var charted kube.ResourceList
		for _, info := range apply.Filter(func(info *resource.Info) bool { return delivery.IsDaemonSet(objectOf(info)) }) {
			charted.Append(copyOf(info))
		}
		if result, err = g.Interface.Update(slices.Concat(aggregatedFirst(deletable)...), apply, options...); err != nil {
			return err
		}
		return g.session.liftOldHolds(charted)
	})
	return result, err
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
	if resources = resources.Filter(unprotected); len(resources) == 0 {
		return &kube.Result{}, nil
	}
	result := &kube.Result{}
	var errs []error
	// Helm deletes objects of one kind all at once.
	for _, batch := range aggregatedFirst(resources) {
		if len(batch) > 0 && len(errs) == 0 {
			if _, errs = g.Interface.Delete(batch, policy); len(errs) == 0 {
				result.Deleted = append(result.Deleted, batch...)
			}
		}
	}
	if len(errs) > 0 && g.session.stopped == nil {
		// An uninstall reports only that something failed.
		g.session.stopped = g.session.classify(fmt.Errorf("delete: %w", errs[0]))
	}
	return result, errs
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

func protected(info *resource.Info) bool   { return delivery.Protected(objectOf(info)) }
func unprotected(info *resource.Info) bool { return !protected(info) }
