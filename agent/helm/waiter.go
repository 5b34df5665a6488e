package helm

import (
	"time"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/pinion-fleet/pinion/agent/health"
)

// waiter answers Helm's waits with the agent's health check. The step's own
// deadline replaces Helm's timeouts.
type waiter struct {
	session *session
}

func (w waiter) Wait(resources kube.ResourceList, _ time.Duration) error {
	return w.await(resources, health.RolledOut)
}

func (w waiter) WaitWithJobs(resources kube.ResourceList, _ time.Duration) error {
	return w.await(resources, health.RolledOut)
}

func (w waiter) WatchUntilReady(resources kube.ResourceList, _ time.Duration) error {
	return w.await(resources, health.Completed)
}

func (w waiter) WaitForDelete(resources kube.ResourceList, _ time.Duration) error {
	return w.await(resources.Filter(func(info *resource.Info) bool { return !w.session.spared[objectOf(info)] }), health.Deleted)
}

func (w waiter) await(resources kube.ResourceList, goal health.Goal) error {
	s := w.session
	err := s.step.Await(s.ctx, objectsOf(resources), goal)
	if err == nil && goal == health.RolledOut {
		err = s.classify(s.liftHold())
	}
	if s.stopped == nil {
		s.stopped = err
	}
	return err
}
