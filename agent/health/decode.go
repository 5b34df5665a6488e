package health

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// cacheForm is how much of an object is kept in memory.
type cacheForm int

const (
	// full drops only what no rule reads, such as managedFields.
	full cacheForm = iota
	// withoutSpec also drops the annotations, and the spec except for a pod's node.
	withoutSpec
	// asRevision keeps a *revision.
	asRevision
	// untyped keeps all but managedFields, as it came, for a release's own check.
	untyped
	// metadataOnly does not even fetch the rest.
	metadataOnly
	// ownersOnly fetches metadata, and keeps the objects that custom resources
	// own, with those owners alone.
	ownersOnly
)

// metadata reports whether only metadata is fetched.
func (f cacheForm) metadata() bool { return f == metadataOnly || f == ownersOnly }

// entry is a cached object. It is never changed once made.
type entry struct {
	object      metav1.Object
	specWritten time.Time
}

// decode turns what a client returned into what is cached. It may change item.
func decode(item any, f cacheForm) (entry, error) {
	switch item := item.(type) {
	case *metav1.PartialObjectMetadata:
		item.ManagedFields, item.Annotations = nil, nil
		if f == ownersOnly {
			item.ObjectMeta = metav1.ObjectMeta{Namespace: item.Namespace, Name: item.Name, UID: item.UID, OwnerReferences: customOwners(item)}
		}
		return entry{object: item}, nil
	case *unstructured.Unstructured:
		if f == untyped {
			item.SetManagedFields(nil)
			return entry{object: item}, nil
		}
		e := entry{specWritten: lastSpecWrite(item)}
		var err error
		e.object, err = convert(strip(item, f), f)
		return e, err
	default:
		return entry{}, fmt.Errorf("unexpected %T from the API server", item)
	}
}

func strip(u *unstructured.Unstructured, f cacheForm) *unstructured.Unstructured {
	u.SetManagedFields(nil)
	unstructured.RemoveNestedField(u.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if f == withoutSpec || u.GroupVersionKind().GroupKind() == crdKind {
		node, scheduled, _ := unstructured.NestedString(u.Object, "spec", "nodeName")
		delete(u.Object, "spec")
		if scheduled {
			u.Object["spec"] = map[string]any{"nodeName": node}
		}
	}
	if f != full {
		u.SetAnnotations(nil)
	}
	return u
}

func convert(u *unstructured.Unstructured, f cacheForm) (metav1.Object, error) {
	object := newTyped(u.GroupVersionKind().GroupKind())
	if object == nil {
		return u, nil
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, object); err != nil {
		return nil, fmt.Errorf("decode %s %s: %w", u.GetKind(), u.GetName(), err)
	}
	if f == asRevision {
		switch object := object.(type) {
		case *appsv1.ReplicaSet:
			return revisionOfReplicaSet(object), nil
		case *appsv1.ControllerRevision:
			return revisionOfHistory(object)
		}
	}
	return object, nil
}

// newTyped returns an empty object of a kind that the rules know, or nil.
func newTyped(kind schema.GroupKind) metav1.Object {
	if kind == crdKind {
		return &apiextensionsv1.CustomResourceDefinition{}
	}
	if !typedKinds.Has(kind) {
		return nil
	}
	object, _ := scheme.Scheme.New(kind.WithVersion("v1")) // client-go has every one of them
	return object.(metav1.Object)
}

// lastSpecWrite reads from managedFields when an owner of part of the spec last
// changed the object. Scaling through the subresource does not count.
func lastSpecWrite(u *unstructured.Unstructured) time.Time {
	var last time.Time
	field, _, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", "managedFields")
	managers, _ := field.([]any)
	for _, item := range managers {
		manager, _ := item.(map[string]any)
		fields, _ := manager["fieldsV1"].(map[string]any)
		stamp, _ := manager["time"].(string)
		written, err := time.Parse(time.RFC3339, stamp)
		if err == nil && fields["f:spec"] != nil && manager["subresource"] == nil && written.After(last) {
			last = written
		}
	}
	return last
}
