package health

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// templateGenerationLabel is the DaemonSet controller's older mark of a pod's
// revision, which it still honours beside the hash.
const templateGenerationLabel = "pod-template-generation"

func judgeDaemonSet(set *appsv1.DaemonSet, revisions []*revision, pods []*corev1.Pod) verdict {
	if set.Status.ObservedGeneration < set.Generation {
		return unobserved()
	}
	r := rollout{
		want:      set.Status.DesiredNumberScheduled,
		total:     set.Status.CurrentNumberScheduled,
		updated:   set.Status.UpdatedNumberScheduled,
		available: set.Status.NumberAvailable,
		// A node that is lost, or was tainted later, keeps its pod but is no
		// longer one that should run it.
		strays: set.Status.NumberMisscheduled,
	}
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		r.hold = onDeleteHold
	}

	hashes := sets.New[string]()
	for _, rev := range revisions {
		if metav1.IsControlledBy(rev, set) && rev.holds(&set.Spec.Template) {
			hashes.Insert(rev.Labels[appsv1.DefaultDaemonSetUniqueLabelKey])
		}
	}
	generation := set.Annotations[appsv1.DeprecatedTemplateGeneration]
	r.add(set, pods, func(pod *corev1.Pod) bool {
		return hashes.Has(pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]) ||
			generation != "" && pod.Labels[templateGenerationLabel] == generation
	})
	return r.judge()
}
