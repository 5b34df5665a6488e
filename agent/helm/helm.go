// Package helm delivers add-ons with the Helm SDK, so hooks run and `helm list`
// shows each release.
//
// It departs from Helm where Helm would break a promise of Pinion's: the
// agent's own health check is the waiter; CRDs are upgraded but never
// downgraded; data is never deleted, directly or through an owner (removal.go);
// a generated key stays with its volume (keys.go); a recovery takes back only
// the attempt (undo.go); a chart that renders nothing is refused; and the last
// good revision is never pruned.
//
// Helm is never given a context that can end, because it would return while it
// went on applying. A step stops in the waiter instead.
package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pullsecret"
	"github.com/pinion-fleet/pinion/internal/values"
)

// requestTimeout bounds each request that Helm makes, none of which is a watch.
const requestTimeout = time.Minute

// Delivery is the Helm delivery for one cluster. It is safe for concurrent use
// on different releases.
type Delivery struct {
	config    *rest.Config
	client    client.Client
	clientset kubernetes.Interface
	dynamic   dynamic.Interface
	charts    charts
}

var _ delivery.Charts = (*Delivery)(nil)

// New returns a Delivery that keeps pulled charts in cacheDir.
func New(config *rest.Config, c client.Client, secrets pullsecret.Source, cacheDir string) (*Delivery, error) {
	kube.ManagedFieldsManager = delivery.HelmManager
	config = rest.CopyConfig(config)
	// The API server's warnings can quote values.
	config.Timeout, config.WarningHandlerWithContext = requestTimeout, rest.NoWarnings{}
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("set up Helm: %w", err)
	}
	untyped, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("set up Helm: %w", err)
	}
	return &Delivery{config: config, client: c, clientset: clientset, dynamic: untyped, charts: charts{dir: cacheDir, secrets: secrets}}, nil
}

// Fetch pulls the order's chart unless it is cached.
func (d *Delivery) Fetch(ctx context.Context, order *v1alpha1.AddOnOrderSpec) error {
	_, err := d.charts.get(ctx, order)
	return err
}

// Apply installs or upgrades the release. It renders the chart first, so that
// a chart or values that cannot work change nothing at all.
func (d *Delivery) Apply(ctx context.Context, step delivery.Step) error {
	archive, err := d.charts.get(ctx, step.Order)
	if err != nil {
		return err
	}
	s, err := d.begin(ctx, step, step.Order.Version)
	if err != nil {
		return err
	}
	upgrade := s.history.everDeployed()
	plan, err := s.render(archive, upgrade)
	if err != nil {
		return err
	}
	if err := s.prepare(plan, upgrade); err != nil {
		return err
	}
	// Rendering has changed the first copy of the chart.
	chart, err := load(archive, step.Order.Version)
	if err != nil {
		return err
	}

	if upgrade {
		s.clientSide = !appliedServerSide(s.last)
		run := action.NewUpgrade(s.config)
		run.Namespace, run.ResetValues, run.ForceConflicts = step.At.Namespace, true, !s.clientSide
		_, err = run.Run(step.At.ReleaseName, chart, step.Values)
		return s.end(err)
	}
	run := action.NewInstall(s.config)
	run.Namespace, run.ReleaseName = step.At.Namespace, step.At.ReleaseName
	run.Replace, run.SkipCRDs, run.ForceConflicts = true, true, true
	run.TakeOwnership = step.Order.AdoptFrom != ""
	_, err = run.Run(chart, step.Values)
	return s.end(err)
}

// Verify waits for the release's workloads.
func (*Delivery) Verify(ctx context.Context, step delivery.Step, installed *delivery.Installed) error {
	return step.Await(ctx, installed.Objects, health.Healthy)
}

// Restore rolls back to a stored revision.
func (d *Delivery) Restore(ctx context.Context, step delivery.Step, to delivery.Revision, version v1alpha1.Version) error {
	s, err := d.begin(ctx, step, version)
	if err != nil {
		return err
	}
	target, err := d.revision(step.At, numberOf(to))
	if errors.Is(err, errNoRevision) || (err == nil && revisionOf(target) != to) {
		return delivery.Fail(v1alpha1.ReasonApplyFailed,
			"revision %d of the Helm release %s has been deleted. Pin the version you want, and retry", numberOf(to), step.At)
	}
	if err != nil {
		return err
	}
	s.clientSide, s.restoring = !appliedServerSide(target), true
	if s.next, err = s.decodeWithHooks(target.Manifest, target.Hooks); err != nil {
		return s.classify(err)
	}
	if step.Undoing {
		if err := s.planUndo(target); err != nil {
			return s.classify(err)
		}
	}
	run := action.NewRollback(s.config)
	run.Version, run.ForceConflicts = target.Version, !s.clientSide
	return s.end(run.Run(step.At.ReleaseName))
}

// ValuesOf returns a stored revision's values, or nil if it is gone.
func (d *Delivery) ValuesOf(_ context.Context, at v1alpha1.Location, revision delivery.Revision) (values.Values, error) {
	release, err := d.revision(at, numberOf(revision))
	if errors.Is(err, errNoRevision) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return release.Config, nil
}

// Tidy deletes what earlier revisions left behind, if the latest one is
// deployed, and then the revisions that are no longer needed.
func (d *Delivery) Tidy(ctx context.Context, step delivery.Step, lastGood delivery.Revision) error {
	at := step.At
	all, err := d.history(ctx, at)
	if err != nil || len(all) == 0 {
		return err
	}
	good := numberOf(lastGood)
	// After a clean step from the last good revision, Helm has pruned everything itself.
	since := slices.DeleteFunc(slices.Clone(all), func(e entry) bool { return e.number < good })
	clean := len(since) == 1 || (len(since) == 2 && since[0].number == good)
	if all[len(all)-1].status == common.StatusDeployed && !clean {
		s, err := d.begin(ctx, step, "")
		if err != nil || s.last == nil { // someone may have uninstalled it since the list
			return err
		}
		if _, err := s.deleteAll(since, s.last.Version); err != nil {
			return err
		}
	}
	return d.prune(ctx, at, all, good)
}

// appliedServerSide reports how Helm will apply after this revision: a release
// keeps its method.
func appliedServerSide(release *releasev1.Release) bool {
	return release.ApplyMethod == string(releasev1.ApplyMethodServerSideApply)
}
