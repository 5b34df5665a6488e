package simulate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// crashRestarts is the restart count of a crashing container. It equals a Job's
// default backoffLimit, so such a Job fails at once instead of never.
const crashRestarts = 6

// broken reports whether an image's tag, and not its name or digest, contains "broken".
func broken(image string) bool { return tagged(image, "broken") }

func tagged(image, word string) bool {
	image, _, _ = strings.Cut(image, "@")
	_, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return strings.Contains(tag, word)
}

// fate is what becomes of a container.
type fate int

const (
	runs fate = iota
	completes
	fails
	crashLoops
	waitsForInit
	pullFails
	pullHangs
)

// fateOf decides for a container that has been started under a restart policy.
func fateOf(image string, policy corev1.RestartPolicy) fate {
	switch {
	case tagged(image, "unpullable"):
		return pullFails
	case tagged(image, "slowpull"):
		return pullHangs
	case broken(image) && policy == corev1.RestartPolicyNever:
		return fails
	case broken(image):
		return crashLoops
	case policy == corev1.RestartPolicyAlways:
		return runs
	default:
		return completes
	}
}

func isSidecar(c corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// initPolicy returns the restart policy that applies to an init container.
func initPolicy(c corev1.Container, pod corev1.RestartPolicy) corev1.RestartPolicy {
	switch {
	case isSidecar(c):
		return corev1.RestartPolicyAlways
	case pod == corev1.RestartPolicyNever:
		return corev1.RestartPolicyNever
	default:
		return corev1.RestartPolicyOnFailure
	}
}

// podStatus returns the status that a kubelet would settle on.
func podStatus(pod *corev1.Pod, now metav1.Time) corev1.PodStatus {
	initialized := true
	var inits, mains []fate
	for _, c := range pod.Spec.InitContainers {
		f := waitsForInit
		if initialized {
			f = fateOf(c.Image, initPolicy(c, pod.Spec.RestartPolicy))
			initialized = !broken(c.Image)
		}
		inits = append(inits, f)
	}
	for _, c := range pod.Spec.Containers {
		f := waitsForInit
		if initialized {
			f = fateOf(c.Image, pod.Spec.RestartPolicy)
		}
		mains = append(mains, f)
	}

	status := *pod.Status.DeepCopy()
	status.ObservedGeneration = pod.Generation
	status.Phase = phaseOf(inits, mains)
	if status.StartTime == nil {
		status.StartTime = &now
	}
	finished := status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed

	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for i, c := range pod.Spec.InitContainers {
		f := inits[i]
		if finished && f == runs {
			f = completes // a sidecar ends with its pod
		}
		s := containerStatus(pod, c, f, now)
		s.Ready = s.Ready || f == completes && !isSidecar(c)
		status.InitContainerStatuses = append(status.InitContainerStatuses, s)
	}
	var unready []string
	for i, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(pod, c, mains[i], now))
		if mains[i] != runs {
			unready = append(unready, c.Name)
		}
	}

	var initReason, reason, message string
	if !initialized {
		initReason = "ContainersNotInitialized"
	}
	switch {
	case status.Phase == corev1.PodSucceeded:
		reason = "PodCompleted"
	case status.Phase == corev1.PodFailed:
		reason = "PodFailed"
	case len(unready) > 0:
		reason, message = "ContainersNotReady", fmt.Sprintf("containers with unready status: %v", unready)
	}
	setCondition(&status, corev1.PodInitialized, initReason, "", now)
	setCondition(&status, corev1.ContainersReady, reason, message, now)
	setCondition(&status, corev1.PodReady, reason, message, now)
	for _, gate := range pod.Spec.ReadinessGates {
		setCondition(&status, gate.ConditionType, "", "", now)
	}
	return status
}

func phaseOf(inits, mains []fate) corev1.PodPhase {
	switch {
	case slices.Contains(inits, fails) || slices.Contains(mains, fails):
		return corev1.PodFailed
	case slices.Contains(mains, waitsForInit) || slices.Contains(mains, pullFails) || slices.Contains(mains, pullHangs):
		return corev1.PodPending
	case slices.Contains(mains, runs) || slices.Contains(mains, crashLoops):
		return corev1.PodRunning
	default:
		return corev1.PodSucceeded
	}
}

func containerStatus(pod *corev1.Pod, c corev1.Container, f fate, now metav1.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: f == runs, Started: new(f == runs)}
	crash := &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", StartedAt: now, FinishedAt: now}
	switch f {
	case runs:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: now}
	case completes:
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now}
	case fails:
		status.State.Terminated = crash
	case crashLoops:
		status.RestartCount = crashRestarts
		status.LastTerminationState.Terminated = crash
		status.State.Waiting = &corev1.ContainerStateWaiting{
			Reason:  "CrashLoopBackOff",
			Message: fmt.Sprintf("back-off 5m0s restarting failed container=%s pod=%s_%s(%s)", c.Name, pod.Name, pod.Namespace, pod.UID),
		}
	case pullFails:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: c.Image + ": not found"}
	case pullHangs:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	case waitsForInit:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "PodInitializing"}
	}
	return status
}

// setCondition makes a condition True, or False if there is a reason against it.
func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, reason, message string, now metav1.Time) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: now}
	if reason != "" {
		condition.Status = corev1.ConditionFalse
	}
	for i, old := range status.Conditions {
		if old.Type == kind {
			if old.Status == condition.Status {
				condition.LastTransitionTime = old.LastTransitionTime
			}
			status.Conditions[i] = condition
			return
		}
	}
	status.Conditions = append(status.Conditions, condition)
}
