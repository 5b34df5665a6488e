package health

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/kubectl/pkg/util/podutils"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const onDeleteAction = "the update strategy is OnDelete, so delete old pods to replace them"

func judgeStatefulSet(set *appsv1.StatefulSet, pods []*corev1.Pod) diagnosis {
	// Until then, updateRevision is that of the previous spec.
	if set.Status.ObservedGeneration < set.Generation {
		return unobserved()
	}
	r := rollout{
		want:      replicas(set.Spec.Replicas),
		total:     set.Status.Replicas,
		updated:   set.Status.UpdatedReplicas,
		available: set.Status.AvailableReplicas,
	}
	r.add(set, pods, func(pod *corev1.Pod) bool {
		return pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
	})
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		r.needsAction = onDeleteAction
		return r.judge()
	}

	due := slices.DeleteFunc(slices.Clone(r.old), func(pod *corev1.Pod) bool { return !insidePartition(set, pod) })
	if len(due) == 0 && partition(set) > 0 {
		r.needsAction = fmt.Sprintf("the update stops at partition %d, so lower spec.updateStrategy.rollingUpdate.partition to 0", partition(set))
	}
	v := r.judge()
	// The controller waits for every pod to be ready before it replaces one,
	// even if the one that is not ready is the one to replace. (With Parallel
	// pod management it may get there first, which does no harm.)
	for _, pod := range due {
		if !podutils.IsPodReady(pod) {
			v.stuck = append(v.stuck, StuckPod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID})
		}
	}
	slices.SortFunc(v.stuck, func(a, b StuckPod) int { return cmp.Compare(a.Name, b.Name) })
	return v
}

func partition(set *appsv1.StatefulSet) int {
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil && update.Partition != nil {
		return int(*update.Partition)
	}
	return 0
}

// insidePartition reports whether a rolling update covers the pod. The
// partition counts from the first ordinal, which need not be zero.
func insidePartition(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
	if set.Spec.Ordinals != nil {
		ordinal -= int(set.Spec.Ordinals.Start)
	}
	return err == nil && ordinal >= partition(set)
}
