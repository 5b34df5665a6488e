package safety

import (
	"cmp"
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

const rolePrefix = "node-role.kubernetes.io/"

// Role is a node's part in its cluster. Lower roles are upgraded first.
type Role int

// The roles. A node that has several counts as the lowest.
const (
	Etcd Role = iota
	ControlPlane
	Worker
)

// RoleOf tells a node's role from its labels.
func RoleOf(node labels.Set) Role {
	switch {
	case node.Has(rolePrefix + "etcd"):
		return Etcd
	case controlPlane(node):
		return ControlPlane
	default:
		return Worker
	}
}

func controlPlane(node labels.Set) bool {
	return node.Has(rolePrefix+"control-plane") || node.Has(rolePrefix+"controlplane") || node.Has(rolePrefix+"master")
}

func worker(node labels.Set) bool { return RoleOf(node) == Worker || node.Has(rolePrefix+"worker") }

// Drain returns what stands in the way of draining the given nodes, one at a
// time. With partialOK the findings are warnings, as their nodes are left out.
func (s *Snapshot) Drain(nodes sets.Set[string], care v1alpha1.Care) ([]v1alpha1.Finding, error) {
	found, err := s.ofNodes(nodes, care)
	if err != nil {
		return nil, err
	}
	found = append(found, s.ofPods(func(p *pod) bool { return nodes.Has(p.node) })...)
	for i := range found {
		found[i].Severity = drainSeverity(care)
	}
	return sortAndCompact(append(found, s.members.Quorum(nodes, care)...)), nil
}

func drainSeverity(care v1alpha1.Care) v1alpha1.Severity {
	if care.PartialOK {
		return v1alpha1.SeverityWarning
	}
	return v1alpha1.SeverityBlocking
}

// Replace returns warnings about replacing all the pods of the snapshot.
func (s *Snapshot) Replace() []v1alpha1.Finding {
	found := s.ofPods(func(p *pod) bool { return p.node != "" })
	for i := range found {
		found[i].Severity, found[i].Node = v1alpha1.SeverityWarning, ""
	}
	return sortAndCompact(found)
}

// sortAndCompact sorts findings, and drops those that several pods have raised alike.
func sortAndCompact(found []v1alpha1.Finding) []v1alpha1.Finding {
	slices.SortFunc(found, func(a, b v1alpha1.Finding) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(found)
}

func newFinding(check v1alpha1.Check, object, node, text, remedy string) v1alpha1.Finding {
	return v1alpha1.Finding{Name: check, Object: object, Node: node, Message: text, Remedy: fmt.Sprintf("%s, or waive %s", remedy, check)}
}

func (s *Snapshot) ofNodes(nodes sets.Set[string], care v1alpha1.Care) ([]v1alpha1.Finding, error) {
	ingress, err := labels.Parse(cmp.Or(care.IngressNodes, rolePrefix+"ingress"))
	if err != nil {
		return nil, fmt.Errorf("the pin's ingressNodes is not a label selector: %w", err)
	}
	storage, err := labels.Parse(cmp.Or(care.StorageNodes, rolePrefix+"storage"))
	if err != nil {
		return nil, fmt.Errorf("the pin's storageNodes is not a label selector: %w", err)
	}
	var controlPlanes, workers int
	for _, node := range s.nodes {
		if controlPlane(node) {
			controlPlanes++
		}
		if worker(node) {
			workers++
		}
	}

	var found []v1alpha1.Finding
	for name, node := range s.nodes {
		note := func(fires bool, check v1alpha1.Check, text, remedy string) {
			if fires && nodes.Has(name) {
				found = append(found, newFinding(check, "Node "+name, name, text, remedy))
			}
		}
		onlyControlPlane := controlPlane(node) && controlPlanes < 2
		note(onlyControlPlane, v1alpha1.CheckSingleControlPlane,
			"it is the only control-plane node, so the API server may be away while it is upgraded", "Add a control-plane node")
		note(!onlyControlPlane && len(s.members) == 1 && s.members.State(name) != "", v1alpha1.CheckSingleControlPlane,
			"it has etcd's only member, so the API server may be away while it is upgraded", "Add two members")
		note(worker(node) && workers < 2, v1alpha1.CheckSingleWorker,
			"it is the only worker, so its pods have nowhere to go", "Add a worker")
		note(ingress.Matches(node), v1alpha1.CheckIngressNode,
			"it takes traffic from outside, which a drain would interrupt", "Move the traffic away and take the node out of ingressNodes")
		note(storage.Matches(node), v1alpha1.CheckStorageNode,
			"it holds storage, which a drain may take offline", "Move the data away and take the node out of storageNodes")
	}
	return found, nil
}

func (s *Snapshot) ofPods(affected func(*pod) bool) []v1alpha1.Finding {
	replicas := map[workload]int{}
	for i := range s.pods {
		replicas[s.pods[i].owner]++
	}
	budgets := s.budgetsByNamespace()

	var found []v1alpha1.Finding
	for i := range s.pods {
		p := &s.pods[i]
		if !affected(p) {
			continue
		}
		note := func(check v1alpha1.Check, object, text, remedy string) {
			found = append(found, newFinding(check, object, p.node, text, remedy))
		}
		if p.owner.kind == "DaemonSet" && replicas[p.owner] == 1 {
			note(v1alpha1.CheckSingleNodeDaemonSet, p.owner.String(), "it runs on one node alone, and nothing stands in for it there", "Run it on a second node")
		}
		if !p.evicted {
			continue
		}

		// Replicas share their volumes' kinds, and their workload's name outlasts them.
		subject := p.owner.String()
		switch {
		case p.owner == workload{}:
			subject = p.String()
			note(v1alpha1.CheckUnmanagedPod, subject, "it has no controller, so nothing starts it again once it is stopped", "Run it under a controller")
		case p.owner.kind != "Job" && replicas[p.owner] == 1:
			note(v1alpha1.CheckSingleReplica, subject, "it has one replica, and may be unavailable while that is replaced", "Scale it to two or more")
		}
		if len(p.emptyDirs) > 0 {
			note(v1alpha1.CheckEmptyDir, subject, fmt.Sprintf("the data in its emptyDir (%s) is lost when a pod is replaced", message.List(p.emptyDirs, 3)),
				"Keep the data in a persistent volume")
		}
		if len(p.hostPaths) > 0 {
			note(v1alpha1.CheckHostPath, subject, fmt.Sprintf("the data in its hostPath (%s) does not follow a pod to another node", message.List(p.hostPaths, 3)),
				"Keep the data in a networked volume")
		}
		for _, claim := range p.claims {
			if volume, ok := s.local[types.NamespacedName{Namespace: p.namespace, Name: claim}]; ok {
				note(v1alpha1.CheckLocalVolume, subject, fmt.Sprintf("its claim %s is bound to PersistentVolume %s, whose data is on one node", claim, volume),
					"Move the data to a networked volume")
			}
		}

		var covering []string
		for _, b := range budgets[p.namespace] {
			if p.pending || !b.selector.Matches(p.labels) {
				continue
			}
			covering = append(covering, b.Name)
			if !b.allows(p) {
				note(v1alpha1.CheckDisruptionBudget, "PodDisruptionBudget "+b.Namespace+"/"+b.Name, "it allows no eviction of "+subject,
					"Add healthy replicas or loosen the budget")
			}
		}
		if len(covering) > 1 {
			note(v1alpha1.CheckDisruptionBudget, subject,
				fmt.Sprintf("Kubernetes evicts no pod that several PodDisruptionBudgets select (%s)", message.List(covering, 3)), "Keep one of them")
		}
	}
	return found
}

type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
}

func (s *Snapshot) budgetsByNamespace() map[string][]budget {
	budgets := map[string][]budget{}
	for i := range s.budgets {
		b := &s.budgets[i]
		// To the eviction API too, a selector that is not valid selects nothing.
		if selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector); err == nil {
			budgets[b.Namespace] = append(budgets[b.Namespace], budget{b, selector})
		}
	}
	return budgets
}

// allows follows the eviction API, which may let a pod go that is not ready anyway.
func (b budget) allows(p *pod) bool {
	if b.Status.DisruptionsAllowed > 0 {
		return true
	}
	always := b.Spec.UnhealthyPodEvictionPolicy != nil && *b.Spec.UnhealthyPodEvictionPolicy == policyv1.AlwaysAllow
	return !p.ready && (always || (b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy))
}
