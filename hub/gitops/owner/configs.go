package owner

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
)

// configReconciler keeps OCM's configs of one kind, if a tool prunes them, until no release names them.
// A revert in Git prunes a config while clusters still run its release. If admission refused that
// deletion, the tool would stall before it moved the pins back.
type configReconciler struct {
	*reconciler
	resource v1alpha1.ConfigResource
}

func (r configReconciler) setup(mgr manager.Manager) error {
	configsOfRelease := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, release client.Object) (requests []reconcile.Request) {
		for _, ref := range release.(*v1alpha1.AddOnRelease).Spec.Configs {
			if ref.Resource == r.resource {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}})
			}
		}
		return requests
	})
	return builder.ControllerManagedBy(mgr).Named("git-"+string(r.resource)).
		For(ocmconfig.Metadata(r.resource)).
		Watches(&v1alpha1.AddOnRelease{}, configsOfRelease).
		Complete(requeue.OnRace(r))
}

func (r configReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	config := ocmconfig.Metadata(r.resource)
	if err := r.client.Get(ctx, req.NamespacedName, config); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	releases, err := index.ReleasesNaming(ctx, r.client, ocmconfig.Reference(r.resource, req.Namespace, req.Name))
	if err != nil || (len(releases) == 0 && !controllerutil.ContainsFinalizer(config, v1alpha1.InUseFinalizer)) {
		return reconcile.Result{}, err
	}
	// The cache lacks the managed fields.
	config = ocmconfig.Metadata(r.resource)
	if err := r.live.Get(ctx, req.NamespacedName, config); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	config.SetGroupVersionKind(ocmconfig.Metadata(r.resource).GroupVersionKind())
	inUse := len(releases) > 0 && (config.DeletionTimestamp != nil || gitops.IsPrunable(config))
	var result reconcile.Result
	if inUse && config.DeletionTimestamp != nil && config.Namespace != "" {
		// A config never holds up the deletion of its namespace, which the hub does not watch.
		namespace, err := index.Find[corev1.Namespace](ctx, r.live, client.ObjectKey{Name: config.Namespace})
		if err != nil {
			return result, err
		}
		inUse = namespace != nil && namespace.DeletionTimestamp == nil
		result.RequeueAfter = time.Minute
	}
	return result, r.setInUse(ctx, config, inUse)
}
