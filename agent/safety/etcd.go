package safety

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// etcdIsVoter is the condition that k3s and RKE2 keep on the node of each member.
const etcdIsVoter corev1.NodeConditionType = "EtcdIsVoter"

// etcdPodLabels are the labels of etcd's static pods, by their namespace.
var etcdPodLabels = map[string]client.MatchingLabels{
	metav1.NamespaceSystem: {"component": "etcd"}, // kubeadm and RKE2
	"openshift-etcd":       {"app": "etcd"},
}

// Members are the members of the cluster's own etcd, by the names of their nodes.
// Each value says why that member is down, and is empty if it is up.
type Members map[string]string

// etcdNode is what a node shows of its part in etcd.
type etcdNode struct {
	labelled, controlPlane, ready bool
	// voter is empty if the node has no such condition.
	voter corev1.ConditionStatus
}

func etcdNodeOf(n *corev1.Node) etcdNode {
	// etcd is on the host's network, so it outlives a broken network plugin, whose repair must not wait for the
	// nodes to be Ready. A kubelet that has other complaints too lists them all in brackets.
	onlyLacksNetwork := kubeobj.LacksNetwork(n) && !strings.HasPrefix(kubeobj.NodeCondition(n, corev1.NodeReady).Message, "[")
	return etcdNode{
		labelled: RoleOf(n.Labels) == Etcd, controlPlane: controlPlane(n.Labels),
		ready: kubeobj.NodeReady(n) || onlyLacksNetwork, voter: kubeobj.NodeCondition(n, etcdIsVoter).Status,
	}
}

// EtcdMembers reads how etcd's members stand now. There are none if the cluster does not show its etcd, as a managed one does not.
func EtcdMembers(ctx context.Context, c client.Reader) (Members, error) {
	nodes, podReady := map[string]etcdNode{}, map[string]bool{}
	if err := kubeobj.ForEach(ctx, c, &corev1.NodeList{}, func(n *corev1.Node) { nodes[n.Name] = etcdNodeOf(n) }); err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	for namespace, selector := range etcdPodLabels {
		if err := kubeobj.ForEach(ctx, c, &corev1.PodList{}, func(p *corev1.Pod) {
			// An etcd that is no static pod is some application's.
			if _, static := p.Annotations[corev1.MirrorPodAnnotationKey]; static {
				othersReady, seen := podReady[p.Spec.NodeName]
				podReady[p.Spec.NodeName] = (othersReady || !seen) && p.DeletionTimestamp == nil && podutils.IsPodReady(p)
			}
		}, client.InNamespace(namespace), selector); err != nil {
			return nil, fmt.Errorf("list etcd's pods: %w", err)
		}
	}
	return membersOf(nodes, podReady), nil
}

// membersOf tells the members from the nodes, and from whether the etcd pod on each is ready.
// A node that may be a member and shows no sign of life counts as one that is down, which errs on the safe side.
func membersOf(nodes map[string]etcdNode, podReady map[string]bool) Members {
	names, controlPlanes := sets.KeySet(podReady), sets.New[string]()
	marked := false
	for name, node := range nodes {
		if node.labelled || node.voter != "" {
			names.Insert(name)
			marked = true
		}
		if node.controlPlane {
			controlPlanes.Insert(name)
		}
	}
	// kubeadm and OpenShift mark no node, and a member whose manifest is gone has no pod. Others, such as Talos, run
	// etcd beside the kubelet and show nothing. With fewer than three such nodes, etcd is more likely to be elsewhere.
	stacked := controlPlanes.HasAny(names.UnsortedList()...)
	if !marked && (stacked || (names.Len() == 0 && controlPlanes.Len() >= 3)) {
		names = names.Union(controlPlanes)
	}
	members := Members{}
	for name := range names {
		node, exists := nodes[name]
		ready, hasPod := podReady[name]
		switch {
		case !exists:
			members[name] = "its node is gone"
		case !node.ready:
			members[name] = "its node is not Ready"
		case hasPod && !ready:
			members[name] = "its etcd pod is not ready"
		case !hasPod && len(podReady) > 0:
			members[name] = "it has no etcd pod"
		case node.voter != "" && node.voter != corev1.ConditionTrue:
			members[name] = "it does not vote"
		default:
			members[name] = ""
		}
	}
	return members
}

// State returns how a node's member stands. It is empty for a node that has none.
func (m Members) State(node string) v1alpha1.MemberState {
	switch why, member := m[node]; {
	case !member:
		return ""
	case why == "":
		return v1alpha1.MemberUp
	default:
		return v1alpha1.MemberDown
	}
}

// Quorum returns a finding for each of the nodes without which the other members would be no majority.
// A lone member has no others to wait for, and is left to the check SingleControlPlane.
func (m Members) Quorum(nodes sets.Set[string], care v1alpha1.Care) []v1alpha1.Finding {
	if len(m) < 2 {
		return nil
	}
	names, quorum := slices.Sorted(maps.Keys(m)), len(m)/2+1
	var found []v1alpha1.Finding
	for _, name := range names {
		var down []string
		for _, other := range names {
			if other != name && m[other] != "" {
				down = append(down, fmt.Sprintf("%s (%s)", other, m[other]))
			}
		}
		up := len(m) - 1 - len(down)
		if !nodes.Has(name) || up >= quorum {
			continue
		}
		text, remedy := fmt.Sprintf("etcd needs %d of its %d members, and would have %d without this one", quorum, len(m), up), "Add a third member"
		if len(down) > 0 {
			text, remedy = text+". Down: "+message.List(down, 3), "Bring back or replace the members that are down"
		}
		f := newFinding(v1alpha1.CheckEtcdQuorum, "Node "+name, name, text, remedy)
		f.Severity = drainSeverity(care)
		found = append(found, f)
	}
	return found
}
