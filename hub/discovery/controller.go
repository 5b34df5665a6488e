package discovery

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// workers keeps one slow source from holding up the others.
const workers = 4

type reconciler struct {
	client  client.Client
	live    client.Reader
	secrets registry.Secrets
	sources *registry.Client
	reports *Reports
}

// Setup adds the discovery controller to the manager. Pull Secrets are read from namespace.
func Setup(mgr manager.Manager, namespace string, sources *registry.Client) (*Reports, error) {
	r := &reconciler{
		client:  mgr.GetClient(),
		live:    mgr.GetAPIReader(),
		secrets: registry.Secrets{Reader: mgr.GetAPIReader(), Namespace: namespace, Where: "the hub"},
		sources: sources,
		reports: &Reports{listings: map[string]listing{}},
	}
	return r.reports, builder.ControllerManagedBy(mgr).
		Named("discovery").
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&v1alpha1.AddOnCatalog{}).
		Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	catalog, err := index.Find[v1alpha1.AddOnCatalog](ctx, r.client, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if catalog == nil || catalog.Spec.Discover == nil || policy.Suspended(catalog) != nil {
		r.reports.forget(req.Name)
		return reconcile.Result{}, nil
	}
	last, _ := r.reports.last(catalog)
	if wait := time.Until(last.next); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}

	wait := v1alpha1.DefaultDiscoveryInterval
	if interval := catalog.Spec.Discover.Interval; interval != nil {
		wait = interval.Duration
	}
	if last.report, err = r.discover(ctx, catalog); err == nil {
		last.failures = 0
	} else {
		last.failures++
		wait = registry.Backoff(last.failures, err)
	}
	if ctx.Err() != nil {
		// A listing that the hub's shutdown cut short says nothing about the source.
		return reconcile.Result{}, ctx.Err()
	}
	last.next = time.Now().Add(wait)
	r.reports.record(catalog.Name, last)
	return reconcile.Result{RequeueAfter: wait}, nil
}

// discover lists the source and creates what is missing. An error comes with its report.
func (r *reconciler) discover(ctx context.Context, catalog *v1alpha1.AddOnCatalog) (Report, error) {
	listed, err := r.list(ctx, catalog.Spec.Discover.ChartSource)
	if err != nil {
		return Report{Reason: cmp.Or(registry.ReasonOf(err), v1alpha1.ReasonRegistryUnavailable), Message: err.Error()}, err
	}
	report, err := r.create(ctx, catalog, listed)
	if err != nil {
		return Report{Reason: v1alpha1.ReasonReleaseRefused, Message: err.Error()}, err
	}
	return report, nil
}

func (r *reconciler) list(ctx context.Context, source v1alpha1.ChartSource) ([]v1alpha1.Version, error) {
	credentials, err := r.secrets.Credentials(ctx, source.SecretRef)
	if err != nil {
		return nil, err
	}
	return r.sources.List(ctx, source, credentials)
}

// create goes on past a release that is refused, and returns the first refusal.
func (r *reconciler) create(ctx context.Context, catalog *v1alpha1.AddOnCatalog, listed []v1alpha1.Version) (Report, error) {
	cached, err := index.ReleaseSet(ctx, r.client, catalog.Name)
	if err != nil {
		return Report{}, err
	}
	if missing, report := decide(catalog.Spec.Discover, listed, cached); len(missing) == 0 {
		return report, nil
	}
	// The cache may lack a release that was made a moment ago.
	releases, err := index.LiveReleases(ctx, r.live, catalog.Name)
	if err != nil {
		return Report{}, err
	}
	missing, report := decide(catalog.Spec.Discover, listed, policy.NewReleaseSet(catalog.Name, releases))
	var refused error
	for _, release := range missing {
		switch err := r.client.Create(ctx, release); {
		case err == nil:
			log.FromContext(ctx).Info("Discovered a version", "release", release.Name)
		case apierrors.IsAlreadyExists(err):
			refused = cmp.Or(refused, fmt.Errorf("the name %s is taken by another release: create that of %s under a different name", release.Name, release.Spec.Version))
		case apierrors.IsInvalid(err):
			refused = cmp.Or(refused, err)
		default:
			return Report{}, fmt.Errorf("create the release %s: %w", release.Name, err)
		}
	}
	return report, refused
}
