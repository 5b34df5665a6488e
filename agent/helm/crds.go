package helm

import (
	"context"
	"fmt"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// discoveryLag bounds the wait for discovery to list a CRD that is established.
const discoveryLag = 10 * time.Second

// applyBundled applies the crds folders, which Helm itself never upgrades.
func (s *session) applyBundled(bundled kube.ResourceList) error {
	if len(bundled) == 0 {
		return nil
	}
	if err := s.step.Bundle(s.ctx, objectsOf(bundled)); err != nil {
		return err
	}
	apply, err := s.withoutNewerCRDs(bundled, true)
	if err != nil || len(apply) == 0 {
		return err
	}
	var kinds []schema.GroupVersionKind
	for _, info := range apply {
		if crd, ok := info.Object.(*unstructured.Unstructured); ok {
			kinds = append(kinds, servedKinds(crd)...)
		}
	}
	if _, err := s.plain.Create(apply, kube.ClientCreateOptionServerSideApply(true, true)); err != nil {
		return fmt.Errorf("apply the chart's CRDs: %w", err)
	}
	if err := (waiter{s}).await(apply, health.Completed); err != nil {
		return err
	}
	// If this runs out, Helm names the kind that it cannot find.
	_ = wait.PollUntilContextTimeout(s.ctx, 50*time.Millisecond, discoveryLag, true, func(context.Context) (bool, error) {
		for _, gvk := range kinds {
			if mapping, _ := s.cluster.mapper.RESTMapping(gvk.GroupKind(), gvk.Version); mapping == nil {
				s.cluster.mapper.Reset()
				return false, nil
			}
		}
		return true, nil
	})
	return nil
}

// withoutNewerCRDs leaves out the CRDs that a higher version, or someone else,
// has applied: an older schema would prune fields from users' objects. It marks
// the others as this version's. Helm tracks no owner for bundled CRDs, so
// several charts may bring the same one.
func (s *session) withoutNewerCRDs(resources kube.ResourceList, bundled bool) (kube.ResourceList, error) {
	var apply kube.ResourceList
	for _, info := range resources {
		if o := objectOf(info); delivery.IsCRD(o) {
			live, err := s.live(o)
			if err != nil {
				return nil, err
			}
			if live != nil {
				if leave, err := s.leaveCRD(live, bundled); err != nil {
					return nil, err
				} else if leave {
					continue
				}
			}
			if crd, ok := info.Object.(metav1.Object); ok {
				markCRD(crd, s.step.AddOn, s.version)
			}
		}
		apply = append(apply, info)
	}
	return apply, nil
}

// leavesCRD reports whether the step leaves a CRD as it is.
func (s *session) leavesCRD(live metav1.Object, bundled bool) bool {
	addOn, applied, marked := delivery.AppliedBy(live)
	switch {
	case marked && addOn != s.step.AddOn:
		return bundled
	case marked:
		return version.Lower(s.version, applied)
	default:
		return (s.step.From == "" && bundled) || version.Lower(s.version, s.step.From)
	}
}

// leaveCRD is leavesCRD, with the answer written down so that later steps come to the same.
func (s *session) leaveCRD(live *metav1.PartialObjectMetadata, bundled bool) (bool, error) {
	_, _, marked := delivery.AppliedBy(live)
	if leave := s.leavesCRD(live, bundled); !leave || marked {
		return leave, nil
	}
	patch := client.MergeFrom(live.DeepCopy())
	if s.step.From == "" {
		markCRD(live, "", "")
	} else {
		markCRD(live, s.step.AddOn, s.step.From)
	}
	if err := s.delivery.client.Patch(s.ctx, live, patch); err != nil {
		return false, fmt.Errorf("mark the CRD %s: %w", live.Name, err)
	}
	return true, nil
}

func markCRD(crd metav1.Object, addOn string, v v1alpha1.Version) {
	crd.SetAnnotations(labels.Merge(crd.GetAnnotations(), labels.Set{delivery.AppliedByAnnotation: addOn + "@" + string(v)}))
}

// servedKinds returns what a CRD serves, and nothing for any other object.
func servedKinds(crd *unstructured.Unstructured) []schema.GroupVersionKind {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := field.([]any)
	var kinds []schema.GroupVersionKind
	for _, entry := range versions {
		v, _ := entry.(map[string]any)
		if name, ok := v["name"].(string); ok && v["served"] == true {
			kinds = append(kinds, schema.GroupVersionKind{Group: group, Version: name, Kind: kind})
		}
	}
	return kinds
}
