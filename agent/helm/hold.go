package helm

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// A hold is a setting that an object has in place of its chart's while a step
// lasts. The stored manifest stays the chart's, and so does the cluster once the
// step has succeeded.

// heldAnnotation marks a DaemonSet whose update strategy is the hold's, not its chart's.
const heldAnnotation = v1alpha1.GroupName + "/held"

// holdDaemonSets keeps the DaemonSets of a node-by-node step from rolling by
// themselves. After a failure the hold stays, or the failed version would spread.
func (s *session) holdDaemonSets(objects []*unstructured.Unstructured) error {
	for i, o := range objects {
		if s.step.ByNode() && kubeobj.RefOf(o).IsDaemonSet() && !isHook(o) {
			s.held[kubeobj.RefOf(o)], objects[i] = o, heldForm(o)
		}
	}
	return nil
}

func heldForm(set *unstructured.Unstructured) *unstructured.Unstructured {
	set = set.DeepCopy()
	// If there is no spec to put it in, the API server says so.
	_ = unstructured.SetNestedField(set.Object, map[string]any{"type": string(appsv1.OnDeleteDaemonSetStrategyType)}, "spec", "updateStrategy")
	set.SetAnnotations(labels.Merge(set.GetAnnotations(), labels.Set{heldAnnotation: "true"}))
	return set
}

// liftHolds gives the held workloads their chart's settings back. No pod is outdated
// by now, so none is replaced.
func (s *session) liftHolds() error {
	for name := range s.held {
		if name.IsStatefulSet() {
			if err := s.awaitScaledDown(name); err != nil {
				return err
			}
		}
	}
	return s.writeAll(slices.Collect(maps.Values(s.held)))
}

const ttlField = "ttlSecondsAfterFinished"

// holdJobs takes a short time to live off each Job. Kubernetes could otherwise
// delete it before the agent has seen whether it succeeded.
func (s *session) holdJobs(objects []*unstructured.Unstructured) error {
	for _, o := range objects {
		ttl, limited, _ := unstructured.NestedInt64(o.Object, "spec", ttlField)
		if limited && ttl < int64(s.step.Order.TimeoutSeconds) && kubeobj.RefOf(o).RunsToCompletion() {
			unstructured.RemoveNestedField(o.Object, "spec", ttlField)
			s.heldJobs[o] = ttl
		}
	}
	return nil
}

// releaseJobs gives the Jobs among some objects their time to live back, however they have fared.
func (s *session) releaseJobs(among func(kubeobj.Ref) bool) {
	for job, ttl := range s.heldJobs {
		if name := kubeobj.RefOf(job); name.Name != "" && among(name) {
			patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {%q: %d}}`, ttlField, ttl))
			if err := s.delivery.client.Patch(context.WithoutCancel(s.ctx), job, patch, client.FieldOwner(delivery.HelmManager)); client.IgnoreNotFound(err) != nil {
				log.FromContext(s.ctx).Error(err, "A finished Job stays until the next step", "job", name.String())
			}
			delete(s.heldJobs, job)
		}
	}
}
