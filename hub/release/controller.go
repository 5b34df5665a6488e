// Package release resolves each AddOnRelease's digest, once, and reports
// whether the release can be used. A release with a digest causes no traffic
// to its registry.
package release

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/index"
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/pullsecret"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/internal/version"
)

// workers keeps one slow registry from holding up the others.
const workers = 4

type reconciler struct {
	client  client.Client
	secrets pullsecret.Source

	mu sync.Mutex // guards setbacks
	// setbacks holds, by release name, the look-ups that are backing off.
	setbacks map[string]setback
}

// setback is a failed look-up, and when the next may be made.
type setback struct {
	uid      types.UID
	refusal  *policy.Refusal
	failures int
	next     time.Time
}

// Setup adds the release controller to the manager. Pull Secrets are read from namespace.
func Setup(mgr manager.Manager, namespace string) error {
	r := &reconciler{
		client:   mgr.GetClient(),
		secrets:  pullsecret.Source{Reader: mgr.GetAPIReader(), Namespace: namespace, Where: "the hub"},
		setbacks: map[string]setback{},
	}
	siblings := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, release client.Object) []reconcile.Request {
		return index.Requests(index.Releases(ctx, r.client, index.AddOnOf(release)))
	})
	// A duplicate takes over when the release before it is deleted.
	deletions := predicate.NewPredicateFuncs(func(client.Object) bool { return false })
	deletions.DeleteFunc = nil
	return builder.ControllerManagedBy(mgr).
		Named("release").
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&v1alpha1.AddOnRelease{}).
		Watches(&v1alpha1.AddOnRelease{}, siblings, builder.WithPredicates(deletions)).
		Complete(requeue.OnRace(r))
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	release, err := index.Find[v1alpha1.AddOnRelease](ctx, r.client, req.NamespacedName)
	if err != nil || release == nil {
		r.forget(req.Name)
		return reconcile.Result{}, err
	}
	offer, err := index.Offer(ctx, r.client, release.Spec.AddOn)
	if err != nil {
		return reconcile.Result{}, err
	}

	var result reconcile.Result
	refusal := offer.Duplicate(release)
	if errs := policy.CheckRelease(release); len(errs) > 0 {
		refusal = policy.Refuse(v1alpha1.ReasonInvalidRelease, "%v. Delete this release and create a corrected one", errs.ToAggregate())
	}
	if refusal == nil && release.Spec.Helm.Digest == "" {
		digest, failed := r.resolve(ctx, release)
		if failed == nil {
			return result, r.setDigest(ctx, release, digest)
		}
		refusal, result.RequeueAfter = failed.refusal, max(time.Until(failed.next), time.Millisecond)
	}
	if err := r.report(ctx, release, refusal); err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

// resolve looks the digest up, unless an earlier failure's back-off still runs.
func (r *reconciler) resolve(ctx context.Context, release *v1alpha1.AddOnRelease) (v1alpha1.Digest, *setback) {
	r.mu.Lock()
	last := r.setbacks[release.Name]
	r.mu.Unlock()
	if last.uid != release.UID {
		last = setback{uid: release.UID}
	}
	if time.Now().Before(last.next) {
		return "", &last
	}

	digest, err := r.lookUp(ctx, release)
	if err == nil {
		r.forget(release.Name)
		return digest, nil
	}
	last.failures++
	last.next = time.Now().Add(registry.Backoff(last.failures, err))
	last.refusal = policy.Refuse(cmp.Or(registry.ReasonOf(err), v1alpha1.ReasonRegistryUnavailable), "%v", err)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setbacks[release.Name] = last
	return "", &last
}

func (r *reconciler) lookUp(ctx context.Context, release *v1alpha1.AddOnRelease) (v1alpha1.Digest, error) {
	v, err := version.Parse(release.Spec.Version)
	if err != nil {
		return "", err
	}
	credentials, err := r.secrets.Credentials(ctx, release.Spec.Helm.SecretRef)
	if err != nil {
		return "", err
	}
	return registry.Resolve(ctx, release.Spec.Helm.ChartSource, v, credentials)
}

func (r *reconciler) forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.setbacks, name)
}

func (r *reconciler) setDigest(ctx context.Context, release *v1alpha1.AddOnRelease, digest v1alpha1.Digest) error {
	patch := client.MergeFromWithOptions(release.DeepCopy(), client.MergeFromWithOptimisticLock{})
	release.Spec.Helm.Digest = digest
	if err := r.client.Patch(ctx, release, patch); err != nil {
		return fmt.Errorf("record the digest: %w", err)
	}
	return r.report(ctx, release, nil)
}

// report writes the status of a release that is usable unless refusal says otherwise.
func (r *reconciler) report(ctx context.Context, release *v1alpha1.AddOnRelease, refusal *policy.Refusal) error {
	before := release.Status.DeepCopy()
	write := conditions.For(&release.Status.Observed, release.Generation, time.Now())
	if refusal != nil {
		write.Summarize(conditions.Waiting(refusal.Reason), refusal.Reason, refusal.Message)
	} else {
		write.Summarize(conditions.Ready, v1alpha1.ReasonResolved, "clusters get the chart with digest "+string(release.Spec.Helm.Digest))
	}
	if equality.Semantic.DeepEqual(before, &release.Status) {
		return nil
	}
	if err := r.client.Status().Update(ctx, release); err != nil {
		return fmt.Errorf("write the release's status: %w", err)
	}
	return nil
}
