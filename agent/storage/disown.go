package storage

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// klusterletOwner is the kind by which OCM's klusterlet marks the objects that it may delete.
const klusterletOwner = "AppliedManifestWork"

// OwnedByKlusterlet reports whether OCM deletes an object when a version lacks it.
func OwnedByKlusterlet(o metav1.Object) bool {
	return slices.ContainsFunc(o.GetOwnerReferences(), isKlusterlet)
}

func isKlusterlet(owner metav1.OwnerReference) bool { return owner.Kind == klusterletOwner }

// Disown takes the klusterlet off the owners of those of an add-on's objects that are
// protected or among its holders, so that OCM deletes none when a version lacks it.
//
// The hub asks the klusterlet for the same. That does it only as part of applying an
// object, and so never for one whose manifest the cluster refuses.
func Disown(ctx context.Context, c client.Client, objects, holders []kubeobj.Ref) error {
	for _, name := range objects {
		if !name.Protected() && !slices.Contains(holders, name) {
			continue
		}
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return disown(ctx, c, name) })
		// The klusterlet cannot read or delete such a resource either, and the step may be what repairs its webhook.
		if err != nil && !Unconvertible(name, err) {
			return fmt.Errorf("OCM could delete %s, on which data depends, and its owner reference to an %s cannot be removed: %w", name, klusterletOwner, err)
		}
	}
	return nil
}

func disown(ctx context.Context, c client.Client, name kubeobj.Ref) error {
	o, err := kubeobj.GetMetadata(ctx, c, name)
	if o == nil {
		return err
	}
	before := o.DeepCopy()
	o.OwnerReferences = slices.DeleteFunc(o.OwnerReferences, isKlusterlet)
	if len(o.OwnerReferences) == len(before.OwnerReferences) {
		return nil
	}
	return c.Patch(ctx, o, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
