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

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Run takes Pinion's finalizer off every pin, and names each one to out. One
// pin's failure does not keep it from the others.
func Run(ctx context.Context, config *rest.Config, out io.Writer) error {
	c, err := client.New(config, client.Options{})
	if err != nil {
		return fmt.Errorf("connect to the hub cluster: %w", err)
	}
	pins := &metav1.PartialObjectMetadataList{}
	pins.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AddOnPinList"))
	if err := c.List(ctx, pins); err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("list pins: %w", err)
	}
	var errs []error
	for i := range pins.Items {
		pin := &pins.Items[i]
		if !controllerutil.ContainsFinalizer(pin, v1alpha1.UninstallFinalizer) {
			continue
		}
		key := client.ObjectKeyFromObject(pin)
		if err := release(ctx, c, key); err != nil {
			errs = append(errs, fmt.Errorf("release the pin %s: %w", key, err))
			continue
		}
		fmt.Fprintf(out, "Released the pin %s\n", key)
	}
	return errors.Join(errs...)
}

func release(ctx context.Context, c client.Client, key client.ObjectKey) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pin := &metav1.PartialObjectMetadata{}
		pin.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AddOnPin"))
		if err := c.Get(ctx, key, pin); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(pin.DeepCopy(), client.MergeFromWithOptimisticLock{})
		controllerutil.RemoveFinalizer(pin, v1alpha1.UninstallFinalizer)
		return c.Patch(ctx, pin, patch)
	}))
}
