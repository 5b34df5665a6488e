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

// settleTime is how long an add-on at rest may be short of ready pods, with
// nothing known to be wrong, before it is unhealthy. Scaling up is no illness.
const settleTime = 5 * time.Second

var (
	healthy      = &v1alpha1.Health{Reason: v1alpha1.ReasonHealthy}
	notInstalled = &v1alpha1.Health{Reason: v1alpha1.ReasonNotInstalled, Message: "the add-on is not installed"}
)

func healthOf(report health.Report) *v1alpha1.Health {
	if report.Level == health.Met {
		return healthy
	}
	return &v1alpha1.Health{Reason: v1alpha1.ReasonUnhealthy, Message: report.Message}
}

// watchBasis is what the watch at rest takes from the order. The watch starts
// again when any of it changes.
type watchBasis struct {
	pin       types.UID
	delivered *v1alpha1.Delivered
	checks    []v1alpha1.HealthCheck
}

func basisOf(order *v1alpha1.AddOnOrderSpec) watchBasis {
	return watchBasis{pin: order.Pin.UID, delivered: order.Delivered, checks: order.HealthChecks}
}

// watchAtRest keeps the add-on's health and drift current between steps, until
// ctx ends. It starts over whenever someone else changes the Helm release.
func (s *spoke) watchAtRest(ctx context.Context, st *state, basis watchBasis) {
	site, judge := st.view().record.Site, s.judging(basis.checks)
	revisions := s.followRevisions(ctx, site)
	for changed := revisions.next(ctx); changed; {
		var installed *delivery.Installed
		if persist(ctx, func() (err error) {
			installed, err = s.installedAt(ctx, site)
			return err
		}) != nil {
			return
		}
		round, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(s.driftWatch(round, st, basis, installed))
		if installed != nil {
			installed = &delivery.Installed{Objects: installed.Objects, Problem: installed.Problem}
		}
		running.Go(func() { judge.watchHealth(round, st, installed) })
		changed = revisions.next(ctx)
		stop()
		running.Wait()
	}
}

// revisions follows those of a Helm release.
type revisions struct {
	read   delivery.Marks
	events chan struct{}
	// seen is nil before the first read.
	seen map[string]string
}

func (s *spoke) followRevisions(ctx context.Context, site v1alpha1.Site) *revisions {
	r := &revisions{events: make(chan struct{}, 1), read: func() (map[string]string, bool) { return map[string]string{}, true }}
	if site.Delivery == v1alpha1.DeliveryHelm {
		r.read = s.helm.Follow(ctx, s.monitor, site.Location, func() {
			select {
			case r.events <- struct{}{}:
			default:
			}
		})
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
func (s *spoke) watchHealth(ctx context.Context, st *state, installed *delivery.Installed) {
	set := func(h *v1alpha1.Health) { st.observe(func(v *view) { v.health = h }) }
	if installed == nil {
		set(notInstalled)
		return
	}
	if installed.Problem != "" {
		if pause(ctx, settleTime) {
			set(&v1alpha1.Health{Reason: v1alpha1.ReasonUnhealthy, Message: installed.Problem})
		}
		return
	}

	var (
		latest  health.Report
		settled <-chan time.Time
	)
	reports := s.monitor.Watch(ctx, installed.Objects, health.Healthy)
	for {
		select {
		case <-settled:
			settled = nil
			set(healthOf(latest))
		case report, ok := <-reports:
			switch {
			case !ok:
				return
			case report.Unknown:
				settled = nil
			case report.Level != health.Progressing:
				settled = nil
				set(healthOf(report))
			case settled == nil:
				settled = time.After(settleTime)
			}
			latest = report
		}
	}
}
