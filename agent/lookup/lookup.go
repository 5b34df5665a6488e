// Package lookup reads single objects from the agent's cluster, by the names that manifests give them.
package lookup

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/health"
)

// Metadata returns an object's metadata, or nil if it or its kind does not exist.
func Metadata(ctx context.Context, c client.Client, o health.Object) (*metav1.PartialObjectMetadata, error) {
	found := &metav1.PartialObjectMetadata{}
	if exists, err := read(ctx, c, o, found); !exists {
		return nil, err
	}
	return found, nil
}

// Whole is Metadata for all of an object.
func Whole(ctx context.Context, c client.Client, o health.Object) (*unstructured.Unstructured, error) {
	found := &unstructured.Unstructured{}
	if exists, err := read(ctx, c, o, found); !exists {
		return nil, err
	}
	return found, nil
}

func read(ctx context.Context, c client.Client, o health.Object, into client.Object) (exists bool, err error) {
	if o.Name == "" {
		return false, nil // the API server has yet to generate one
	}
	gvk := schema.FromAPIVersionAndKind(o.APIVersion, o.Kind)
	into.GetObjectKind().SetGroupVersionKind(gvk)
	switch err := c.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: o.Name}, into); {
	case err == nil:
		into.GetObjectKind().SetGroupVersionKind(gvk)
		return true, nil
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return false, nil
	default:
		return false, fmt.Errorf("read %s: %w", o, err)
	}
}

// NameOf names an object that Metadata has read.
func NameOf(o *metav1.PartialObjectMetadata) health.Object {
	return health.Object{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}

// Namespace returns namespace, or "" for a kind that has none. A kind that is
// not served is taken to be namespaced.
func Namespace(mapper meta.RESTMapper, namespace string, kind schema.GroupKind, versions ...string) (string, error) {
	switch mapping, err := mapper.RESTMapping(kind, versions...); {
	case err != nil && !meta.IsNoMatchError(err):
		return "", fmt.Errorf("look up the kind %s: %w", kind.Kind, err)
	case err == nil && mapping.Scope.Name() == meta.RESTScopeNameRoot:
		return "", nil
	default:
		return namespace, nil
	}
}
