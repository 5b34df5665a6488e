package charts

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// run takes one pair through the stages.
type run struct {
	t      *testing.T
	fleet  *fleet
	pair   pair
	helm   helm
	pinion pinion
	row    row

	// failing is the newer chart with a hook that fails.
	failing archive
	// generated is asked only about a difference, which spares most charts four renderings.
	generated func() (sets.Set[field], error)
	kept      keptData
	// wanted is what Pinion's cluster should hold after each stage that Helm completed.
	wanted map[stage]snapshot
	// helmFailed is true once Helm's cluster is no reference for further stages.
	helmFailed bool
	// want and got are from the last comparison.
	want, got snapshot
}

func newRun(t *testing.T, f *fleet, p pair) *run {
	hub, err := sandbox.NewClient(f.Config(sandbox.Hub))
	must(t, err)
	failing, err := p.newer.withFailingJob(t.TempDir())
	must(t, err)
	must(t, f.onBoth(t.Context(), (*cluster).markBaseline))
	return &run{
		t: t, fleet: f, pair: p, failing: failing, kept: keptData{}, wanted: map[stage]snapshot{},
		helm:      helm{f.Sandbox, f.reference, p},
		pinion:    pinion{f.Sandbox, hub, f.subject, p},
		row:       row{pair: p, outcomes: map[stage]outcome{}},
		generated: sync.OnceValues(func() (sets.Set[field], error) { return generatedFields(p, f.subject.kubeVersion) }),
	}
}

// allStages stops at the first stage that Pinion does not complete.
func (r *run) allStages(ctx context.Context) {
	p := r.pair
	publishAndReach := func(a archive) error {
		if err := r.pinion.publish(ctx, a); err != nil {
			return err
		}
		return r.pinion.reach(ctx, a)
	}
	for _, s := range []struct {
		stage              stage
		withPinion, byHelm func() error
	}{
		{install, func() error { return publishAndReach(p.older) }, func() error { return r.helm.apply(ctx, p.older) }},
		{upgrade, func() error { return publishAndReach(p.newer) }, func() error {
			if err := r.helm.upgradeCRDs(ctx, p.newer); err != nil {
				return err
			}
			return r.helm.apply(ctx, p.newer)
		}},
		// Pinion's rollback after a success is an upgrade to the older chart.
		{rollback, func() error { return r.pinion.reach(ctx, p.older) }, func() error { return r.helm.apply(ctx, p.older) }},
		{recovery, func() error { return r.recoverWithPinion(ctx) }, func() error { return r.recoverWithHelm(ctx) }},
		{uninstall, func() error { return r.pinion.remove(ctx, v1alpha1.DeletionUninstall) }, func() error { return r.helm.run(ctx, "uninstall") }},
	} {
		if !r.runStage(ctx, s.stage, s.withPinion, s.byHelm) {
			return
		}
	}

	// Helm's cluster has been through an install and an upgrade already, and is compared as it was then.
	r.want, r.got = nil, nil
	if r.judge(ctx, adoption, r.adopt(ctx), r.wanted[install]) {
		r.judge(ctx, adoptedUpgrade, r.pinion.reach(ctx, p.newer), r.wanted[upgrade])
	}
}

// runStage does a stage on both clusters, and reports whether Pinion completed it.
func (r *run) runStage(ctx context.Context, s stage, withPinion, byHelm func() error) bool {
	pinionErr, helmErr := together(withPinion, func() error {
		if r.helmFailed {
			return nil
		}
		return byHelm()
	})
	if helmErr != nil {
		r.helmFailed = true
		r.row.helmFailure = fmt.Errorf("%s: %w", s, helmErr)
		r.t.Log(r.row.helmFailure)
		if pinionErr != nil {
			r.t.Logf("%s: %v", s, pinionErr)
			r.row.outcomes[s] = bothFailed
			return false
		}
	}
	if !r.helmFailed {
		reference, err := r.fleet.reference.snapshot(ctx)
		must(r.t, err)
		r.kept.note(reference, s == upgrade)
		r.wanted[s] = r.kept.over(reference)
	}
	return r.judge(ctx, s, pinionErr, r.wanted[s])
}

