package preflight

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

func node(name string, conditions ...corev1.NodeCondition) corev1.Node {
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name}}, Status: corev1.NodeStatus{Conditions: conditions}}
}

func running(kind, pod string) []workload {
	return workloadsOf(planOf(delivery.Write{Object: object(`{apiVersion: apps/v1, kind: %s, metadata: {name: web}, spec: {template: {spec: {%s}}}}`, kind, pod)}))
}

var (
	isReady = corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue}
	sound   = node("sound", isReady)
	dead    = node("dead", corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown})
	full    = node("full", isReady, corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue})
	unwired = node("unwired", corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Message: "runtime network not ready: NetworkReady=false"})
)

func tainted(n corev1.Node, key string) corev1.Node {
	n.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
	return n
}

func TestOnlyNeededNodesMustBeSound(t *testing.T) {
	type nodes = []corev1.Node
	for name, tc := range map[string]struct {
		kind, pod string
		nodes     nodes
		holds     []string
		want      []string
	}{
		"Deployment with a sound node": {kind: "Deployment", nodes: nodes{dead, full, sound}},
		"Deployment without": {kind: "Deployment", nodes: nodes{dead, full}, want: []string{
			"NodeNotReady: it is not Ready, and Deployment web has no sound node to run on",
			"LowDisk: it reports DiskPressure, and Deployment web has no sound node to run on",
		}},
		"Deployment that fits no node": {kind: "Deployment", pod: "nodeSelector: {name: future}", nodes: nodes{dead}},
		"DaemonSet": {kind: "DaemonSet", nodes: nodes{sound, tainted(dead, corev1.TaintNodeUnreachable), full}, want: []string{
			"NodeNotReady: it is not Ready, and DaemonSet web runs on it", "LowDisk: it reports DiskPressure, and DaemonSet web runs on it",
		}},
		"DaemonSet that selects others":   {kind: "DaemonSet", pod: "nodeSelector: {name: sound}", nodes: nodes{sound, dead, full}},
		"DaemonSet kept off by a taint":   {kind: "DaemonSet", nodes: nodes{sound, tainted(dead, "gpu")}},
		"network plugin on a bare node":   {kind: "DaemonSet", pod: "hostNetwork: true", nodes: nodes{unwired}},
		"other software on a bare node":   {kind: "DaemonSet", nodes: nodes{unwired}, want: []string{"NodeNotReady: it is not Ready, and DaemonSet web runs on it"}},
		"StatefulSet with pods elsewhere": {kind: "StatefulSet", nodes: nodes{sound, dead}, holds: []string{"sound"}},
		"StatefulSet with a stranded pod": {
			kind: "StatefulSet", nodes: nodes{sound, dead}, holds: []string{"dead"}, want: []string{"NodeNotReady: it is not Ready, and StatefulSet web runs on it"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			workloads := running(tc.kind, tc.pod)
			expect(t, judgeNodes(tc.nodes, workloads, map[kubeobj.Ref][]string{{APIVersion: workloads[0].APIVersion, Kind: "StatefulSet", Name: "web"}: tc.holds}, nil), tc.want...)
		})
	}
}

func TestImagesGoToTheSoundNodesThatFit(t *testing.T) {
	workloads := running("Deployment", "initContainers: [{image: init}], containers: [{image: app}, {image: app}, {image: local, imagePullPolicy: Never}]")
	got := imagesByNode([]corev1.Node{sound, dead, full, tainted(node("gpu", isReady), "gpu")}, workloads)
	if diff := cmp.Diff(map[string][]string{"sound": {"init", "app"}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnImageThatCannotStartWasStillPulled(t *testing.T) {
	waiting := func(reason, text string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: text}}
	}
	ended := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: reason}}
	}
	const failed = "ImageNotPulled: app was not pulled: "
	for name, tc := range map[string]struct {
		state      corev1.ContainerState
		phase      corev1.PodPhase
		late, busy bool
		want       []string
	}{
		"containerd finds no program": {state: ended("StartError"), phase: corev1.PodFailed},
		"CRI-O finds no program":      {state: waiting("CreateContainerError", "")},
		"still pulling":               {state: waiting("ContainerCreating", ""), busy: true},
		"too slow":                    {state: waiting("ContainerCreating", ""), late: true, want: []string{failed + tooLate}},
		"not found":                   {state: waiting("ErrImagePull", "not found"), want: []string{failed + "not found"}},
		"not found, between tries":    {state: waiting("ImagePullBackOff", `Back-off pulling image "app": ErrImagePull: not found`), want: []string{failed + "not found"}},
		"evicted":                     {state: ended("ContainerStatusUnknown"), phase: corev1.PodFailed, want: []string{failed + "the pod that pulls it was ended: Failed"}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := pullPod(metav1.ObjectMeta{}, "sound", []string{"app"}, nil)
			pod.Status = corev1.PodStatus{Phase: tc.phase, ContainerStatuses: []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: tc.state}}}
			found, done := judgePull(pod, tc.late)
			if expect(t, found, tc.want...); done == tc.busy {
				t.Errorf("done is %t", done)
			}
		})
	}
}
