// Package cleanup removes what only a running hub would ever release, so that a
// removed Pinion blocks nothing.
//
// It deletes no object and edits no spec: add-ons keep running, and a hub that
// is installed later puts back the finalizers that it needs.
package cleanup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
)

// holder is a kind on which the hub puts a finalizer.
type holder struct {
	kind            schema.GroupVersionKind
	noun, finalizer string
}

// Run takes Pinion's finalizers off every pin, release and config, and names each one to
// out. One object's failure does not keep it from the others.
func Run(ctx context.Context, config *rest.Config, out io.Writer) error {
	c, err := client.New(config, client.Options{})
	if err != nil {
		return fmt.Errorf("connect to the hub cluster: %w", err)
	}
	return errors.Join(
		holder{v1alpha1.GroupVersion.WithKind("AddOnPin"), "pin", v1alpha1.UninstallFinalizer}.releaseAll(ctx, c, out),
		holder{v1alpha1.GroupVersion.WithKind("AddOnRelease"), "release", v1alpha1.InUseFinalizer}.releaseAll(ctx, c, out),
		holder{ocmconfig.Blank(v1alpha1.ConfigTemplate).GroupVersionKind(), "template", v1alpha1.InUseFinalizer}.releaseAll(ctx, c, out),
		holder{ocmconfig.Blank(v1alpha1.ConfigDeployment).GroupVersionKind(), "config", v1alpha1.InUseFinalizer}.releaseAll(ctx, c, out),
	)
}

func (h holder) releaseAll(ctx context.Context, c client.Client, out io.Writer) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(h.kind.GroupVersion().WithKind(h.kind.Kind + "List"))
	if err := c.List(ctx, list); err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("list %ss: %w", h.noun, err)
	}
	var errs []error
	for i := range list.Items {
		o := &list.Items[i]
		if !controllerutil.ContainsFinalizer(o, h.finalizer) {
			continue
		}
		name := path.Join(o.Namespace, o.Name)
		if err := h.release(ctx, c, client.ObjectKeyFromObject(o)); err != nil {
			errs = append(errs, fmt.Errorf("take the finalizer off the %s %s: %w", h.noun, name, err))
			continue
		}
		fmt.Fprintf(out, "Released the %s %s\n", h.noun, name)
	}
	return errors.Join(errs...)
}

func (h holder) release(ctx context.Context, c client.Client, key client.ObjectKey) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		o := &metav1.PartialObjectMetadata{}
		o.SetGroupVersionKind(h.kind)
		if err := c.Get(ctx, key, o); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(o.DeepCopy(), client.MergeFromWithOptimisticLock{})
		controllerutil.RemoveFinalizer(o, h.finalizer)
		return c.Patch(ctx, o, patch)
	}))
}
