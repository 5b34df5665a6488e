package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// confirmStable runs after the delivery. It waits until everything is healthy and, unless this is the last good
// revision, until it has passed its tests and, for the klusterlet, its probe, has stayed healthy for stableFor, and has passed its metrics.
func (s *runner) confirmStable(ctx context.Context) error {
	r := s.state.view().record
	if r.Step.Order.Action != v1alpha1.ActionApply {
		return nil
	}
	installed, err := s.installedAt(ctx, r)
	if err != nil || !s.isExpected(installed) { // recordOutcome reports that someone else has changed it
		return err
	}
	if len(installed.Objects)+len(installed.Hooks) == 0 && s.verification().Empty() {
		return nil
	}
	all := healthWait{monitor: s.monitorOf(installed, r.Step.Order.HealthChecks), objects: installed.Objects, goal: health.Healthy}
	proved := r.LastGood != nil && r.LastGood.Revision == installed.Revision
	return s.failOnOutage(ctx, func(ctx context.Context) error {
		for {
			report, err := s.waitForGoal(ctx, all)
			if err != nil {
				return err
			}
			s.idle = report.Idle()
			if proved {
				return nil
			}
			if s.testsDue(installed.Revision) {
				if err := s.runTests(ctx, installed.Revision); err != nil {
					return err
				}
				continue // the stable time begins with a report from after the tests
			}
			// An operator may have yet to make the workloads of a custom resource.
			mayChange := len(report.Workloads) > 0 || slices.ContainsFunc(installed.Objects, kubeobj.Ref.IsCustom) || len(s.verification().Metrics) > 0
			var disturbance string
			if s.mustProbe() {
				disturbance, err = s.awaitProbe(ctx, all, report)
			}
			if mayChange && disturbance == "" && err == nil {
				disturbance, err = s.waitUntilStable(ctx, all, report)
			}
			switch {
			case err != nil:
				return err
			case disturbance != "":
			case s.testsDue(installed.Revision): // an edit has turned them on meanwhile
				continue
			default:
				s.passed.HelmTest = s.state.view().record.Step.Tested == installed.Revision
				return nil
			}
			all.trouble = disturbance
			s.noteTrouble()
		}
	})
}

// waitUntilStable waits while an add-on stays as a report found it. It returns what has
// disturbed it, or nothing once stableFor has passed and the metrics of that time are within their limits.
func (s *runner) waitUntilStable(ctx context.Context, w healthWait, since health.Report) (disturbance string, err error) {
	if stableFor(&s.state.view().record.Step.Order) == 0 && len(s.verification().Metrics) == 0 {
		return "", nil
	}
	var judging sync.WaitGroup
	defer judging.Wait()
	watch, stop := context.WithCancel(ctx)
	defer stop()
	lapsed := make(chan struct{})
	if s.lock != nil {
		go s.lock.Follow(watch, sync.OnceFunc(func() { close(lapsed) }))
	}
	start, reports := time.Now(), w.monitor.Watch(watch, w.objects, w.goal)
	var (
		shown time.Duration
		// judged is nil until the time is up, and then gets the verdict on the metrics.
		judged chan error
		// passed is true once that is good. A watch that hangs looks like a steady add-on, so a new watch must then confirm
		// the result.
		passed bool
	)
	for {
		current, changed := s.state.follow()
		length := stableFor(&current.record.Step.Order)
		if length != shown && judged == nil {
			shown = length
			text := fmt.Sprintf("everything is ready, and must stay so for %s", length)
			s.state.update(func(v *view) {
				v.stabilizing, v.progress = true, progress{reason: v1alpha1.ReasonStabilizing, message: withEarlierTrouble(text, w.trouble)}
			})
		}
		var due <-chan time.Time
		if judged == nil {
			due = time.After(time.Until(start.Add(length)))
		}
		select {
		case <-due:
			judged = make(chan error, 1)
			judging.Go(func() { judged <- s.awaitMetrics(watch, start) })
		case err := <-judged:
			if err != nil {
				return "", err
			}
			passed, reports = true, w.monitor.Watch(watch, w.objects, w.goal)
		case <-lapsed:
			return apiServerSilent, nil
		case <-changed:
		case report, ok := <-reports:
			if !ok {
				if judged != nil && !passed {
					if err := <-judged; err != nil {
						return "", err
					}
				}
				text := fmt.Sprintf("did not stay ready for %s within the timeout", length)
				return "", failIfTimedOut(ctx, delivery.Fail(v1alpha1.ReasonTimedOut, "%s", withEarlierTrouble(text, w.trouble)))
			}
			if disturbance := health.Disturbance(since, report); disturbance != "" {
				return disturbance, nil
			}
			s.idle = report.Idle()
			if passed {
				return "", nil
			}
		}
	}
}
