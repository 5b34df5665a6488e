package agent

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/attempt"
	"github.com/pinion-fleet/pinion/internal/message"
)

var _ delivery.Supervisor = (*runner)(nil)

// healthWait is objects on their way to a goal.
type healthWait struct {
	monitor *health.Monitor
	objects []kubeobj.Ref
	goal    health.Goal
	// trouble is the last problem that they showed, if any.
	trouble string
	// tests is true if they are a chart's tests. Unlike other hooks, those make way for a new request.
	tests bool
}

// Await follows the objects, reporting progress, until they reach the goal,
// cannot reach it any more, or ctx ends.
func (s *runner) Await(ctx context.Context, objects []kubeobj.Ref, goal health.Goal) error {
	if len(objects) == 0 {
		return nil
	}
	r := s.state.view().record
	reach := func(ctx context.Context) error {
		if goal == health.RolledOut {
			if err := s.upgradeNodes(ctx, objects); err != nil {
				return err
			}
		}
		_, err := s.waitForGoal(ctx, healthWait{monitor: s.monitor.With(r.Step.Order.HealthChecks), objects: objects, goal: goal})
		return err
	}
	if goal != health.RolledOut && goal != health.Healthy {
		return reach(ctx) // a hook may be a migration, which no outage cuts short
	}
	return s.failOnOutage(ctx, reach)
}

// waitForGoal returns the report that meets the goal.
func (s *runner) waitForGoal(ctx context.Context, w healthWait) (health.Report, error) {
	waiting, failed := v1alpha1.ReasonWaitingForWorkloads, v1alpha1.ReasonWorkloadsFailed
	if w.tests {
		waiting, failed = v1alpha1.ReasonTesting, v1alpha1.ReasonTestFailed
	} else if w.goal == health.Completed {
		waiting, failed = v1alpha1.ReasonWaitingForHooks, v1alpha1.ReasonHookFailed
	}
	watch, stop := context.WithCancel(ctx)
	defer stop()
	defer s.state.update(func(v *view) { v.progress.hookRuns = false })

	last := "there was no time left to check the workloads"
	for report := range w.monitor.Watch(watch, w.objects, w.goal) {
		// These may be only some of the add-on's objects, such as its hooks.
		if report.WorkloadCluster != nil {
			s.state.update(func(v *view) { v.seeWorkloadCluster(report.WorkloadCluster) })
		}
		switch report.Level {
		case health.Met:
			return report, nil
		case health.Failed:
			return report, delivery.Fail(failed, "%s", report.Message)
		case health.Troubled:
			// A crashing pod may be between two crashes when the time runs out, so the crash is remembered for the message.
			w.trouble = report.Message
			s.noteTrouble()
		case health.Progressing:
		}
		last = report.Message
		s.state.update(func(v *view) {
			v.progress = progress{reason: waiting, message: report.Message, hookRuns: waiting == v1alpha1.ReasonWaitingForHooks && report.Level == health.Progressing}
			if report.Level == health.Troubled && waiting == v1alpha1.ReasonWaitingForWorkloads {
				v.health = healthOf(report)
			}
		})
		// While the new pods are in trouble, deleting an old one would only add another broken pod. A recovery deletes it
		// regardless.
		if report.Level == health.Progressing || s.state.view().record.Attempts.State() == attempt.Recovering {
			s.deleteStuckPods(ctx, report.StuckPods)
		}
	}
	failure := delivery.Fail(v1alpha1.ReasonTimedOut, "not ready within the timeout: %s", withEarlierTrouble(last, w.trouble))
	if w.tests {
		failure = delivery.Fail(failed, "not done within the timeout: %s", withEarlierTrouble(last, w.trouble))
	} else if w.goal == health.Deleted {
		failure = delivery.Fail(v1alpha1.ReasonTimedOut, "not deleted within the timeout: %s. See to what holds it, then retry", last)
	}
	return health.Report{}, failIfTimedOut(ctx, failure)
}

func withEarlierTrouble(text, trouble string) string {
	if trouble == "" || trouble == text {
		return text
	}
	return text + ". Earlier: " + trouble
}

// failIfTimedOut returns the failure if it was the deadline that ended ctx.
func failIfTimedOut(ctx context.Context, timedOut *delivery.Failure) error {
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return timedOut
	}
	return ctx.Err()
}

// failOnOutage runs await, and ends it with a failure if the attempt takes down a workload that served before.
func (s *runner) failOnOutage(ctx context.Context, await func(context.Context) error) error {
	r := s.state.view().record
	baseline := r.Step.Baseline
	if len(baseline) == 0 || r.Attempts.State() == attempt.Recovering {
		return await(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	var (
		watching sync.WaitGroup
		outage   *delivery.Failure
	)
	watching.Go(func() {
		for report := range s.monitor.WithOptional(baseline.Objects()).Watch(ctx, nil, health.RolledOut) {
			if cause := baseline.Outage(report); cause != "" && outage == nil {
				if report.Message != "" {
					cause += ". " + report.Message
				}
				outage = delivery.Fail(v1alpha1.ReasonOutage, "%s", cause)
				cancel()
			}
		}
	})
	err := await(ctx)
	cancel()
	watching.Wait()
	if err != nil && outage != nil {
		return outage
	}
	return err
}

// noteTrouble tells the hub that other add-ons need not wait for this step.
func (s *runner) noteTrouble() {
	s.state.update(func(v *view) { v.troubled = v.record.Step.Order.Attempt })
}

// deleteStuckPods deletes the broken pods that a StatefulSet would otherwise wait for
// for ever, even after its template was put right.
func (s *runner) deleteStuckPods(ctx context.Context, pods []health.StuckPod) {
	for _, pod := range pods {
		err := s.client.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}, client.Preconditions{UID: &pod.UID})
		log.FromContext(ctx).Info("Replacing a pod that holds up its StatefulSet", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
	}
}

// Bundle records the version's bundled CRDs.
func (s *runner) Bundle(ctx context.Context, crds []kubeobj.Ref) error {
	return s.state.commit(ctx, func(r *record.Record) {
		r.Step.Bundled = crds
		r.Protect(crds)
	})
}

// Keep records the objects that a delivery has spared.
func (s *runner) Keep(ctx context.Context, kept, reclaimed []kubeobj.Ref) error {
	return s.state.commit(ctx, func(r *record.Record) {
		r.Protected = without(r.Protected, reclaimed)
		r.Keep(kept)
	})
}

// Rendered learns a chart's secrets before a pod can quote one.
func (s *runner) Rendered(objects []*unstructured.Unstructured) { s.learnRendered(objects) }

// Waiting shows what the step waits for.
func (s *runner) Waiting(reason v1alpha1.Reason, text string) {
	s.state.update(func(v *view) { v.progress = progress{reason: reason, message: message.Cap(text)} })
}

// Retrying shows why the step makes no progress.
func (s *runner) Retrying(err error) {
	s.noteTrouble()
	s.Waiting(v1alpha1.ReasonApplying, "trying again after: "+err.Error())
}
