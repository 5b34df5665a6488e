package helm

import (
	"errors"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/kube"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// waiter answers Helm's waits with the agent's health check. The step's own
// deadline replaces Helm's timeouts.
type waiter struct {
	session *session
}

func (w waiter) Wait(resources kube.ResourceList, _ time.Duration) error {
	s := w.session
	if s.postHooks > 0 && s.options().PostHooks == v1alpha1.PostHooksAfterApply {
		s.awaitAfterHooks = refsOfResources(resources)
		return nil
	}
	return s.awaitRollout(refsOfResources(resources))
}

func (w waiter) WaitWithJobs(resources kube.ResourceList, timeout time.Duration) error {
	return w.Wait(resources, timeout)
}

// WatchUntilReady is called once for each hook.
func (w waiter) WatchUntilReady(resources kube.ResourceList, _ time.Duration) error {
	s := w.session
	if err := s.await(refsOfResources(resources), health.Completed); err != nil || s.awaitAfterHooks == nil {
		return err
	}
	// This is Helm's last call before it records the revision as deployed.
	s.postHooks--
	if s.postHooks == 0 {
		return s.awaitRollout(s.awaitAfterHooks)
	}
	return nil
}

func (w waiter) WaitForDelete(resources kube.ResourceList, _ time.Duration) error {
	s := w.session
	return s.await(slices.DeleteFunc(refsOfResources(resources), func(o kubeobj.Ref) bool { return s.spared[o] }), health.Deleted)
}

func (s *session) awaitRollout(objects []kubeobj.Ref) error {
	err := s.await(objects, health.RolledOut)
	if err == nil {
		s.stopCause = s.classify(s.liftHolds())
		return s.stopCause
	}
	if failure, ok := errors.AsType[*delivery.Failure](err); ok && s.postHooks > 0 {
		failure.Message += ". The chart's post hooks have not run. If its pods need them, set helm.postHooks to AfterApply in the AddOnRelease"
	}
	return err
}

func (s *session) await(objects []kubeobj.Ref, goal health.Goal) error {
	err := s.step.Await(s.ctx, objects, goal)
	if failure, final := errors.AsType[*delivery.Failure](err); final && s.operation == runningTests && goal == health.Completed {
		s.readTestLog(objects, failure) // a Job's pods may go as soon as it is released
	}
	s.releaseJobs(func(job kubeobj.Ref) bool { return slices.Contains(objects, job) })
	if s.stopCause == nil {
		s.stopCause = err
	}
	return err
}
