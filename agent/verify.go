package agent

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/attempt"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/metric"
	"github.com/pinion-fleet/pinion/internal/promquery"
)

const (
	// metricInterval is the time between the readings of a stable time, and between two looks at a metric that has no value.
	metricInterval = 5 * time.Second
	// maxLogBytes of a test's log leave room in a message for what failed.
	maxLogBytes = 600
)

// verification returns what the running attempt must pass, as last edited. It is empty for a recovery.
func (s *runner) verification() v1alpha1.Verification {
	if !s.verifies {
		return v1alpha1.Verification{}
	}
	return s.state.view().record.Step.Order.Verification()
}

// awaitEdit waits until the verification is one that matches, or ctx ends.
func (s *runner) awaitEdit(ctx context.Context, matches func(v1alpha1.Verification) bool) {
	for {
		_, changed := s.state.follow()
		if matches(s.verification()) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

func (s *runner) testsDue(revision delivery.Revision) bool {
	return s.verification().HelmTest && s.state.view().record.Step.Tested != revision
}

// runTests runs the chart's tests, and records that they have passed. It also returns nil if an edit turns them off meanwhile.
func (s *runner) runTests(ctx context.Context, revision delivery.Revision) error {
	s.Waiting(v1alpha1.ReasonTesting, "running the chart's tests")
	wanted, stop := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() {
		s.awaitEdit(wanted, func(v v1alpha1.Verification) bool { return !v.HelmTest })
		stop()
	})
	step := s.deliveryStep(s.state.view().record)
	step.Supervisor = testSupervisor{s}
	log, err := s.helm.Test(wanted, step)
	turnedOff := wanted.Err() != nil && ctx.Err() == nil
	stop()
	following.Wait()
	failure, final := errors.AsType[*delivery.Failure](err)
	switch {
	case turnedOff:
		return nil
	case err == nil:
		return s.state.commit(ctx, func(r *record.Record) { r.Step.Tested = revision })
	case !final:
		return err
	case strings.TrimSpace(log) == "":
		return delivery.Fail(v1alpha1.ReasonTestFailed, "the chart's tests did not pass: %s", failure.Message)
	default:
		return delivery.Fail(v1alpha1.ReasonTestFailed, "the chart's tests did not pass: %s. Its log ends: %s", failure.Message, s.secrets.Tail(log, maxLogBytes))
	}
}

// testSupervisor is a runner whose waits are for a chart's tests.
type testSupervisor struct{ *runner }

// Await follows a test's objects.
func (s testSupervisor) Await(ctx context.Context, objects []kubeobj.Ref, goal health.Goal) error {
	if len(objects) == 0 {
		return nil
	}
	_, err := s.waitForGoal(ctx, healthWait{monitor: s.monitor, objects: objects, goal: goal, tests: true})
	return err
}

// awaitMetrics returns nil once every metric has a value, and none has been outside its limits since the stable time began.
// Each look reads all of that time again, so a query that is mended meanwhile is judged like any other.
func (s *runner) awaitMetrics(ctx context.Context, since time.Time) error {
	problem := "the metrics' server has not answered"
	for {
		metrics := s.verification().Metrics
		readings := s.readMetrics(ctx, metrics, promquery.Span{Start: since, End: time.Now(), Step: metricInterval})
		verdict, text := judgeMetrics(metrics, readings, attempt.Timeout(&s.state.view().record.Step.Order))
		switch {
		case verdict == v1alpha1.VerdictFailing:
			return delivery.Fail(v1alpha1.ReasonMetricFailed, "%s", text)
		case verdict == v1alpha1.VerdictPassing:
			s.passed.Metrics = metrics
			return nil
		case ctx.Err() != nil: // these readings say only that
			return failIfTimedOut(ctx, delivery.Fail(v1alpha1.ReasonMetricUnknown, "not verified within the timeout: %s", problem))
		}
		problem = text
		s.noteTrouble() // the server may be an add-on that waits for this one
		s.Waiting(v1alpha1.ReasonWaitingForMetric, problem)
		pause, stop := context.WithTimeout(ctx, metricInterval)
		s.awaitEdit(pause, func(v v1alpha1.Verification) bool { return !reflect.DeepEqual(v.Metrics, metrics) })
		stop()
	}
}

// readMetrics asks for all the metrics at once, so that servers that hang cost one timeout between them.
func (s *runner) readMetrics(ctx context.Context, metrics v1alpha1.Metrics, span promquery.Span) [][]metric.Reading {
	readings := make([][]metric.Reading, len(metrics))
	var asking sync.WaitGroup
	for i := range metrics {
		asking.Go(func() { readings[i], _ = s.metrics.Read(ctx, &metrics[i], metrics[i].Query, span) })
	}
	asking.Wait()
	return readings
}

// judgeMetrics returns the worst verdict on each metric's readings, and explains the metrics that have it.
// One that has had no value for as long as the timeout does not pass when it has one again: too little of the stable time was seen.
func judgeMetrics(metrics v1alpha1.Metrics, readings [][]metric.Reading, timeout time.Duration) (v1alpha1.Verdict, string) {
	explained := map[v1alpha1.Verdict][]string{}
	for i := range metrics {
		m := &metrics[i]
		track := metric.Track{}.With(m, readings[i])
		verdict, text := metric.Judge(m, track.Latest), metric.Explain(m, track.Latest)
		if verdict == v1alpha1.VerdictPassing && track.LongestGap.Length >= timeout {
			verdict, text = v1alpha1.VerdictUnknown, fmt.Sprintf("for %s or more of the stable time, %s", timeout, metric.Explain(m, track.LongestGap.Last))
		}
		explained[verdict] = append(explained[verdict], text)
	}
	for _, verdict := range []v1alpha1.Verdict{v1alpha1.VerdictFailing, v1alpha1.VerdictUnknown} {
		if texts := explained[verdict]; len(texts) > 0 {
			return verdict, strings.Join(texts, "; ")
		}
	}
	return v1alpha1.VerdictPassing, ""
}

// describeVerification completes "it has passed".
func describeVerification(v v1alpha1.Verification) string {
	var parts []string
	if v.HelmTest {
		parts = append(parts, "the chart's tests")
	}
	if len(v.Metrics) > 0 {
		parts = append(parts, message.Count(len(v.Metrics), "metric"))
	}
	return strings.Join(parts, " and ")
}
