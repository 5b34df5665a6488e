package agent

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

var _ delivery.Supervisor = (*step)(nil)

// verdict is a failure in the health check's words. Those quote no values, and
// so are shown without redaction.
type verdict struct {
	*delivery.Failure
}

// Await follows the objects, reporting progress, until they reach the goal,
// cannot reach it any more, or ctx ends.
func (s *step) Await(ctx context.Context, objects []health.Object, goal health.Goal) error {
	if len(objects) == 0 {
		return nil
	}
	if goal == health.RolledOut {
		if err := s.walk(ctx, objects); err != nil {
			return err
		}
	}
	waiting, failed := v1alpha1.ReasonWaitingForWorkloads, v1alpha1.ReasonWorkloadsFailed
	if goal == health.Completed {
		waiting, failed = v1alpha1.ReasonWaitingForHooks, v1alpha1.ReasonHookFailed
	}
	watch, stop := context.WithCancel(ctx)
	defer stop()
	defer s.state.observe(func(v *view) { v.progress.hookRuns = false })

	// A crashing pod is between crashes half of the time; its trouble is the better explanation.
	last, trouble := "there was no time left to check the workloads", ""
	for report := range s.monitor.With(s.state.view().record.Step.Order.HealthChecks).Watch(watch, objects, goal) {
		switch report.Level {
		case health.Met:
			return nil
		case health.Doomed:
			return verdict{delivery.Fail(failed, "%s", report.Message)}
		case health.Troubled:
			trouble = report.Message
		case health.Progressing:
		}
		last = report.Message
		s.state.observe(func(v *view) {
			v.progress = progress{reason: waiting, message: report.Message, hookRuns: goal == health.Completed && report.Level == health.Progressing}
			if report.Level == health.Troubled && waiting == v1alpha1.ReasonWaitingForWorkloads {
				v.health = healthOf(report)
			}
		})
		// While the new pods are in trouble, an old one would only come back as another of them.
		if report.Level == health.Progressing || s.state.view().record.Attempts[0].Recovery.Running() {
			s.unstick(ctx, report.StuckPods)
		}
	}
	if !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return ctx.Err()
	}
	if goal == health.Deleted {
		return verdict{delivery.Fail(v1alpha1.ReasonTimedOut, "not deleted within the timeout: %s. See to what holds it, then retry", last)}
	}
	if trouble != "" && trouble != last {
		last += ". Earlier: " + trouble
	}
	return verdict{delivery.Fail(v1alpha1.ReasonTimedOut, "not ready within the timeout: %s", last)}
}

// unstick deletes the broken pods that a StatefulSet would otherwise wait for
// for ever, even after its template was put right.
func (s *step) unstick(ctx context.Context, pods []health.StuckPod) {
	for _, pod := range pods {
		err := s.client.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}, client.Preconditions{UID: &pod.UID})
		log.FromContext(ctx).Info("Replacing a pod that holds up its StatefulSet", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
	}
}

// Bundle records the version's bundled CRDs.
func (s *step) Bundle(ctx context.Context, crds []health.Object) error {
	return s.state.commit(ctx, func(r *record.Record) {
		r.Step.Bundled = crds
		r.Protect(crds)
	})
}

// Keep records the objects that a delivery has spared.
func (s *step) Keep(ctx context.Context, kept, reclaimed []health.Object) error {
	return s.state.commit(ctx, func(r *record.Record) {
		r.Protected = append(without(r.Protected, reclaimed), without(kept, without(r.Protected, reclaimed))...)
	})
}

// Waiting shows what the step waits for.
func (s *step) Waiting(reason v1alpha1.Reason, text string) {
	s.state.observe(func(v *view) { v.progress = progress{reason: reason, message: message.Cap(text)} })
}

// Retrying shows why the step makes no progress.
func (s *step) Retrying(err error) {
	s.Waiting(v1alpha1.ReasonApplying, "trying again after: "+s.hidden.redact(err.Error()))
}
