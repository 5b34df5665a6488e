package safety

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// Snapshot is what the checks look at.
type Snapshot struct {
	// nodes are the labels of each node.
	nodes   map[string]labels.Set
	members Members
	// pods are those that are neither finished nor terminating.
	pods    []pod
	budgets []policyv1.PodDisruptionBudget
	// local names the volume of each claim that is bound to one node's disk.
	local map[types.NamespacedName]string
}

// Gather reads what bears on draining any node of the cluster.
func Gather(ctx context.Context, c client.Reader) (*Snapshot, error) {
	s := &Snapshot{}
	var err error
	if s.nodes, err = NodeLabels(ctx, c); err != nil {
		return nil, err
	}
	if s.members, err = EtcdMembers(ctx, c); err != nil {
		return nil, err
	}
	if err := kubeobj.ForEach(ctx, c, &corev1.PodList{}, s.add); err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	if err := s.gatherBudgets(ctx, c, metav1.NamespaceAll); err != nil {
		return nil, err
	}
	return s, s.gatherVolumes(ctx, c)
}

// gatherOwn reads only what bears on the running pods of the given objects.
func gatherOwn(ctx context.Context, c client.Reader, objects []*unstructured.Unstructured) (*Snapshot, error) {
	s := &Snapshot{}
	namespaces := sets.New[string]()
	for _, o := range objects {
		owner, selection := podsOf(o)
		if selection == nil {
			continue
		}
		if err := kubeobj.ForEach(ctx, c, &corev1.PodList{}, func(p *corev1.Pod) {
			if workloadOf(p) == owner {
				s.add(p)
				namespaces.Insert(p.Namespace)
			}
		}, client.InNamespace(o.GetNamespace()), selection); err != nil {
			return nil, fmt.Errorf("list the pods of %s %s: %w", o.GetKind(), client.ObjectKeyFromObject(o), err)
		}
	}
	for namespace := range namespaces {
		if err := s.gatherBudgets(ctx, c, namespace); err != nil {
			return nil, err
		}
	}
	return s, s.gatherVolumes(ctx, c)
}

// podsOf says how to list an object's pods, and what their workload is. The
// option is nil for an object that has none, or whose selector is not valid.
func podsOf(o *unstructured.Unstructured) (workload, client.ListOption) {
	if o.GetAPIVersion() == "v1" && o.GetKind() == "Pod" {
		return workload{}, client.MatchingFields{"metadata.name": o.GetName()}
	}
	raw, found, _ := unstructured.NestedMap(o.Object, "spec", "selector")
	var parsed metav1.LabelSelector
	if o.GetAPIVersion() != "apps/v1" || !found || runtime.DefaultUnstructuredConverter.FromUnstructured(raw, &parsed) != nil {
		return workload{}, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&parsed)
	if err != nil {
		return workload{}, nil
	}
	return workload{kind: o.GetKind(), namespace: o.GetNamespace(), name: o.GetName()}, client.MatchingLabelsSelector{Selector: selector}
}

func (s *Snapshot) add(p *corev1.Pod) {
	if p.DeletionTimestamp == nil && !finished(p) {
		s.pods = append(s.pods, summarize(p))
	}
}

func (s *Snapshot) gatherBudgets(ctx context.Context, c client.Reader, namespace string) error {
	if err := kubeobj.ForEach(ctx, c, &policyv1.PodDisruptionBudgetList{}, func(b *policyv1.PodDisruptionBudget) {
		s.budgets = append(s.budgets, *b)
	}, client.InNamespace(namespace)); err != nil {
		return fmt.Errorf("list PodDisruptionBudgets: %w", err)
	}
	return nil
}

func (s *Snapshot) gatherVolumes(ctx context.Context, c client.Reader) error {
	if !slices.ContainsFunc(s.pods, func(p pod) bool { return p.evicted && len(p.claims) > 0 }) {
		return nil
	}
	if err := kubeobj.ForEach(ctx, c, &corev1.PersistentVolumeList{}, s.addVolume); err != nil {
		return fmt.Errorf("list PersistentVolumes: %w", err)
	}
	return nil
}

func (s *Snapshot) addVolume(v *corev1.PersistentVolume) {
	// A released volume still names its old claim, whose name may be in use again.
	if claim := v.Spec.ClaimRef; claim != nil && v.Status.Phase == corev1.VolumeBound && (v.Spec.Local != nil || v.Spec.HostPath != nil) {
		if s.local == nil {
			s.local = map[types.NamespacedName]string{}
		}
		s.local[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = v.Name
	}
}

// NodeLabels returns the labels of every node, by its name.
func NodeLabels(ctx context.Context, c client.Reader) (map[string]labels.Set, error) {
	nodes := map[string]labels.Set{}
	if err := kubeobj.ForEach(ctx, c, &corev1.NodeList{}, func(node *corev1.Node) { nodes[node.Name] = node.Labels }); err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	return nodes, nil
}

// Daemon is a pod of a DaemonSet.
type Daemon struct {
	Pod *corev1.Pod
	// Node is the one that it is meant for, whether or not it is scheduled yet.
	Node string
	// UpToDate is true if it runs the DaemonSet's template.
	UpToDate bool
}

// Daemons returns a DaemonSet's pods, the terminating ones included.
func Daemons(ctx context.Context, c client.Reader, set *appsv1.DaemonSet) ([]Daemon, error) {
	name := client.ObjectKeyFromObject(set)
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err != nil {
		return nil, fmt.Errorf("read the selector of DaemonSet %s: %w", name, err)
	}
	own := []client.ListOption{client.InNamespace(set.Namespace), client.MatchingLabelsSelector{Selector: selector}}
	var histories appsv1.ControllerRevisionList
	if err := c.List(ctx, &histories, own...); err != nil {
		return nil, fmt.Errorf("list the revisions of DaemonSet %s: %w", name, err)
	}
	upToDate, err := health.UpToDate(set, histories.Items)
	if err != nil {
		return nil, err
	}
	var daemons []Daemon
	if err := kubeobj.ForEach(ctx, c, &corev1.PodList{}, func(p *corev1.Pod) {
		if metav1.IsControlledBy(p, set) && nodeOfDaemon(p) != "" {
			daemons = append(daemons, Daemon{Pod: p, Node: nodeOfDaemon(p), UpToDate: upToDate(p)})
		}
	}, own...); err != nil {
		return nil, fmt.Errorf("list the pods of DaemonSet %s: %w", name, err)
	}
	return daemons, nil
}

// nodeOfDaemon falls back on the affinity by which the controller assigns a node.
func nodeOfDaemon(p *corev1.Pod) string {
	affinity := p.Spec.Affinity
	if p.Spec.NodeName != "" || affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return p.Spec.NodeName
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}
