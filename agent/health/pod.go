package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/kubectl/pkg/util/podutils"

	corev1 "k8s.io/api/core/v1"
)

// judgeBarePod judges a Pod that is itself one of the add-on's objects.
func judgeBarePod(pod *corev1.Pod, specWritten time.Time, goal Goal) diagnosis {
	switch pod.Status.Phase {
	case corev1.PodSucceeded:
		return diagnosis{}
	case corev1.PodFailed:
		return failed("%s", podFailure(pod))
	}
	// Kubelets before 1.34 leave observedGeneration at zero.
	if seen := pod.Status.ObservedGeneration; seen != 0 && seen < pod.Generation {
		return progressing("its node has not seen the latest spec")
	}
	if name, ok := containerOnOldImage(pod, specWritten); ok {
		return progressing("container %s has not restarted with its new image", name)
	}
	switch {
	case !podutils.IsPodReady(pod):
		return diagnose(pod)
	case goal == Completed:
		return progressing("is still running")
	}
	return diagnosis{}
}

// containerOnOldImage finds a container whose image was changed in place, and
// whose status is still about the earlier one. Names alone would mislead, since
// a runtime may report any tag that it knows for an image.
func containerOnOldImage(pod *corev1.Pod, specWritten time.Time) (string, bool) {
	// Before Kubernetes 1.33 a pod has no generation.
	edited := pod.Generation > 1 || pod.Generation == 0 && specWritten.After(pod.CreationTimestamp.Time)
	if !edited {
		return "", false
	}
	for _, status := range pod.Status.ContainerStatuses {
		if running := status.State.Running; running != nil && !specWritten.IsZero() && running.StartedAt.After(specWritten) {
			continue
		}
		for _, c := range pod.Spec.Containers {
			_, digest := splitImage(c.Image)
			if c.Name == status.Name && !sameImage(c.Image, status.Image) && (digest == "" || !strings.HasSuffix(status.ImageID, digest)) {
				return c.Name, true
			}
		}
	}
	return "", false
}

// OfReplica judges one pod of a workload: it is Met if the pod is ready.
func OfReplica(pod *corev1.Pod) Report {
	if podutils.IsPodReady(pod) {
		return Report{}
	}
	v := diagnose(pod).about("pod " + pod.Name)
	return Report{Level: v.level, Message: v.message}
}

// diagnose says why a pod is not ready. It never returns Met.
func diagnose(pod *corev1.Pod) diagnosis {
	if pod.Status.Phase == corev1.PodFailed {
		return troubled("%s", podFailure(pod))
	}
	for _, c := range pod.Status.Conditions {
		if c.Type != corev1.PodScheduled || c.Status != corev1.ConditionFalse {
			continue
		}
		if c.Reason != corev1.PodReasonUnschedulable {
			return progressing("%s", withDetail("is not scheduled", c.Reason))
		}
		// After the cause, the scheduler lists the remedies that did not help.
		cause, _, _ := strings.Cut(c.Message, " preemption: ")
		cause = strings.TrimSuffix(cause, " no new claims to deallocate,")
		return troubled("%s", withDetail("is Unschedulable", cause))
	}

	// Of equally bad containers the first is named, as the others wait for it.
	var found diagnosis
	note := func(role string, c corev1.ContainerStatus) {
		if v := diagnoseContainer(c); v.level > found.level {
			found = v
			found.message = fmt.Sprintf("%s %s %s", role, c.Name, v.message)
		}
	}
	for _, c := range pod.Status.InitContainerStatuses {
		if exit := c.State.Terminated; exit == nil || exit.ExitCode != 0 {
			note("init container", c)
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		note("container", c)
	}
	switch {
	case found.level != Met:
		return found
	case pod.Status.Phase == corev1.PodRunning:
		return progressing("is not ready")
	default:
		return progressing("has not started")
	}
}

func diagnoseContainer(c corev1.ContainerStatus) diagnosis {
	switch state := c.State; {
	case c.Ready:
		return diagnosis{}
	case state.Terminated != nil && c.RestartCount > 0:
		// A crash loop passes through this state on every round.
		return crashLoop(state.Terminated)
	case state.Terminated != nil:
		return progressing("%s", withDetail("has exited", exitCause(state.Terminated)))
	case state.Running != nil:
		return progressing("is running but not ready")
	case state.Waiting == nil:
		return progressing("has not started")
	}
	switch waiting := c.State.Waiting; waiting.Reason {
	case "InvalidImageName", "ErrImageNeverPull":
		return failed("cannot use image %q (%s)", c.Image, waiting.Reason)
	case "ErrImagePull", "ImagePullBackOff":
		// The kubelet alternates between the two.
		return troubled("cannot pull image %q (ImagePullBackOff)", c.Image)
	case "CrashLoopBackOff":
		return crashLoop(c.LastTerminationState.Terminated)
	case "CreateContainerConfigError":
		// The kubelet's text names the missing Secret, ConfigMap or key.
		return troubled("%s", withDetail("is in "+waiting.Reason, waiting.Message))
	case "", "ContainerCreating", "PodInitializing":
		return progressing("has not started")
	default:
		// A runtime's text may repeat the container's command or environment.
		return troubled("is in %s", waiting.Reason)
	}
}

func crashLoop(last *corev1.ContainerStateTerminated) diagnosis {
	return troubled("%s", withDetail("is in CrashLoopBackOff", exitCause(last)))
}

func exitCause(exit *corev1.ContainerStateTerminated) string {
	switch {
	case exit == nil:
		return ""
	case exit.Reason == "OOMKilled":
		return fmt.Sprintf("OOMKilled, exit code %d", exit.ExitCode)
	default:
		return fmt.Sprintf("exit code %d", exit.ExitCode)
	}
}

// podFailure says why a pod is in the phase Failed.
func podFailure(pod *corev1.Pod) string {
	if pod.Status.Reason == "" {
		for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if exit := c.State.Terminated; exit != nil && exit.ExitCode != 0 {
				return withDetail("container "+c.Name+" failed", exitCause(exit))
			}
		}
	}
	return withDetail("failed", pod.Status.Reason)
}

// active reports whether a pod counts as a replica. As for Kubernetes' own
// controllers, a terminating one does not: on a lost node it never goes away.
func active(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}
