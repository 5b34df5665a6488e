package agent

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// progressingGrace is how long an add-on at rest may be short of ready pods, with
// nothing known to be wrong, before it is unhealthy. That keeps an add-on that is scaling up from being reported as
// unhealthy.
const progressingGrace = 5 * time.Second

// crdInterval is the time between looks at CRDs that a later version left behind.
const crdInterval = 30 * time.Second

var (
	healthy      = &v1alpha1.Health{Reason: v1alpha1.ReasonHealthy}
	notInstalled = &v1alpha1.Health{Reason: v1alpha1.ReasonNotInstalled, Message: "the add-on is not installed"}
)

func unhealthy(why string) *v1alpha1.Health {
	return &v1alpha1.Health{Reason: v1alpha1.ReasonUnhealthy, Message: why}
}

func unknown(why string) *v1alpha1.Health {
	return &v1alpha1.Health{Reason: v1alpha1.ReasonHealthUnknown, Message: why}
}

func healthOf(report health.Report) *v1alpha1.Health {
	switch {
	case report.Level == health.Met:
		return healthy
	case report.Unknown:
		return unknown(report.Message)
	default:
		return unhealthy(report.Message)
	}
}

// watchConfig is what the watch between steps takes from the order. The watch starts
// again when any of it changes.
type watchConfig struct {
	pin       types.UID
	delivered *v1alpha1.Delivered
	checks    []v1alpha1.HealthCheck
	ignored   []v1alpha1.IgnoredFields
}

func watchConfigOf(order *v1alpha1.AddOnOrderSpec) watchConfig {
	return watchConfig{pin: order.Pin.UID, delivered: order.Delivered, checks: order.HealthChecks, ignored: order.IgnoreDrift}
}

// watchBetweenSteps keeps the add-on's health and drift current between steps, until
// ctx ends. It starts over whenever someone else changes the Helm release.
func (a *addOn) watchBetweenSteps(ctx context.Context, st *state, config watchConfig) {
	revisions := a.followRevisions(ctx, st.view().record.Site)
	for changed := revisions.next(ctx); changed; {
		var installed *delivery.Installed
		if retryUntilDone(ctx, func() (err error) {
			if installed, err = a.installedAt(ctx, st.view().record); err != nil && ctx.Err() == nil {
				st.update(func(v *view) { v.health = unknown(err.Error()) })
			}
			return err
		}) != nil {
			return
		}
		round, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(a.driftWatch(round, st, config, installed))
		if installed != nil {
			installed = &delivery.Installed{Version: installed.Version, Objects: installed.Objects, Hooks: installed.Hooks, Problem: installed.Problem}
		}
		running.Go(func() { a.watchHealth(round, st, config.checks, installed) })
		changed = revisions.next(ctx)
		stop()
		running.Wait()
	}
}

// watchUnpinned tells the hub what runs on after its pin has gone, until ctx ends.
func (w *worker) watchUnpinned(ctx context.Context) {
	r := w.state.view().record
	if r.Site.Delivery != v1alpha1.DeliveryHelm || len(r.Attempts) == 0 {
		w.heartbeat.removeUnpinned(w.name)
		return
	}
	for revisions := w.followRevisions(ctx, r.Site); revisions.next(ctx); {
		_ = retryUntilDone(ctx, func() error { // it fails only when ctx ends
			installed, err := w.installedAt(ctx, r)
			if installed != nil {
				w.heartbeat.addUnpinned(w.name, installed.Version)
			} else if err == nil {
				w.heartbeat.removeUnpinned(w.name)
			}
			return err
		})
	}
}

// revisions follows the revisions of a Helm release.
type revisions struct {
	read   delivery.Marks
	events chan struct{}
	// seen is nil before the first read.
	seen map[string]string
}

func (s *spoke) followRevisions(ctx context.Context, site v1alpha1.Site) *revisions {
	r := &revisions{events: make(chan struct{}, 1), read: func() (map[string]string, bool) { return map[string]string{}, true }}
	if site.Delivery == v1alpha1.DeliveryHelm {
		r.read = s.helm.Follow(ctx, s.monitor, site.Location, r.events)
	}
	return r
}

// next waits for the first read, or for a change since it last returned. It
// reports whether ctx still runs.
func (r *revisions) next(ctx context.Context) bool {
	for ctx.Err() == nil {
		if now, known := r.read(); known && now != nil && (r.seen == nil || !maps.Equal(now, r.seen)) {
			r.seen = now
			return true
		}
		select {
		case <-ctx.Done():
		case <-r.events:
		}
	}
	return false
}

// watchHealth keeps the health of one revision current, until ctx ends.
func (a *addOn) watchHealth(ctx context.Context, st *state, checks []v1alpha1.HealthCheck, installed *delivery.Installed) {
	set := func(h *v1alpha1.Health) { st.update(func(v *view) { v.health = h }) }
	if installed == nil {
		st.update(func(v *view) {
			v.health = notInstalled
			v.seeWorkloadCluster(nil)
		})
		return
	}
	if installed.Problem != "" {
		if sleep(ctx, progressingGrace) {
			set(unhealthy(installed.Problem))
		}
		return
	}

	var (
		latest           health.Report
		judged           *v1alpha1.Health
		settled, crdsDue <-chan time.Time
		crdProblem       string
	)
	lookAtCRDs := func() {
		var atRisk bool
		crdProblem, atRisk = a.newerCRDs(ctx, st.view().record, installed)
		if atRisk {
			crdsDue = time.After(crdInterval)
		}
	}
	lookAtCRDs()
	reports := a.monitorOf(installed, checks).Watch(ctx, installed.Objects, health.Healthy)
	for ctx.Err() == nil {
		if crdProblem != "" {
			set(unhealthy(crdProblem))
		} else if judged != nil {
			set(judged)
		}
		select {
		case <-crdsDue:
			lookAtCRDs()
		case <-settled:
			settled, judged = nil, healthOf(latest)
		case report, ok := <-reports:
			latest = report
			// While an object cannot be read, what was last seen of it stays.
			if ok && !report.Unknown {
				st.update(func(v *view) { v.seeWorkloadCluster(report.WorkloadCluster) })
			}
			switch {
			case !ok:
			case report.Level != health.Progressing:
				settled, judged = nil, healthOf(report)
			case settled == nil:
				settled = time.After(progressingGrace)
			}
		}
	}
}
