package kubeobj

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// GetMetadata returns an object's metadata, or nil if it or its kind does not exist.
func GetMetadata(ctx context.Context, c client.Client, o Ref) (*metav1.PartialObjectMetadata, error) {
	found := &metav1.PartialObjectMetadata{}
	if exists, err := read(ctx, c, o, found); !exists {
		return nil, err
	}
	return found, nil
}

// Get is GetMetadata for the whole object.
func Get(ctx context.Context, c client.Client, o Ref) (*unstructured.Unstructured, error) {
	found := &unstructured.Unstructured{}
	if exists, err := read(ctx, c, o, found); !exists {
		return nil, err
	}
	return found, nil
}

func read(ctx context.Context, c client.Client, o Ref, into client.Object) (exists bool, err error) {
	if o.Name == "" {
		return false, nil // the API server has yet to generate one
	}
	gvk := o.GVK()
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
