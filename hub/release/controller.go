// Package release resolves each AddOnRelease's digest, once, and reports
// whether the release can be used. If its catalog has signers, that takes a trusted
// signature (signatures.go). It then pulls the chart, once, to record what that
// contains (contents.go). From then on a usable release causes no traffic to its registry.
package release

import (
	"cmp"
	"context"
	"errors"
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
	"github.com/pinion-fleet/pinion/hub/requeue"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/internal/version"
)

// workers keeps one slow registry from holding up the others.
const workers = 4

type reconciler struct {
	client  client.Client
	live    client.Reader
	secrets registry.Secrets
	sources *registry.Client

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
func Setup(mgr manager.Manager, namespace string, sources *registry.Client) error {
	r := &reconciler{
		client:   mgr.GetClient(),
		live:     mgr.GetAPIReader(),
		secrets:  registry.Secrets{Reader: mgr.GetAPIReader(), Namespace: namespace, Where: "the hub"},
		sources:  sources,
		setbacks: map[string]setback{},
	}
	siblings := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, release client.Object) []reconcile.Request {
		return index.Requests(index.Releases(ctx, r.client, index.AddOnOf(release)))
	})
	// A duplicate takes over when the release before it is deleted.
	deletions := predicate.NewPredicateFuncs(func(client.Object) bool { return false })
	deletions.DeleteFunc = nil
	build := builder.ControllerManagedBy(mgr).
		Named("release").
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&v1alpha1.AddOnRelease{}).
		Watches(&v1alpha1.AddOnRelease{}, siblings, builder.WithPredicates(deletions))
	for _, resource := range ocmconfig.Resources {
		build.Watches(ocmconfig.Metadata(resource), handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return index.Requests(index.ReleasesNaming(ctx, r.client, ocmconfig.Reference(resource, o.GetNamespace(), o.GetName())))
		}))
	}
	return errors.Join(watchSigners(build, r.client).Complete(requeue.OnRace(r)), setupSignatures(mgr, r.secrets, sources), setupContents(mgr, r.secrets, sources))
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	release, err := index.Find[v1alpha1.AddOnRelease](ctx, r.client, req.NamespacedName)
	if err != nil || release == nil {
		r.forget(req.Name)
		return reconcile.Result{}, err
	}
	releases, err := index.ReleaseSet(ctx, r.client, release.Spec.AddOn)
	if err != nil {
		return reconcile.Result{}, err
	}

	var result reconcile.Result
	refusal := releases.Duplicate(release)
	if errs := policy.CheckRelease(release); len(errs) > 0 {
		refusal = policy.Refuse(v1alpha1.ReasonInvalidRelease, "%v. Delete this release and create a corrected one", errs.ToAggregate())
	}
	switch {
	case refusal != nil:
	case len(release.Spec.Configs) > 0:
		if refusal, err = r.checkConfigs(ctx, release); err != nil {
			return result, err
		}
	case release.Spec.Helm != nil && release.Spec.Helm.Digest == "":
		digest, failed := r.resolve(ctx, release)
		if failed != nil {
			refusal, result = failed.refusal, requeue.At(failed.next)
		} else if err := r.record(ctx, release, &release.Spec.Helm.Digest, digest); err != nil {
			return result, err
		}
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
	return r.sources.Resolve(ctx, release.Spec.Helm.ChartSource, v, credentials)
}

func (r *reconciler) forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.setbacks, name)
}

// checkConfigs records the digest of a release's configs, and later notices an
// edit that got past admission.
func (r *reconciler) checkConfigs(ctx context.Context, release *v1alpha1.AddOnRelease) (*policy.Refusal, error) {
	digest, refusal, err := index.ConfigsDigest(ctx, r.live, release)
	switch {
	case err != nil || refusal != nil || digest == release.Spec.ConfigsDigest:
		return refusal, err
	case release.Spec.ConfigsDigest == "":
		return nil, r.record(ctx, release, &release.Spec.ConfigsDigest, digest)
	default:
		return policy.Refuse(v1alpha1.ReasonConfigChanged,
			"its configs have been edited since it was made. Undo the edit, or accept it by setting spec.configsDigest to %s", digest), nil
	}
}

// record sets one of the release's digests.
func (r *reconciler) record(ctx context.Context, release *v1alpha1.AddOnRelease, field *v1alpha1.Digest, digest v1alpha1.Digest) error {
	patch := client.MergeFromWithOptions(release.DeepCopy(), client.MergeFromWithOptimisticLock{})
	*field = digest
	if err := r.client.Patch(ctx, release, patch); err != nil {
		return fmt.Errorf("record the digest: %w", err)
	}
	return nil
}

// report writes the status of a release that is usable unless refusal, or the verdict on its signatures, says otherwise.
func (r *reconciler) report(ctx context.Context, release *v1alpha1.AddOnRelease, refusal *policy.Refusal) error {
	trust, err := trustOf(ctx, r.client, r.secrets.Namespace, release.Spec.AddOn)
	if err != nil {
		return err
	}
	before := release.Status.DeepCopy()
	if !trust.Stands(release.Status.Signature) {
		release.Status.Signature = nil
	}
	refusal = cmp.Or(refusal, policy.Unverified(release, trust.Signers()))
	write := conditions.For(&release.Status.Observed, release.Generation, time.Now())
	switch {
	case refusal != nil:
		write.Summarize(conditions.Waiting(refusal.Reason), refusal.Reason, refusal.Message)
	case release.DeletionTimestamp != nil:
		write.Summarize(conditions.Ready, v1alpha1.ReasonResolved, "it has been deleted, and goes once no cluster runs it, and no pin or profile names it")
	default:
		write.Summarize(conditions.Ready, v1alpha1.ReasonResolved, "clusters can be pinned to this version")
	}
	if equality.Semantic.DeepEqual(before, &release.Status) {
		return nil
	}
	if err := r.client.Status().Update(ctx, release); err != nil {
		return fmt.Errorf("write the release's status: %w", err)
	}
	return nil
}
