package helm

import (
	"fmt"
	"maps"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/drift"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

const autoscalerKind = "HorizontalPodAutoscaler"

// keepAutoscaled gives each object that an autoscaler targets the replicas that it
// has now, in place of the chart's, or of the default if the chart has stopped setting
// them. Zero on either side turns an autoscaler off, so then the chart's number stands.
func (s *session) keepAutoscaled(leaving, objects []*unstructured.Unstructured) error {
	targets := map[string][]drift.Scaled{}
	for _, o := range objects {
		name := kubeobj.RefOf(o)
		charted, stated := replicasOf(o)
		if name.Namespace == "" || (stated && charted == 0) || (!stated && name.APIVersion != "apps/v1" && !name.IsCustom()) {
			continue
		}
		if _, listed := targets[name.Namespace]; !listed {
			var err error
			if targets[name.Namespace], err = s.autoscaledIn(name.Namespace, leaving, objects); err != nil {
				return err
			}
		}
		scaled := slices.ContainsFunc(targets[name.Namespace], func(target drift.Scaled) bool { return target.Is(name) })
		if !scaled && !stated && name.IsCustom() {
			continue
		}
		live, err := s.get(name)
		if err != nil {
			return err
		}
		if live == nil {
			continue
		}
		if replicas, _ := replicasOf(live); replicas > 0 && (scaled || drift.ScaledByController(live)) {
			if err := unstructured.SetNestedField(o.Object, replicas, "spec", "replicas"); err != nil {
				return fmt.Errorf("keep the replicas of %s: %w", name, err)
			}
		}
	}
	return nil
}

// autoscaledIn returns what the autoscalers in a namespace will target after the step.
func (s *session) autoscaledIn(namespace string, leaving, objects []*unstructured.Unstructured) (targets []drift.Scaled, err error) {
	list := kubeobj.EmptyList(autoscalingv2.SchemeGroupVersion.WithKind(autoscalerKind))
	if err := s.delivery.client.List(s.ctx, list, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("list the autoscalers in %s: %w", namespace, err)
	}
	after := objectSet{}
	for i := range list.Items {
		after[kubeobj.IdentityOf(&list.Items[i])] = &list.Items[i]
	}
	for _, o := range leaving {
		delete(after, kubeobj.IdentityOf(o))
	}
	maps.Copy(after, byIdentity(objects))
	for id, o := range after {
		if id.Kind == autoscalerKind && id.Namespace == namespace {
			targets = append(targets, drift.ScaledBy(o))
		}
	}
	return targets, nil
}

func replicasOf(object *unstructured.Unstructured) (replicas int64, stated bool) {
	replicas, stated, _ = unstructured.NestedInt64(object.Object, "spec", "replicas")
	return replicas, stated
}
