package ocmaddon

import (
	"context"
	"fmt"
	"slices"
	"time"

	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/index"
)

// managementReconciler keeps a ClusterManagementAddOn for each add-on that has a
// Helm release. Any other add-on brings its own.
type managementReconciler struct {
	client client.Client
	live   client.Reader
}

func setupManagement(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("clustermanagementaddon").
		For(&addonv1beta1.ClusterManagementAddOn{}).
		Watches(&v1alpha1.AddOnRelease{}, requeue.AddOnAfter(0)).
		Watches(&addonv1beta1.ManagedClusterAddOn{}, requeue.AddOnAfter(time.Second)).
		Complete(requeue.OnRace(&managementReconciler{client: mgr.GetClient(), live: mgr.GetAPIReader()}))
}

func (r *managementReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if v1alpha1.InstanceOf(req.Name) != "" {
		return reconcile.Result{}, nil // OCM knows an add-on once on each cluster, so an instance is not shown to it
	}
	releases, err := index.Releases(ctx, r.client, req.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	management, err := index.Find[addonv1beta1.ClusterManagementAddOn](ctx, r.client, req.NamespacedName)
	switch {
	case err != nil:
	case management == nil && slices.ContainsFunc(releases, func(r v1alpha1.AddOnRelease) bool { return r.Spec.Helm != nil }):
		err = r.create(ctx, req.Name)
	case management != nil && len(releases) == 0 && created(management):
		err = r.deleteIfUnused(ctx, management)
	}
	return reconcile.Result{}, err
}

func (r *managementReconciler) create(ctx context.Context, name string) error {
	err := r.client.Create(ctx, &addonv1beta1.ClusterManagementAddOn{
		ObjectMeta: createdMeta("", name),
		Spec: addonv1beta1.ClusterManagementAddOnSpec{
			AddOnMeta:       addonv1beta1.AddOnMeta{DisplayName: name, Description: "Installed by Pinion: see its AddOnPins"},
			InstallStrategy: addonv1beta1.InstallStrategy{Type: addonv1beta1.AddonInstallStrategyManual},
		},
	})
	if err != nil {
		return fmt.Errorf("create the ClusterManagementAddOn: %w", err)
	}
	return nil
}

// deleteIfUnused waits for the last ManagedClusterAddOn to go, because OCM would
// collect those that remain, whoever made them.
func (r *managementReconciler) deleteIfUnused(ctx context.Context, management *addonv1beta1.ClusterManagementAddOn) error {
	var users addonv1beta1.ManagedClusterAddOnList
	if err := r.live.List(ctx, &users, client.MatchingFields{"metadata.name": management.Name}, client.Limit(1)); err != nil {
		return fmt.Errorf("list ManagedClusterAddOns: %w", err)
	}
	if len(users.Items) > 0 || users.Continue != "" {
		return nil
	}
	if err := r.client.Delete(ctx, management, client.Preconditions{UID: &management.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the ClusterManagementAddOn: %w", err)
	}
	return nil
}
