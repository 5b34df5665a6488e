package safety

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// etcdOf reads nodes a, b, ... from words: their roles, "down", "nocni" or "noruntime", "voter" or "learner", and "pod" or "illpod".
func etcdOf(descriptions ...string) Members {
	nodes, podReady := map[string]etcdNode{}, map[string]bool{}
	for i, description := range descriptions {
		name, words := string(rune('a'+i)), sets.New(strings.Fields(description)...)
		node := &corev1.Node{}
		node.Labels = map[string]string{}
		for word := range words {
			node.Labels[rolePrefix+word] = "true"
		}
		condition := func(kind corev1.NodeConditionType, holds bool) {
			status := corev1.ConditionFalse
			if holds {
				status = corev1.ConditionTrue
			}
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: kind, Status: status})
		}
		condition(corev1.NodeReady, !words.HasAny("down", "nocni", "noruntime"))
		const noNetwork = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"
		if words.Has("nocni") {
			node.Status.Conditions[0].Message = noNetwork
		} else if words.Has("noruntime") {
			node.Status.Conditions[0].Message = "[container runtime is down, " + noNetwork + "]"
		}
		if words.HasAny("voter", "learner") {
			condition(etcdIsVoter, words.Has("voter"))
		}
		if words.HasAny("pod", "illpod") {
			podReady[name] = words.Has("pod")
		}
		if !words.Has("deleted") {
			nodes[name] = etcdNodeOf(node)
		}
	}
	return membersOf(nodes, podReady)
}

func TestQuorum(t *testing.T) {
	const kubeadm, rke2, k3s = "control-plane pod", "etcd voter pod", "control-plane etcd voter"
	for name, test := range map[string]struct {
		nodes      []string
		held, says string
	}{
		"a managed cluster":               {nodes: []string{"", "down", ""}},
		"kubeadm, all up":                 {nodes: []string{kubeadm, kubeadm, kubeadm, "down"}},
		"kubeadm, a node is down":         {nodes: []string{kubeadm, kubeadm, kubeadm + " down", ""}, held: "ab", says: "needs 2 of its 3 members, and would have 1 without this one. Down: c (its node is not Ready)"},
		"kubeadm, a pod is not ready":     {nodes: []string{kubeadm, "control-plane illpod", kubeadm}, held: "ac", says: "b (its etcd pod is not ready)"},
		"kubeadm, a manifest is gone":     {nodes: []string{"control-plane", kubeadm, kubeadm}, held: "bc", says: "a (it has no etcd pod)"},
		"kubeadm, a node was deleted":     {nodes: []string{"deleted pod", kubeadm, kubeadm}, held: "bc", says: "a (its node is gone)"},
		"static pods on nodes of no role": {nodes: []string{"pod", "pod", "pod", "control-plane", "control-plane down"}},
		"OpenShift with an arbiter":       {nodes: []string{"master pod", "master pod", "arbiter illpod"}, held: "ab"},
		"RKE2, dedicated and all up":      {nodes: []string{rke2, rke2, rke2, "control-plane", "control-plane down"}},
		"RKE2, dedicated and one down":    {nodes: []string{rke2, rke2, "etcd voter illpod", "control-plane"}, held: "ab"},
		"k3s, which has no pods":          {nodes: []string{k3s, k3s, k3s}},
		"k3s, a member does not vote":     {nodes: []string{k3s, k3s, "etcd learner"}, held: "ab", says: "c (it does not vote)"},
		"labels alone":                    {nodes: []string{"etcd", "etcd", "etcd down", "controlplane"}, held: "ab"},
		"hidden, on three control planes": {nodes: []string{"control-plane", "control-plane", "control-plane down"}, held: "ab"},
		"hidden, on two control planes":   {nodes: []string{"control-plane", "control-plane"}},
		"no node has a network plugin":    {nodes: []string{kubeadm + " nocni", kubeadm + " nocni", kubeadm + " nocni"}},
		"no plugin, and a pod is down":    {nodes: []string{kubeadm + " nocni", kubeadm + " nocni", "control-plane illpod nocni"}, held: "ab", says: "c (its etcd pod"},
		"no plugin, and no runtime":       {nodes: []string{k3s, k3s, k3s + " noruntime"}, held: "ab", says: "c (its node is not Ready)"},
		"one member":                      {nodes: []string{k3s, ""}},
		"two members":                     {nodes: []string{k3s, k3s, ""}, held: "ab", says: "Add a third member"},
		"four members, one down":          {nodes: []string{k3s, k3s, k3s, k3s + " down"}, held: "abc"},
		"five members, one down":          {nodes: []string{k3s, k3s, k3s, k3s, k3s + " down"}},
		"five members, two down":          {nodes: []string{k3s, k3s, k3s, k3s + " down", k3s + " down"}, held: "abc"},
		"two of three only seem down":     {nodes: []string{k3s, k3s + " down", k3s + " down"}, held: "abc"},
	} {
		held := ""
		for _, f := range etcdOf(test.nodes...).Quorum(sets.New("a", "b", "c", "d", "e"), v1alpha1.Care{}) {
			held += f.Node
			if f.Name != v1alpha1.CheckEtcdQuorum || f.Severity != v1alpha1.SeverityBlocking || !strings.Contains(f.Message+f.Remedy, test.says) {
				t.Errorf("%s: %+v", name, f)
			}
		}
		if held != test.held {
			t.Errorf("%s: holds %q, want %q", name, held, test.held)
		}
	}
}
