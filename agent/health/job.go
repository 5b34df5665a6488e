package health

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"
	"k8s.io/utils/ptr"
)

func judgeJob(job *batchv1.Job, pods []*corev1.Pod) diagnosis {
	if jobCondition(job, batchv1.JobComplete) != nil {
		return diagnosis{}
	}
	var running, failedPods []*corev1.Pod
	for _, pod := range pods {
		switch {
		case !metav1.IsControlledBy(pod, job):
		case active(pod):
			running = append(running, pod)
		case pod.Status.Phase == corev1.PodFailed:
			failedPods = append(failedPods, pod)
		}
	}
	cause := worst(worstPod(oldest(failedPods), diagnose), worstPod(running, func(pod *corev1.Pod) diagnosis {
		if podutils.IsPodReady(pod) {
			return progressing("is still running")
		}
		return diagnose(pod)
	}))

	if c := jobCondition(job, batchv1.JobFailed); c != nil {
		return failed("%s", withDetail("failed", c.Reason)).because(cause)
	}
	if ptr.Deref(job.Spec.Suspend, false) {
		return troubled("is suspended: set spec.suspend to false to run it")
	}
	return progressing("has not completed").because(cause)
}

// oldest keeps the first of a Job's failed pods, so that a retry that fails in
// the same way does not change the message.
func oldest(pods []*corev1.Pod) []*corev1.Pod {
	var first []*corev1.Pod
	for _, pod := range pods {
		switch {
		case first == nil || pod.CreationTimestamp.Before(&first[0].CreationTimestamp):
			first = []*corev1.Pod{pod}
		case pod.CreationTimestamp.Equal(&first[0].CreationTimestamp):
			first = append(first, pod)
		}
	}
	return first
}

func finished(job *batchv1.Job) bool {
	return jobCondition(job, batchv1.JobComplete) != nil || jobCondition(job, batchv1.JobFailed) != nil
}

// jobCondition returns the condition of that type if it is true, or nil.
func jobCondition(job *batchv1.Job, kind batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if c.Type == kind && c.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}
