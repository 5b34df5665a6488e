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

func judgeDaemonSet(set *appsv1.DaemonSet, revisions []*revision, pods []*corev1.Pod) diagnosis {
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
		misscheduled: set.Status.NumberMisscheduled,
	}
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		r.needsAction = onDeleteAction
	}

	r.add(set, pods, upToDate(set, revisions))
	return r.judge()
}

// UpToDate returns the test of whether a pod runs a DaemonSet's template.
func UpToDate(set *appsv1.DaemonSet, histories []appsv1.ControllerRevision) (func(*corev1.Pod) bool, error) {
	revisions := make([]*revision, len(histories))
	for i := range histories {
		var err error
		if revisions[i], err = revisionOfHistory(&histories[i]); err != nil {
			return nil, err
		}
	}
	return upToDate(set, revisions), nil
}

func upToDate(set *appsv1.DaemonSet, revisions []*revision) func(*corev1.Pod) bool {
	hashes := sets.New[string]()
	for _, rev := range revisions {
		if metav1.IsControlledBy(rev, set) && rev.hasTemplate(&set.Spec.Template) {
			hashes.Insert(rev.Labels[appsv1.DefaultDaemonSetUniqueLabelKey])
		}
	}
	generation := set.Annotations[appsv1.DeprecatedTemplateGeneration]
	return func(pod *corev1.Pod) bool {
		return hashes.Has(pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]) ||
			generation != "" && pod.Labels[templateGenerationLabel] == generation
	}
}
