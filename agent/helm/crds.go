package helm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// discoveryLag bounds the wait for discovery to list a CRD that is established.
const discoveryLag = 10 * time.Second

// firstInstallLag bounds the time between a chart's CRDs and the first revision that Helm stores after them.
const firstInstallLag = 2 * time.Minute

// applyBundled applies the crds folders, which Helm itself never upgrades.
func (s *session) applyBundled(bundled []*unstructured.Unstructured) error {
	if len(bundled) == 0 {
		return nil
	}
	if err := s.step.Bundle(s.ctx, refsOf(bundled)); err != nil {
		return err
	}
	return s.writeBundled(bundled)
}

// writeBundled writes some of the objects of the crds folders, and waits until their kinds are served.
func (s *session) writeBundled(bundled []*unstructured.Unstructured) error {
	crds, err := s.withoutNewerCRDs(bundled, true)
	if err != nil || len(crds) == 0 {
		return err
	}
	if err := s.writeAll(crds); err != nil {
		return err
	}
	if err := s.await(refsOf(crds), health.Completed); err != nil {
		return err
	}
	// If this runs out, Helm names the kind that it cannot find.
	_ = wait.PollUntilContextTimeout(s.ctx, 50*time.Millisecond, discoveryLag, true, func(context.Context) (bool, error) {
		s.resetDiscovery()
		return !slices.ContainsFunc(crds, func(crd *unstructured.Unstructured) bool { return !s.discovered(crd) }), nil
	})
	return nil
}

// discovered reports whether discovery lists just the versions that a CRD serves.
func (s *session) discovered(crd *unstructured.Unstructured) bool {
	kinds := servedKinds(crd)
	if len(kinds) == 0 {
		return true
	}
	mappings, _ := s.cluster.mapper.RESTMappings(kinds[0].GroupKind())
	listed := sets.New[schema.GroupVersionKind]()
	for _, mapping := range mappings {
		listed.Insert(mapping.GroupVersionKind)
	}
	return listed.Equal(sets.New(kinds...))
}

// withoutNewerCRDs leaves out the CRDs that a higher version, or someone else,
// has applied: an older schema would prune fields from users' objects. It marks
// the others as this version's. Helm tracks no owner for bundled CRDs, so
// several charts may bring the same one.
func (s *session) withoutNewerCRDs(objects []*unstructured.Unstructured, bundled bool) (rest []*unstructured.Unstructured, err error) {
	for _, o := range objects {
		if name := kubeobj.RefOf(o); name.IsCRD() {
			live, err := s.getMetadata(name)
			if err != nil {
				return nil, err
			}
			if live != nil {
				if leave, err := s.leaveAndMarkCRD(live, bundled); err != nil {
					return nil, err
				} else if leave {
					continue
				}
			}
			markCRD(o, s.step.AddOn, s.version)
		}
		rest = append(rest, o)
	}
	return rest, nil
}

// appliedBy returns the add-on and the version whose schema a live CRD has. Both
// are empty if it is someone else's.
func (s *session) appliedBy(live metav1.Object, bundled bool) (addOn string, applied v1alpha1.Version, err error) {
	addOn, applied, marked := delivery.AppliedBy(live)
	// No other chart brings the klusterlet's CRD, whatever has applied it since.
	own := !bundled || s.step.AddOn == v1alpha1.KlusterletName
	if !own && !marked {
		own, err = s.cameWithRelease(live)
	}
	if marked || !own {
		return addOn, applied, err
	}
	return s.step.AddOn, s.step.From, nil
}

// cameWithRelease reports whether a CRD that no step has marked is the adopted add-on's.
// It may as well be a newer one, which the add-on was installed beside with --skip-crds.
func (s *session) cameWithRelease(live metav1.Object) (bool, error) {
	if s.step.From == "" || s.ownedByOtherRelease(live) {
		return false, nil
	}
	if ownerOf(live) == s.step.At {
		return true, nil
	}
	installed := s.bundled
	if s.last != nil {
		// Helm creates a bundled CRD once, so its schema may be that of any earlier version.
		made, first := live.GetCreationTimestamp().Time, s.last.Info.FirstDeployed
		if made.After(first.Add(-firstInstallLag)) && !made.After(first) && !slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
			return e.Subresource == "" && !strings.HasPrefix(e.Manager, delivery.HelmManager) && kubeobj.Manages(e, "spec", "versions")
		}) {
			return true, nil
		}
		stored, err := s.bundledIn(s.last.Chart)
		if err != nil {
			return false, err
		}
		installed = slices.Concat(stored, installed)
	}
	whole, err := s.get(kubeobj.Ref{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition", Name: live.GetName()})
	return slices.ContainsFunc(installed, func(crd *unstructured.Unstructured) bool {
		return crd.GetName() == live.GetName() && kubeobj.SameSchemas(crd, whole)
	}), err
}

// leavesCRD reports whether the step leaves a CRD as it is, and whose it is.
func (s *session) leavesCRD(live metav1.Object, bundled bool) (leaves bool, addOn string, err error) {
	addOn, applied, err := s.appliedBy(live, bundled)
	if addOn != s.step.AddOn {
		return bundled, addOn, err
	}
	return applied != "" && version.Lower(s.version, applied), addOn, err
}

// leaveAndMarkCRD is leavesCRD, with the answer written down so that later steps come to the same.
func (s *session) leaveAndMarkCRD(live *metav1.PartialObjectMetadata, bundled bool) (bool, error) {
	leave, addOn, err := s.leavesCRD(live, bundled)
	if _, _, marked := delivery.AppliedBy(live); err != nil || !leave || marked {
		return leave, err
	}
	patch := client.MergeFrom(live.DeepCopy())
	if addOn == "" {
		markCRD(live, "", "")
	} else {
		markCRD(live, addOn, s.step.From)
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
