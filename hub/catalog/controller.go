package catalog

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/autoupgrade"
	"github.com/pinion-fleet/pinion/hub/discovery"
	"github.com/pinion-fleet/pinion/hub/klusterlet"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/policy"
)

type reconciler struct {
	client      client.Client
	live        client.Reader
	discoveries *discovery.Reports
	refusals    *autoupgrade.Refusals
	// pace makes a wave of reports cost a few counts and writes, and not one each.
	pace     requeue.Pace
	catalogs index.Fresh[v1alpha1.AddOnCatalog, *v1alpha1.AddOnCatalog]
}

// Setup adds the catalog controller to the manager.
func Setup(mgr manager.Manager, discoveries *discovery.Reports, refusals *autoupgrade.Refusals) error {
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), discoveries: discoveries, refusals: refusals}
	return builder.ControllerManagedBy(mgr).
		Named("catalog").
		For(&v1alpha1.AddOnCatalog{}, builder.WithPredicates(requeue.Edited)).
		Watches(&v1alpha1.AddOnRelease{}, requeue.AddOnAfter(0)).
		Watches(&v1alpha1.AddOnPin{}, requeue.AddOnAt(r.pace.Delay)).
		Watches(&v1alpha1.AddOnRollout{}, autoupgrade.Targets()).
		WatchesRawSource(discoveries.Changes()).
		WatchesRawSource(refusals.Changes()).
		Complete(requeue.OnRace(r))
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	req.Name = v1alpha1.BaseAddOn(req.Name) // a catalog that is named after an instance has no effect
	releases, err := index.Releases(ctx, r.client, req.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	pins, err := index.PinsWithInstances(ctx, r.client, req.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	r.pace.Worked(len(pins))
	catalog, err := r.catalogs.Find(ctx, r.client, r.live, req.NamespacedName)
	if err != nil || (catalog == nil && len(releases)+len(pins) == 0) {
		return reconcile.Result{}, err
	}
	if catalog == nil {
		catalog = &v1alpha1.AddOnCatalog{ObjectMeta: metav1.ObjectMeta{Name: req.Name}}
		if err := r.client.Create(ctx, catalog); err != nil {
			return reconcile.Result{}, fmt.Errorf("create the catalog: %w", err)
		}
	}
	rollouts, err := autoupgrade.Rollouts(ctx, r.client, req.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	now := time.Now()
	offered := policy.NewReleaseSet(req.Name, releases)
	status := summarize(catalog, offered, pins, now)
	status.SpentVersions = autoupgrade.Spent(catalog, rollouts)
	reportAutomation(&status.Observed, catalog, r.discoveries.Of(catalog), r.refusals.Of(req.Name), now)
	reportSignatures(&status.Observed, catalog, offered, pins, now)
	var result reconcile.Result
	if req.Name == v1alpha1.KlusterletName {
		if status.HubVersion, err = klusterlet.HubVersion(ctx, r.live, catalog.Status.HubVersion); err != nil {
			return reconcile.Result{}, err
		}
		result.RequeueAfter = klusterlet.HubVersionInterval
	}
	status.Recommended = recommend(&v1alpha1.AddOnCatalog{ObjectMeta: catalog.ObjectMeta, Spec: catalog.Spec, Status: status}, offered)
	if equality.Semantic.DeepEqual(catalog.Status, status) {
		return result, nil
	}
	catalog.Status = status
	if err := r.client.Status().Update(ctx, catalog); err != nil {
		return reconcile.Result{}, fmt.Errorf("write the catalog's status: %w", err)
	}
	r.catalogs.Wrote(catalog)
	return result, nil
}
