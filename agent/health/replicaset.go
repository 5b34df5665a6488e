package health

import (
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

func judgeReplicaSet(set *appsv1.ReplicaSet, specWritten time.Time, pods []*corev1.Pod) diagnosis {
	if set.Status.ObservedGeneration < set.Generation {
		return unobserved()
	}
	r := rollout{
		want:        replicas(set.Spec.Replicas),
		total:       set.Status.Replicas,
		updated:     set.Status.Replicas,
		available:   set.Status.AvailableReplicas,
		needsAction: "this kind does not replace pods when its template changes, so delete old pods to replace them",
		problem:     replicaSetProblem(set),
	}
	r.add(set, pods, func(pod *corev1.Pod) bool { return madeFromTemplate(set, specWritten, pod) })
	return r.judge()
}

// madeFromTemplate reports whether a pod comes from the set's present template.
//
// These pods carry no mark of their revision, and admission may have changed
// them. A pod that is younger than the spec is current whatever it looks like.
// An older one is current if it has all that the template asks for, which
// allows for injected sidecars, but misses a field that the template only dropped.
func madeFromTemplate(set *appsv1.ReplicaSet, specWritten time.Time, pod *corev1.Pod) bool {
	if set.Generation == 1 && !pod.CreationTimestamp.Before(&set.CreationTimestamp) ||
		!specWritten.IsZero() && pod.CreationTimestamp.After(specWritten) {
		return true
	}
	want, wantErr := comparablePart(set.Spec.Template.ObjectMeta, set.Spec.Template.Spec)
	got, gotErr := comparablePart(pod.ObjectMeta, pod.Spec)
	return wantErr == nil && gotErr == nil && covers(got, want, "")
}

// comparablePart gives what a pod takes from its template, as JSON values.
func comparablePart(meta metav1.ObjectMeta, spec corev1.PodSpec) (map[string]any, error) {
	return runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels, Annotations: meta.Annotations},
		Spec:       spec,
	})
}

// covers reports whether the value of a field holds all of want, and perhaps more.
func covers(got, want any, field string) bool {
	switch want := want.(type) {
	case map[string]any:
		got, _ := got.(map[string]any)
		for key := range want {
			if !covers(got[key], want[key], key) {
				return false
			}
		}
		return true
	case []any:
		if field == "command" || field == "args" {
			break
		}
		got, _ := got.([]any)
		for _, wanted := range want {
			if !slices.ContainsFunc(got, func(item any) bool { return covers(item, wanted, "") }) {
				return false
			}
		}
		return true
	case string:
		if got, ok := got.(string); ok && field == "image" {
			return sameImage(want, got)
		}
	}
	return reflect.DeepEqual(got, want)
}

func replicaSetProblem(set *appsv1.ReplicaSet) diagnosis {
	for _, c := range set.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
			return replicaFailure(c.Message)
		}
	}
	return diagnosis{}
}

// asReplicaSet converts the parts of a ReplicationController that are judged.
// Kubernetes runs both kinds through one controller in the same way.
func asReplicaSet(rc *corev1.ReplicationController) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{
		ObjectMeta: rc.ObjectMeta,
		Spec: appsv1.ReplicaSetSpec{
			Replicas: rc.Spec.Replicas,
			Template: ptr.Deref(rc.Spec.Template, corev1.PodTemplateSpec{}),
		},
		Status: appsv1.ReplicaSetStatus{
			ObservedGeneration: rc.Status.ObservedGeneration,
			Replicas:           rc.Status.Replicas,
			AvailableReplicas:  rc.Status.AvailableReplicas,
		},
	}
	for _, c := range rc.Status.Conditions {
		set.Status.Conditions = append(set.Status.Conditions, appsv1.ReplicaSetCondition{
			Type: appsv1.ReplicaSetConditionType(c.Type), Status: c.Status, Message: c.Message,
		})
	}
	return set
}

func replicas(n *int32) int32 { return ptr.Deref(n, 1) }
