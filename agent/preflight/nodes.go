package preflight

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const freeDiskRemedy = "Free disk space on the node"

func listNodes(ctx context.Context, c client.Reader) ([]corev1.Node, error) {
	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes); err != nil {
		return nil, fmt.Errorf("list the nodes: %w", err)
	}
	return nodes.Items, nil
}

func checkNodes(ctx context.Context, c client.Reader, workloads []workload, disk Disk) ([]v1alpha1.Finding, error) {
	if len(workloads) == 0 {
		return nil, nil
	}
	nodes, err := listNodes(ctx, c)
	if err != nil || (disk.Need == "" && !slices.ContainsFunc(nodes, func(n corev1.Node) bool { return !kubeobj.NodeReady(&n) || lowOnDisk(&n) })) {
		return nil, err
	}
	held := map[kubeobj.Ref][]string{}
	for _, w := range workloads {
		selector, err := metav1.LabelSelectorAsSelector(w.selector)
		if w.Kind != "StatefulSet" || w.selector == nil || err != nil {
			continue
		}
		var pods corev1.PodList
		if err := c.List(ctx, &pods, client.InNamespace(w.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
			return nil, fmt.Errorf("list the pods of %s: %w", w, err)
		}
		for _, pod := range pods.Items {
			held[w.Ref] = append(held[w.Ref], pod.Spec.NodeName)
		}
	}
	var used []string
	for i := range nodes {
		if n := &nodes[i]; slices.ContainsFunc(workloads, func(w workload) bool { return w.fits(n) || slices.Contains(held[w.Ref], n.Name) }) {
			used = append(used, n.Name)
		}
	}
	onDisk, err := disk.Check(ctx, used)
	if err != nil {
		return nil, err
	}
	return judgeNodes(nodes, workloads, held, onDisk), nil
}

// judgeNodes finds the unhealthy nodes that a rollout cannot do without. A
// DaemonSet needs every node that it fits. A StatefulSet needs those that hold
// its pods, which held gives by workload, as it replaces none that has not ended.
// Otherwise one healthy node is enough. A workload that fits no node at all is
// left to the scheduler, since an autoscaler may add one. A node with a finding
// in onDisk is unhealthy too.
func judgeNodes(nodes []corev1.Node, workloads []workload, held map[kubeobj.Ref][]string, onDisk []v1alpha1.Finding) []v1alpha1.Finding {
	lacksSpace := map[string][]v1alpha1.Finding{}
	for _, f := range onDisk {
		lacksSpace[f.Node] = append(lacksSpace[f.Node], f)
	}
	// Nodes are not Ready until a network plugin is installed, and this may be it.
	onHostNetwork := slices.ContainsFunc(workloads, func(w workload) bool { return w.pod.HostNetwork })
	down := func(n *corev1.Node) bool {
		return !kubeobj.NodeReady(n) && (!onHostNetwork || !kubeobj.LacksNetwork(n))
	}

	var found []v1alpha1.Finding
	named := map[string]bool{}
	for _, w := range workloads {
		var unhealthy []*corev1.Node
		hasRoom := false
		for i := range nodes {
			switch n := &nodes[i]; {
			case !w.fits(n) && !slices.Contains(held[w.Ref], n.Name):
			case down(n) || lowOnDisk(n) || len(lacksSpace[n.Name]) > 0:
				unhealthy = append(unhealthy, n)
			default:
				hasRoom = true
			}
		}
		for _, n := range unhealthy {
			var need string
			switch {
			case named[n.Name]:
				continue
			case w.Kind == "DaemonSet" || slices.Contains(held[w.Ref], n.Name):
				need = fmt.Sprintf("%s runs on it", w)
			case !hasRoom:
				need = fmt.Sprintf("%s has no sound node to run on", w)
			default:
				continue
			}
			named[n.Name] = true
			found = append(append(found, nodeFindings(n, down(n), need)...), lacksSpace[n.Name]...)
		}
	}
	return found
}

// NodeProblems returns the findings on those of the named nodes that are in no state
// to be upgraded. One that only lacks its network may be waiting for just that.
func NodeProblems(ctx context.Context, c client.Reader, names []string) ([]v1alpha1.Finding, error) {
	nodes, err := listNodes(ctx, c)
	var found []v1alpha1.Finding
	for i := range nodes {
		if n := &nodes[i]; slices.Contains(names, n.Name) {
			found = append(found, nodeFindings(n, !kubeobj.NodeReady(n) && !kubeobj.LacksNetwork(n), "the add-on runs on it")...)
		}
	}
	return found, err
}

func nodeFindings(n *corev1.Node, down bool, need string) []v1alpha1.Finding {
	var found []v1alpha1.Finding
	if down {
		found = append(found, onNode(n.Name, v1alpha1.CheckNodeNotReady, "Mend the node, or remove it from the cluster", "it is not Ready, and %s", need))
	}
	if lowOnDisk(n) {
		found = append(found, onNode(n.Name, v1alpha1.CheckLowDisk, freeDiskRemedy, "it reports DiskPressure, and %s", need))
	}
	return found
}

func onNode(node string, name v1alpha1.Check, remedy, format string, args ...any) v1alpha1.Finding {
	f := blocking(name, "Node "+node, remedy, format, args...)
	f.Node = node
	return f
}

func lowOnDisk(n *corev1.Node) bool {
	return kubeobj.NodeCondition(n, corev1.NodeDiskPressure).Status == corev1.ConditionTrue
}
