package health

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestDiagnose(t *testing.T) {
	cannotPull := troubled(`container app cannot pull image "example.test/hello:v2" (ImagePullBackOff)`)
	crashes := troubled("container app is in CrashLoopBackOff (exit code 1)")
	tests := map[string]struct {
		state podOption
		want  diagnosis
	}{
		"a failed pull":            {waiting("ErrImagePull"), cannotPull},
		"the back-off after it":    {waiting("ImagePullBackOff"), cannotPull},
		"a crash loop backing off": {crashing, crashes},
		"a crash loop just after an exit": {func(p *corev1.Pod) {
			inState(exited(1))(p)
			p.Status.ContainerStatuses[0].RestartCount = 7
		}, crashes},
		"out of memory": {func(p *corev1.Pod) {
			crashing(p)
			*p.Status.ContainerStatuses[0].LastTerminationState.Terminated = corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137}
		}, troubled("container app is in CrashLoopBackOff (OOMKilled, exit code 137)")},
		"an image that may not be pulled": {
			waiting("ErrImageNeverPull"), failed(`container app cannot use image "example.test/hello:v2" (ErrImageNeverPull)`),
		},
		"a missing Secret is quoted": {
			waiting("CreateContainerConfigError"), troubled("container app is in CreateContainerConfigError (detail)"),
		},
		"a runtime's error is not": {waiting("RunContainerError"), troubled("container app is in RunContainerError")},
		"starting":                 {waiting("ContainerCreating"), progressing("container app has not started")},
		"an init container after one that finished": {func(p *corev1.Pod) {
			waiting("PodInitializing")(p)
			migrate := pod(0, newRevision, crashing).Status.ContainerStatuses[0]
			migrate.Name = "migrate"
			p.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "wait", State: exited(0), RestartCount: 1}, migrate}
		}, troubled("init container migrate is in CrashLoopBackOff (exit code 1)")},
		"no node fits": {func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
				Message: "0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available.",
			}}
		}, troubled("is Unschedulable (0/3 nodes are available: 3 Insufficient cpu)")},
		"no node fits, with dynamic resource allocation on": {func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
				Message: "0/3 nodes are available: 3 Insufficient cpu. no new claims to deallocate, preemption: 0/3 nodes are available.",
			}}
		}, troubled("is Unschedulable (0/3 nodes are available: 3 Insufficient cpu)")},
		"a readiness gate": {func(p *corev1.Pod) { p.Status.Conditions = nil }, progressing("is not ready")},
		"no status yet":    {func(p *corev1.Pod) { p.Status = corev1.PodStatus{} }, progressing("has not started")},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) { expect(t, diagnose(pod(0, newRevision, tt.state)), tt.want) })
	}
}

func TestBarePod(t *testing.T) {
	edited := func(p *corev1.Pod) { p.Generation, p.Spec = 2, template(newRevision).Spec }
	onOldImage := progressing("container app has not restarted with its new image")
	tests := map[string]struct {
		pod  *corev1.Pod
		goal Goal
		want diagnosis
	}{
		"ready":                     {pod: pod(0, newRevision)},
		"a hook that is only ready": {pod(0, newRevision), Completed, progressing("is still running")},
		"a hook that succeeded": {
			pod: pod(0, newRevision, notReady, func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }), goal: Completed,
		},
		"failed": {pod: pod(0, newRevision, failedPod), want: failed("container app failed (exit code 2)")},
		"evicted": {
			pod: pod(0, newRevision, failedPod, func(p *corev1.Pod) { p.Status.Reason = "Evicted" }), want: failed("failed (Evicted)"),
		},
		"a spec that its node has not seen": {
			pod:  pod(0, newRevision, edited, func(p *corev1.Pod) { p.Status.ObservedGeneration = 1 }),
			want: progressing("its node has not seen the latest spec"),
		},
		"ready on the previous image":  {pod: pod(0, oldRevision, edited), want: onOldImage},
		"doomed on the previous image": {pod: pod(0, oldRevision, waiting("InvalidImageName"), edited), want: onOldImage},
		"the same, without generations": {
			pod: pod(0, oldRevision, edited, func(p *corev1.Pod) { p.Generation = 0 }), want: onOldImage,
		},
		"restarted, under another tag of the image": {pod: pod(0, oldRevision, edited, func(p *corev1.Pod) {
			p.Status.ContainerStatuses[0].State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(applied.Add(time.Second))}
		})},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) { expect(t, judgeBarePod(tt.pod, applied, tt.goal), tt.want) })
	}
}