// judge records a stage's outcome, and reports whether Pinion completed it. want is nil if Helm did not.
func (r *run) judge(ctx context.Context, s stage, pinionErr error, want snapshot) bool {
	if pinionErr != nil {
		r.t.Errorf("%s: %v", s, pinionErr)
		r.row.outcomes[s] = failed
		return false
	}
	c := comparison{want: want, wantBefore: r.want, gotBefore: r.got, uninstalled: s == uninstall, generated: func(kind, name, path string) bool {
		fields, err := r.generated()
		must(r.t, err)
		return fields.Has(field{kind, name, path})
	}}
	err := eventually(ctx, settleTimeout, func() (err error) {
		if c.got, err = r.fleet.subject.snapshot(ctx); err != nil {
			return err
		}
		if want != nil {
			if faults := c.faults(); len(faults) > 0 {
				return fmt.Errorf("%d differences:\n%s", len(faults), strings.Join(faults[:min(len(faults), 12)], "\n"))
			}
		}
		return r.pinion.checkAtRest(ctx)
	})
	r.want, r.got = c.want, c.got
	switch {
	case err != nil:
		r.t.Errorf("%s: %v", s, err)
		r.row.outcomes[s] = differs
	case want == nil:
		r.row.outcomes[s] = notCompared
	default:
		r.row.outcomes[s] = same
	}
	return true
}

func (r *run) recoverWithPinion(ctx context.Context) error {
	if err := r.pinion.publish(ctx, r.failing); err != nil {
		return err
	}
	status, err := r.pinion.request(ctx, r.failing)
	if err == nil && (!strings.Contains(status.Message, failingJobName) || status.Recovery == nil || status.Recovery.State != v1alpha1.StateSucceeded) {
		return unexpected(status)
	}
	return err
}

func (r *run) recoverWithHelm(ctx context.Context) error {
	if err := r.helm.apply(ctx, r.failing); err == nil || !strings.Contains(err.Error(), failingJobName) {
		return errors.Join(err, errors.New("the upgrade did not end at the failing hook"))
	}
	failed, err := r.fleet.reference.snapshot(ctx)
	if err != nil {
		return err
	}
	r.kept.note(failed, true)
	return r.helm.run(ctx, "rollback", "--force-conflicts")
}

// adopt has Helm install the older chart on Pinion's cluster, and pins that version.
func (r *run) adopt(ctx context.Context) error {
	subject := r.fleet.subject
	must(r.t, r.fleet.onBoth(ctx, (*cluster).wipe))
	if err := (helm{r.fleet.Sandbox, subject, r.pair}).apply(ctx, r.pair.older); err != nil {
		return err
	}
	before, err := subject.pods(ctx)
	if err != nil {
		return err
	}
	status, err := r.pinion.request(ctx, r.pair.older)
	if err != nil {
		return err
	}
	if status.State != v1alpha1.StateSucceeded || status.Reason != v1alpha1.ReasonAdopted {
		return unexpected(status)
	}
	after, err := subject.pods(ctx)
	if gone := before.Difference(after); err == nil && len(gone) > 0 {
		return fmt.Errorf("the adoption replaced %d pods", len(gone))
	}
	return err
}

// cleanUp leaves both clusters fit for the next pair.
func (r *run) cleanUp(ctx context.Context) error {
	if err := r.pinion.remove(ctx, v1alpha1.DeletionUninstall); err != nil {
		r.t.Errorf("the last uninstall: %v", err)
		r.row.outcomes[uninstall] = failed
		if err := r.pinion.remove(ctx, v1alpha1.DeletionKeep); err != nil {
			return err
		}
	}
	return r.fleet.onBoth(ctx, (*cluster).wipe)
}
