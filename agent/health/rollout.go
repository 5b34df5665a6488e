package health

import (
	"slices"
	"strings"

	"k8s.io/kubectl/pkg/util/podutils"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/internal/message"
)

// rollout is a workload of any kind, reduced to what the diagnosis depends on.
//
// A controller's counts lag behind its pods, and pods do not show everything
// (minReadySeconds, for one), so a rollout is over only when both say so.
type rollout struct {
	want int32
	// total, updated and available are the controller's counts.
	total, updated, available int32
	// current and old are the active pods, by revision.
	current, old []*corev1.Pod
	// misscheduled is how many of those pods run on nodes where the controller no longer wants them.
	misscheduled int32
	// needsAction says why old pods will not be replaced unaided, and what to do. It
	// is empty if they will.
	needsAction string
	// problem is what the workload itself reports as wrong.
	problem diagnosis
}

// add files the owner's active pods under their revision.
func (r *rollout) add(owner metav1.Object, pods []*corev1.Pod, current func(*corev1.Pod) bool) {
	for _, pod := range pods {
		switch {
		case !active(pod) || !metav1.IsControlledBy(pod, owner):
		case current(pod):
			r.current = append(r.current, pod)
		default:
			r.old = append(r.old, pod)
		}
	}
}

func (r *rollout) judge() diagnosis {
	unready := slices.DeleteFunc(slices.Clone(r.current), podutils.IsPodReady)
	good := int32(len(r.current) - len(unready))
	counted := r.total == r.want && r.updated == r.want && r.available >= r.want
	if counted && good >= r.want && int32(len(r.old)+len(unready)) <= r.misscheduled {
		return diagnosis{}
	}

	v := progressing("%d of %d new replicas ready", min(good, r.want), r.want)
	cause := worstPod(unready, diagnose)
	switch {
	case cause.level >= Troubled:
		return v.because(cause)
	case r.problem.level != Met:
		return v.because(r.problem).because(cause)
	case cause.level != Met:
		return v.because(cause)
	case r.needsAction != "" && len(r.old) > 0:
		return v.because(troubled("%s on an old revision: %s", podNames(r.old), r.needsAction))
	case len(r.old) > 0:
		return v.because(progressing("%s on an old revision", podNames(r.old)))
	case good < r.want:
		return v.because(progressing("%s yet to be created", message.Count(r.want-good, "pod")))
	case r.total > r.want:
		return v.because(progressing("waiting for surplus pods to go"))
	default:
		return v.because(progressing("waiting for them to count as available"))
	}
}

// worstPod names the pod that explain finds worst. It is Met if there are none.
func worstPod(pods []*corev1.Pod, explain func(*corev1.Pod) diagnosis) diagnosis {
	diagnoses := make([]diagnosis, len(pods))
	for i, pod := range pods {
		diagnoses[i] = explain(pod).about("pod " + pod.Name)
	}
	return worst(diagnoses...)
}

// podNames gives "pod a is" or "pods a, b and 2 more are".
func podNames(pods []*corev1.Pod) string {
	if len(pods) == 1 {
		return "pod " + pods[0].Name + " is"
	}
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Name
	}
	slices.Sort(names)
	return "pods " + message.List(names, 2) + " are"
}

// replicaFailure words the condition of that name, leaving out the random name
// of the pod that was refused.
func replicaFailure(text string) diagnosis {
	if _, cause, ok := strings.Cut(text, " is forbidden: "); ok {
		text = cause
	}
	return troubled("%s", withDetail("ReplicaFailure", text))
}
