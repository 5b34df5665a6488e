package helm

import (
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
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

// live returns an object's metadata, or nil if it or its kind does not exist.
func (s *session) live(o health.Object) (*metav1.PartialObjectMetadata, error) {
	found := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: o.APIVersion, Kind: o.Kind}}
	err := s.delivery.client.Get(s.ctx, client.ObjectKey{Namespace: o.Namespace, Name: o.Name}, found)
	switch {
	case err == nil:
		return found, nil
	case meta.IsNoMatchError(err) || client.IgnoreNotFound(err) == nil:
		return nil, nil
	default:
		return nil, fmt.Errorf("read %s: %w", o, err)
	}
}

// prepare makes the changes that must come before Helm's own.
func (s *session) prepare(plan *rendered, upgrade bool) error {
	if !upgrade {
		if err := s.refuseTheft(plan); err != nil {
			return err
		}
		if err := s.createNamespace(plan); err != nil {
			return s.classify(err)
		}
	}
	return s.classify(s.applyBundled(plan.bundled))
}

// refuseTheft limits adoptFrom to objects that no other Helm release owns.
func (s *session) refuseTheft(plan *rendered) error {
	if s.step.Order.AdoptFrom == "" {
		return nil
	}
	objects, err := s.delivery.objects(plan.manifest, s.step.At.Namespace)
	if err != nil {
		return err
	}
	for _, o := range objects {
		live, err := s.live(o)
		if err != nil {
			return err
		}
		if live != nil && ownerOf(live).ReleaseName != "" && ownerOf(live) != s.step.At {
			return delivery.Fail(v1alpha1.ReasonApplyFailed,
				"%s belongs to the Helm release %s. To adopt that release, give its namespace and releaseName in the AddOnRelease", o, ownerOf(live))
		}
	}
	return nil
}

// createNamespace makes the namespace in which Helm stores the release. If the
// chart has it too, it is marked as the release's so that Helm accepts it.
func (s *session) createNamespace(plan *rendered) error {
	at := s.step.At
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: at.Namespace}}
	if slices.ContainsFunc(plan.objects, func(o health.Object) bool { return o.Kind == "Namespace" && o.Name == at.Namespace }) {
		markOwner(namespace, at)
	}
	if err := s.delivery.client.Create(s.ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create the namespace %s: %w", at.Namespace, err)
	}
	return nil
}

// deleteAll deletes the release's objects that the given revisions name, except
// those of the spared one, and returns them. Helm compares two revisions only,
// and so forgets what a failed or superseded one created.
func (s *session) deleteAll(revisions history, spared int) ([]health.Object, error) {
	var deleted []health.Object
	seen := map[health.Object]bool{}
	for _, e := range slices.Backward(revisions) {
		release, err := s.delivery.revision(s.step.At, e.number)
		if err != nil {
			return nil, err
		}
		objects, err := s.delivery.objects(release.Manifest, s.step.At.Namespace)
		if err != nil {
			return nil, err
		}
		// Manifests are in the order of installation.
		for _, o := range slices.Backward(objects) {
			// An object is the same at every version of its API.
			identity := o
			identity.APIVersion = schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).Group
			if !seen[identity] && e.number != spared && !delivery.Protected(o) {
				owned, err := s.deleteOwned(o)
				if err != nil {
					return nil, err
				}
				if owned {
					deleted = append(deleted, o)
				}
			}
			seen[identity] = true
		}
	}
	return deleted, nil
}

// deleteOwned deletes an object if it is the release's to delete, and reports whether it was.
func (s *session) deleteOwned(o health.Object) (bool, error) {
	live, err := s.live(o)
	if err != nil || live == nil || ownerOf(live) != s.step.At || live.Annotations[kube.ResourcePolicyAnno] == kube.KeepPolicy {
		return false, err
	}
	err = s.delivery.client.Delete(s.ctx, live, client.Preconditions{UID: &live.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("delete %s: %w", o, err)
	}
	return true, nil
}
