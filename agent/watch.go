package agent

import (
	"context"
	"time"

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

// watchAtRest keeps the add-on's health current between steps, until ctx ends.
func (s *spoke) watchAtRest(ctx context.Context, st *state) {
	set := func(h *v1alpha1.Health) { st.observe(func(v *view) { v.health = h }) }
	var installed *delivery.Installed
	if persist(ctx, func() (err error) {
		installed, err = s.installedAt(ctx, st.view().record.Site)
		return err
	}) != nil {
		return
	}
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
