package simulate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyTheTagBreaksAnImage(t *testing.T) {
	for image, want := range map[string]bool{
		"app:broken":                     true,
		"host:5000/app:1.2-broken.1":     true,
		"app:broken@sha256:abc":          true,
		"broken":                         false,
		"broken:5000/broken/broken:1.0":  false,
		"host:5000/broken":               false,
		"host:5000/broken@sha256:abcdef": false,
	} {
		if got := broken(image); got != want {
			t.Errorf("broken(%q) = %t", image, got)
		}
	}
}

func TestPodStatus(t *testing.T) {
	type containers = []corev1.Container
	good, bad := corev1.Container{Image: "app:1"}, corev1.Container{Image: "app:broken"}
	sidecar := corev1.Container{Image: "app:1", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}
	const always, onFailure, never = corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever

	for _, tc := range []struct {
		name         string
		policy       corev1.RestartPolicy
		inits, mains containers
		want         string
	}{
		{"a server becomes ready", always, nil, containers{good}, "Running ready: running"},
		{"one broken container keeps the pod unready", always, nil, containers{good, bad}, "Running: running, CrashLoopBackOff"},
		{"init containers finish and sidecars run", always, containers{good, sidecar}, containers{good}, "Running ready: exit 0, running, running"},
		{"a broken init container holds up the rest", always, containers{good, bad, good}, containers{good}, "Pending: exit 0, CrashLoopBackOff, PodInitializing, PodInitializing"},
		{"a task completes with its sidecar", never, containers{sidecar}, containers{good}, "Succeeded: exit 0, exit 0"},
		{"a task that may restart completes", onFailure, nil, containers{good}, "Succeeded: exit 0"},
		{"a broken task fails", never, nil, containers{good, bad}, "Failed: exit 0, exit 1"},
		{"a broken init container fails a task", never, containers{bad}, containers{good}, "Failed: exit 1, PodInitializing"},
		{"a broken task that may restart keeps crashing", onFailure, nil, containers{bad}, "Running: CrashLoopBackOff"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: tc.policy, InitContainers: tc.inits, Containers: tc.mains}}
			if got := summary(podStatus(pod, metav1.Now())); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		})
	}
}

func summary(status corev1.PodStatus) string {
	head := string(status.Phase)
	for _, c := range status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			head += " ready"
		}
	}
	var states []string
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		switch {
		case c.State.Waiting != nil:
			states = append(states, c.State.Waiting.Reason)
		case c.State.Terminated != nil:
			states = append(states, fmt.Sprint("exit ", c.State.Terminated.ExitCode))
		default:
			states = append(states, "running")
		}
	}
	return head + ": " + strings.Join(states, ", ")
}
