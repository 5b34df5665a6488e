// Package owner makes a deletion in Git take effect on the pins, releases and profiles that
// a GitOps tool owns: a deleted field goes, and a deleted release, or a config
// that it names, goes once it is unused.
// It edits only metadata, and so moves no cluster.
package owner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
)

type reconciler struct {
	client client.Client
	live   client.Reader
}

// Setup adds the controllers to the manager. Its cache must hold the three kinds as [index.OwnerCache] says.
func Setup(mgr manager.Manager) error {
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader()}
	hasSharedFields := predicate.NewPredicateFuncs(func(o client.Object) bool { return gitops.ExclusiveFields(o) != nil })
	deletedReleases := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, user client.Object) (requests []reconcile.Request) {
		addOns := []string{user.GetName()}
		if p, isProfile := user.(*v1alpha1.AddOnProfile); isProfile {
			addOns = new(profile.SourceOf(p)).Names()
		}
		for _, addOn := range addOns {
			releases, err := index.Releases(ctx, r.client, addOn)
			requests = append(requests, index.Requests(slices.DeleteFunc(releases, func(release v1alpha1.AddOnRelease) bool { return release.DeletionTimestamp == nil }), err)...)
		}
		return requests
	})
	return errors.Join(
		configReconciler{r, v1alpha1.ConfigTemplate}.setup(mgr),
		configReconciler{r, v1alpha1.ConfigDeployment}.setup(mgr),
		builder.ControllerManagedBy(mgr).Named("git-pin").
			For(&v1alpha1.AddOnPin{}, builder.WithPredicates(hasSharedFields)).
			Complete(requeue.OnRace(reconcile.AsReconciler(r.client, fieldsReconciler[*v1alpha1.AddOnPin]{r}))),
		builder.ControllerManagedBy(mgr).Named("git-profile").
			For(&v1alpha1.AddOnProfile{}, builder.WithPredicates(hasSharedFields)).
			Complete(requeue.OnRace(reconcile.AsReconciler(r.client, fieldsReconciler[*v1alpha1.AddOnProfile]{r}))),
		builder.ControllerManagedBy(mgr).Named("git-release").
			For(&v1alpha1.AddOnRelease{}).
			Watches(&v1alpha1.AddOnPin{}, deletedReleases).
			Watches(&v1alpha1.AddOnProfile{}, deletedReleases, builder.WithPredicates(requeue.Edited)).
			Complete(requeue.OnRace(reconcile.AsReconciler(r.client, releaseReconciler{r}))),
	)
}

// fieldsReconciler is for the kinds that need no finalizer.
type fieldsReconciler[T client.Object] struct{ *reconciler }

func (r fieldsReconciler[T]) Reconcile(ctx context.Context, o T) (reconcile.Result, error) {
	return reconcile.Result{}, r.patchMetadata(ctx, o, o.GetFinalizers())
}

type releaseReconciler struct{ *reconciler }

func (r releaseReconciler) Reconcile(ctx context.Context, release *v1alpha1.AddOnRelease) (reconcile.Result, error) {
	inUse, err := r.needsFinalizer(ctx, release)
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, r.setInUse(ctx, release, inUse)
}

// setInUse puts the in-use finalizer on an object, or takes it off.
func (r *reconciler) setInUse(ctx context.Context, o client.Object, inUse bool) error {
	wanted := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Finalizers: slices.Clone(o.GetFinalizers())}}
	switch {
	case !inUse:
		controllerutil.RemoveFinalizer(wanted, v1alpha1.InUseFinalizer)
	case o.GetDeletionTimestamp() == nil:
		controllerutil.AddFinalizer(wanted, v1alpha1.InUseFinalizer)
	}
	return r.patchMetadata(ctx, o, wanted.Finalizers)
}

// needsFinalizer reports whether a release needs the finalizer. A tool prunes a release before it
// applies the pins that leave it, and would never get to those if admission refused the prune.
func (r *reconciler) needsFinalizer(ctx context.Context, release *v1alpha1.AddOnRelease) (bool, error) {
	if release.DeletionTimestamp == nil {
		return gitops.Owner(release) != "", nil
	}
	releases, errReleases := index.ReleaseSet(ctx, r.client, release.Spec.AddOn)
	pins, errPins := index.PinsWithInstances(ctx, r.client, release.Spec.AddOn)
	if err := errors.Join(errReleases, errPins); err != nil || (releases.Duplicate(release) == nil && len(policy.Users(release, pins)) > 0) {
		return true, err
	}
	// The cache may lack a pin that was admitted a moment ago, and profiles count too.
	users, err := index.LiveUsers(ctx, r.live, release)
	return users.Any(), err
}

// patchMetadata sets an object's finalizers, and makes its GitOps tool the only manager of the fields that the tool applies.
func (r *reconciler) patchMetadata(ctx context.Context, o client.Object, finalizers []string) error {
	entries := gitops.ExclusiveFields(o)
	if entries == nil && slices.Equal(finalizers, o.GetFinalizers()) {
		return nil
	}
	patch := client.MergeFromWithOptions(o.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	o.SetFinalizers(finalizers)
	if entries != nil {
		o.SetManagedFields(entries)
	}
	if err := r.client.Patch(ctx, o, patch); err != nil {
		return fmt.Errorf("write the finalizers and managed fields of %s: %w", o.GetName(), err)
	}
	return nil
}
