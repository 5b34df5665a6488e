package helm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/storage"
)

const (
	testLogLines = 50
	// testLogBytes is more than those lines can have: a container runtime breaks them at 16 KiB.
	testLogBytes = 1 << 20
)

// readTestLog keeps the end of the log of a test that has failed, or adds to the failure why it cannot.
func (s *session) readTestLog(objects []kubeobj.Ref, failure *delivery.Failure) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), afterTestTimeout)
	defer cancel()
	for _, test := range objects {
		if !test.RunsToCompletion() {
			continue
		}
		var err error
		if s.testLog, err = s.logOf(ctx, test); err != nil {
			failure.Message += fmt.Sprintf(". Its log cannot be read: %v", err)
		}
		return
	}
}

// logOf returns the last lines that a Pod or a Job has printed, or nothing if no container has run.
func (s *session) logOf(ctx context.Context, test kubeobj.Ref) (string, error) {
	pod, err := s.podOf(ctx, test)
	if err != nil || pod == nil {
		return "", err
	}
	container := containerToBlame(pod)
	if container == "" {
		return "", nil
	}
	if err := s.showSecretsOf(ctx, pod); err != nil {
		return "", err
	}
	options := &corev1.PodLogOptions{Container: container, TailLines: new(int64(testLogLines)), LimitBytes: new(int64(testLogBytes))}
	result := s.delivery.clientset.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Do(ctx)
	text, _ := result.Raw()
	if err := result.Error(); err != nil {
		return "", err
	}
	return string(text), nil
}

// podOf returns a test's Pod, or the latest of its Job that has run. It is nil if there is none.
func (s *session) podOf(ctx context.Context, test kubeobj.Ref) (*corev1.Pod, error) {
	pods := s.delivery.clientset.CoreV1().Pods(test.Namespace)
	if test.IsCore("Pod") {
		return pods.Get(ctx, test.Name, metav1.GetOptions{})
	}
	job, err := s.delivery.clientset.BatchV1().Jobs(test.Namespace).Get(ctx, test.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(job.Spec.Selector)})
	if err != nil {
		return nil, err
	}
	ran := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || containerToBlame(&pod) == ""
	})
	if len(ran) == 0 {
		return nil, nil
	}
	return new(slices.MaxFunc(ran, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })), nil
}

// containerToBlame names the container that has failed or, failing that, one that is still running.
// Sidecars are init containers that are killed at the end, so the others come first.
func containerToBlame(pod *corev1.Pod) (name string) {
	for _, c := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); exit != nil && exit.ExitCode != 0 {
			return c.Name
		}
		if c.State.Running != nil {
			name = cmp.Or(name, c.Name)
		}
	}
	return name
}

// showSecretsOf tells the step of each Secret that a pod is given, since its log may quote one that is not the release's.
func (s *session) showSecretsOf(ctx context.Context, pod *corev1.Pod) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	if err != nil {
		return err
	}
	for _, name := range storage.ConsumerOf(&unstructured.Unstructured{Object: fields}).Secrets {
		secret, err := kubeobj.Get(ctx, s.delivery.client, name)
		if err != nil {
			return err
		}
		if secret != nil {
			s.step.LookedUp(secret)
		}
	}
	return nil
}
