package kubeobj

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// NodeCondition returns one of a node's conditions. It is empty if the node has none of that kind.
func NodeCondition(n *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range n.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// NodeReady reports whether a node is Ready.
func NodeReady(n *corev1.Node) bool {
	return NodeCondition(n, corev1.NodeReady).Status == corev1.ConditionTrue
}

// LacksNetwork reports whether a node's kubelet is in touch, and says that it has no network plugin.
func LacksNetwork(n *corev1.Node) bool {
	c := NodeCondition(n, corev1.NodeReady)
	return c.Status == corev1.ConditionFalse && strings.Contains(c.Message, "NetworkReady=false")
}
