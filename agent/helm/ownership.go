package helm

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// How Helm marks the objects of a release.
const (
	managedByLabel             = "app.kubernetes.io/managed-by"
	releaseNameAnnotation      = "meta.helm.sh/release-name"
	releaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

func ownerOf(o metav1.Object) v1alpha1.Location {
	return v1alpha1.Location{Namespace: o.GetAnnotations()[releaseNamespaceAnnotation], ReleaseName: o.GetAnnotations()[releaseNameAnnotation]}
}

// markOwner marks an object as a release's, as Helm does.
func markOwner(o metav1.Object, at v1alpha1.Location) {
	o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{managedByLabel: "Helm"}))
	o.SetAnnotations(labels.Merge(o.GetAnnotations(), labels.Set{releaseNameAnnotation: at.ReleaseName, releaseNamespaceAnnotation: at.Namespace}))
}

// ownedByOtherRelease reports whether a live object is marked as another release's.
func (s *session) ownedByOtherRelease(live metav1.Object) bool {
	return ownerOf(live).ReleaseName != "" && ownerOf(live) != s.step.At
}

func (s *session) getMetadata(o kubeobj.Ref) (*metav1.PartialObjectMetadata, error) {
	return kubeobj.GetMetadata(s.ctx, s.delivery.client, o)
}

func (s *session) get(o kubeobj.Ref) (*unstructured.Unstructured, error) {
	return kubeobj.Get(s.ctx, s.delivery.client, o)
}

// annotate adds annotations to an object, if it exists.
func (s *session) annotate(o kubeobj.Ref, annotations map[string]string) error {
	object := &metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: o.APIVersion, Kind: o.Kind}, ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name},
	}
	patch := client.MergeFrom(object.DeepCopy())
	object.Annotations = annotations
	if err := s.delivery.client.Patch(s.ctx, object, patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("annotate %s: %w", o, err)
	}
	return nil
}
