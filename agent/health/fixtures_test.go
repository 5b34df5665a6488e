package health

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The revisions of every fixture. Each is also an image tag and a hash.
const (
	oldRevision = "v1"
	newRevision = "v2"
)

var (
	created = time.Date(2027, 3, 10, 7, 0, 0, 0, time.UTC)
	applied = created.Add(time.Hour)
)

func template(rev string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "hello"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "example.test/hello:" + rev}}},
	}
}

func objectMeta(name string, owner types.UID) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Namespace: "hello", Name: name, UID: types.UID(name), Generation: 2, CreationTimestamp: metav1.NewTime(created),
	}
	if owner != "" {
		meta.OwnerReferences = []metav1.OwnerReference{{UID: owner, Controller: new(true)}}
	}
	return meta
}

type podOption func(*corev1.Pod)

// pod returns a ready pod of a revision of the workload "hello".
func pod(ordinal int, rev string, options ...podOption) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: objectMeta(fmt.Sprintf("hello-%d", ordinal), "hello"),
		Spec:       template(rev).Spec,
		Status: corev1.PodStatus{
			Phase:             corev1.PodRunning,
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: "app", Image: "example.test/hello:" + rev, Ready: true}},
		},
	}
	p.Generation = 1
	p.Labels = map[string]string{"app": "hello", appsv1.ControllerRevisionHashLabelKey: rev}
	for _, option := range options {
		option(p)
	}
	return p
}

func inState(state corev1.ContainerState) podOption {
	return func(p *corev1.Pod) {
		p.Status.Conditions[0].Status = corev1.ConditionFalse
		p.Status.ContainerStatuses[0].Ready = false
		p.Status.ContainerStatuses[0].State = state
	}
}

func waiting(reason string) podOption {
	return inState(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "detail"}})
}

func exited(code int32) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: "password=hunter2"}}
}

func notReady(p *corev1.Pod) {
	inState(corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})(p)
}

func crashing(p *corev1.Pod) {
	waiting("CrashLoopBackOff")(p)
	p.Status.ContainerStatuses[0].LastTerminationState = exited(1)
}

func failedPod(p *corev1.Pod) {
	inState(exited(2))(p)
	p.Status.Phase = corev1.PodFailed
}

func terminating(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(applied)) }

// counts are what a controller reports.
type counts struct{ total, updated, available int32 }

// count gives the counts of a controller that is up to date.
func count(pods []*corev1.Pod) counts {
	var c counts
	for _, p := range pods {
		if p.DeletionTimestamp != nil || p.Status.Phase == corev1.PodFailed {
			continue
		}
		c.total++
		if p.Labels[appsv1.ControllerRevisionHashLabelKey] == newRevision {
			c.updated++
		}
		if p.Status.Conditions[0].Status == corev1.ConditionTrue {
			c.available++
		}
	}
	return c
}

// workloads builds, for each kind, a snapshot whose spec is the new revision.
var workloads = map[string]func(want int32, c counts, pods []*corev1.Pod) snapshot{
	"Deployment": func(want int32, c counts, pods []*corev1.Pod) snapshot {
		s := snapshot{object: &appsv1.Deployment{
			ObjectMeta: objectMeta("hello", ""),
			Spec:       appsv1.DeploymentSpec{Replicas: &want, Template: template(newRevision)},
			Status: appsv1.DeploymentStatus{
				ObservedGeneration: 2, Replicas: c.total, UpdatedReplicas: c.updated, AvailableReplicas: c.available,
			},
		}, revisions: history()}
		for _, rev := range s.revisions {
			rev.template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = rev.Name
		}
		for _, p := range pods {
			p = p.DeepCopy()
			if p.OwnerReferences != nil {
				p.OwnerReferences[0].UID = types.UID(p.Labels[appsv1.ControllerRevisionHashLabelKey])
			}
			s.pods = append(s.pods, p)
		}
		return s
	},
	"StatefulSet": func(want int32, c counts, pods []*corev1.Pod) snapshot {
		return snapshot{object: &appsv1.StatefulSet{
			ObjectMeta: objectMeta("hello", ""),
			Spec:       appsv1.StatefulSetSpec{Replicas: &want, Template: template(newRevision)},
			Status: appsv1.StatefulSetStatus{
				ObservedGeneration: 2, UpdateRevision: newRevision,
				Replicas: c.total, UpdatedReplicas: c.updated, AvailableReplicas: c.available,
			},
		}, pods: pods}
	},
	"DaemonSet": func(want int32, c counts, pods []*corev1.Pod) snapshot {
		return snapshot{object: &appsv1.DaemonSet{
			ObjectMeta: objectMeta("hello", ""),
			Spec:       appsv1.DaemonSetSpec{Template: template(newRevision)},
			Status: appsv1.DaemonSetStatus{
				ObservedGeneration: 2, DesiredNumberScheduled: want,
				CurrentNumberScheduled: c.total, UpdatedNumberScheduled: c.updated, NumberAvailable: c.available,
			},
		}, revisions: history(), pods: pods}
	},
	"ReplicaSet": func(want int32, c counts, pods []*corev1.Pod) snapshot {
		return snapshot{object: &appsv1.ReplicaSet{
			ObjectMeta: objectMeta("hello", ""),
			Spec:       appsv1.ReplicaSetSpec{Replicas: &want, Template: template(newRevision)},
			Status:     appsv1.ReplicaSetStatus{ObservedGeneration: 2, Replicas: c.total, AvailableReplicas: c.available},
		}, specWritten: applied, pods: pods}
	},
	"ReplicationController": func(want int32, c counts, pods []*corev1.Pod) snapshot {
		return snapshot{object: &corev1.ReplicationController{
			ObjectMeta: objectMeta("hello", ""),
			Spec:       corev1.ReplicationControllerSpec{Replicas: &want, Template: new(template(newRevision))},
			Status:     corev1.ReplicationControllerStatus{ObservedGeneration: 2, Replicas: c.total, AvailableReplicas: c.available},
		}, specWritten: applied, pods: pods}
	},
}

func history() []*revision {
	var revisions []*revision
	for _, name := range []string{oldRevision, newRevision} {
		rev := &revision{ObjectMeta: objectMeta(name, "hello"), template: new(template(name))}
		rev.Labels = map[string]string{appsv1.ControllerRevisionHashLabelKey: name}
		revisions = append(revisions, rev)
	}
	return revisions
}

// workload returns a snapshot of two replicas whose controller is up to date,
// after the edits to its object, which is a T.
func workload[T metav1.Object](kind string, edit func(T), pods ...*corev1.Pod) snapshot {
	s := workloads[kind](2, count(pods), pods)
	edit(s.object.(T))
	return s
}

func expect(t *testing.T, got, want diagnosis) {
	t.Helper()
	if got.level != want.level || got.unknown != want.unknown || got.message != want.message {
		t.Errorf("\n got %v (unknown: %t): %s\nwant %v (unknown: %t): %s",
			got.level, got.unknown, got.message, want.level, want.unknown, want.message)
	}
}

// String names a level in the output of a failed test.
func (l Level) String() string { return [...]string{"Met", "Progressing", "Troubled", "Failed"}[l] }
