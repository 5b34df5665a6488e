package helm

import (
	"fmt"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/drift"
)

// keepAutoscaled gives each object that an autoscaler targets the replicas that
// it has now, in place of the chart's. Zero on either side turns an autoscaler
// off, so then the chart's number stands.
func (s *session) keepAutoscaled(original, target kube.ResourceList) error {
	leaving := original.Difference(target)
	for _, info := range target {
		object, ok := info.Object.(*unstructured.Unstructured)
		if !ok || !info.Namespaced() || replicasOf(object) == 0 {
			continue
		}
		live := &unstructured.Unstructured{}
		live.SetGroupVersionKind(info.Mapping.GroupVersionKind)
		if err := s.delivery.client.Get(s.ctx, client.ObjectKey{Namespace: info.Namespace, Name: info.Name}, live); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("read %s: %w", objectOf(info), err)
		}
		replicas := replicasOf(live)
		if replicas == 0 || replicas == replicasOf(object) {
			continue
		}
		scaled, err := s.autoscaled(info, leaving)
		if err != nil {
			return err
		}
		if scaled || drift.ScaledByController(live) {
			if err := unstructured.SetNestedField(object.Object, replicas, "spec", "replicas"); err != nil {
				return fmt.Errorf("keep the replicas of %s: %w", objectOf(info), err)
			}
		}
	}
	return nil
}

// autoscaled reports whether an autoscaler that outlasts the step targets an object.
func (s *session) autoscaled(info *resource.Info, leaving kube.ResourceList) (bool, error) {
	const kind = "HorizontalPodAutoscaler"
	var autoscalers unstructured.UnstructuredList
	autoscalers.SetAPIVersion("autoscaling/v2")
	autoscalers.SetKind(kind + "List")
	if err := s.delivery.client.List(s.ctx, &autoscalers, client.InNamespace(info.Namespace)); err != nil {
		return false, fmt.Errorf("list the autoscalers in %s: %w", info.Namespace, err)
	}
	for _, hpa := range autoscalers.Items {
		deleted := leaving.Filter(func(old *resource.Info) bool {
			return old.Mapping.GroupVersionKind.Kind == kind && old.Namespace == info.Namespace && old.Name == hpa.GetName()
		})
		if len(deleted) == 0 && drift.ScaledBy(&hpa).Is(objectOf(info)) {
			return true, nil
		}
	}
	return false, nil
}

func replicasOf(object *unstructured.Unstructured) int64 {
	replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	return replicas
}
