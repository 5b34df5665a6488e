package kubeobj

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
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

// pageSize bounds the objects of one request in ForEach, which holds two pages at a time.
const pageSize = 250

// ForEach visits the items of a list that may be too long to keep in memory. empty gives its kind.
func ForEach[T client.Object](ctx context.Context, c client.Reader, empty client.ObjectList, visit func(T), options ...client.ListOption) error {
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, next metav1.ListOptions) (runtime.Object, error) {
		page := empty.DeepCopyObject().(client.ObjectList)
		return page, c.List(ctx, page, append(slices.Clip(options), client.Limit(next.Limit), client.Continue(next.Continue))...)
	}}
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		visit(item.(T))
		return nil
	})
}

// EmptyList returns a list to read objects of any kind into.
func EmptyList(kind schema.GroupVersionKind) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}
