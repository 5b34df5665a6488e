package helm

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/drift"
	"github.com/pinion-fleet/pinion/agent/health"
)

const autoscalerKind = "HorizontalPodAutoscaler"

// keepAutoscaled gives each object that an autoscaler targets the replicas that it
// has now, in place of the chart's, or of the default if the chart has stopped setting
// them. Zero on either side turns an autoscaler off, so then the chart's number stands.
func (s *session) keepAutoscaled(leaving, objects []*unstructured.Unstructured) error {
	earlier, err := s.earlierForms()
	if err != nil {
		return err
	}
	for _, o := range objects {
		name := delivery.NameOf(o)
		charted, stated := replicasOf(o)
		wasStated := slices.ContainsFunc(earlier[delivery.IdentityOf(o)], func(form *unstructured.Unstructured) bool {
			_, stated := replicasOf(form)
			return stated
		})
		// A release with no earlier form of it may be taking over another tool's field.
		mayHave := wasStated || (len(earlier[delivery.IdentityOf(o)]) == 0 && name.APIVersion == "apps/v1")
		if name.Namespace == "" || (stated && charted == 0) || (!stated && !mayHave) {
			continue
		}
		live, err := s.whole(name)
		if err != nil {
			return err
		}
		if live == nil {
			continue
		}
		replicas, _ := replicasOf(live)
		if replicas == 0 || replicas == charted {
			continue
		}
		scaled, err := s.autoscaled(name, leaving, objects)
		if err != nil {
			return err
		}
		if scaled || drift.ScaledByController(live) {
			if err := unstructured.SetNestedField(o.Object, replicas, "spec", "replicas"); err != nil {
				return fmt.Errorf("keep the replicas of %s: %w", name, err)
			}
		}
	}
	return nil
}

// autoscaled reports whether an autoscaler will target an object after the step.
func (s *session) autoscaled(name health.Object, leaving, objects []*unstructured.Unstructured) (bool, error) {
	var list unstructured.UnstructuredList
	list.SetAPIVersion("autoscaling/v2")
	list.SetKind(autoscalerKind + "List")
	if err := s.delivery.client.List(s.ctx, &list, client.InNamespace(name.Namespace)); err != nil {
		return false, fmt.Errorf("list the autoscalers in %s: %w", name.Namespace, err)
	}
	after := objectSet{}
	for i := range list.Items {
		after[delivery.IdentityOf(&list.Items[i])] = &list.Items[i]
	}
	for _, o := range leaving {
		delete(after, delivery.IdentityOf(o))
	}
	maps.Copy(after, byIdentity(objects))
	for id, o := range after {
		if id.Kind == autoscalerKind && id.Namespace == name.Namespace && drift.ScaledBy(o).Is(name) {
			return true, nil
		}
	}
	return false, nil
}

func replicasOf(object *unstructured.Unstructured) (replicas int64, stated bool) {
	replicas, stated, _ = unstructured.NestedInt64(object.Object, "spec", "replicas")
	return replicas, stated
}
