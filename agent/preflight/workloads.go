package preflight

import (
	"slices"
	"strings"

	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/internal/klusterlet"
)

// workload is an object of a plan that runs pods as soon as it is applied.
type workload struct {
	kubeobj.Ref
	pod corev1.PodSpec
	// selector is nil for a Pod, and for most Jobs.
	selector *metav1.LabelSelector
	affinity nodeaffinity.RequiredNodeAffinity
}

var podKind = schema.GroupKind{Kind: "Pod"}

var workloadKinds = []schema.GroupKind{
	podKind, {Kind: "ReplicationController"}, {Group: "batch", Kind: "Job"},
	{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "ReplicaSet"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "DaemonSet"},
}

// workloadsOf returns a plan's workloads, hooks included. It skips a malformed one, which the dry run reports.
func workloadsOf(plan *delivery.Plan) []workload {
	var workloads []workload
	for _, o := range slices.Concat(plan.Objects(), plan.Hooks) {
		workloads = append(workloads, klusterletAgents(o)...)
		kind := o.GroupVersionKind().GroupKind()
		if !slices.Contains(workloadKinds, kind) {
			continue
		}
		if replicas, set, _ := unstructured.NestedInt64(o.Object, "spec", "replicas"); set && replicas == 0 {
			continue
		}
		path := []string{"spec", "template", "spec"}
		if kind == podKind {
			path = path[:1]
		}
		w := workload{Ref: kubeobj.RefOf(o)}
		if !decodeField(o, &w.pod, path...) {
			continue
		}
		if selector := new(metav1.LabelSelector); decodeField(o, selector, "spec", "selector") {
			w.selector = selector
		}
		w.affinity = nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: w.pod})
		workloads = append(workloads, w)
	}
	return workloads
}

// klusterletAgents returns the workloads that OCM's operator makes of an object, if that is a Klusterlet.
func klusterletAgents(o *unstructured.Unstructured) (workloads []workload) {
	k := klusterlet.Decode(o)
	if k == nil {
		return nil
	}
	for _, agent := range klusterlet.Agents(k) {
		pod := corev1.PodSpec{
			Containers: []corev1.Container{{Name: agent.Name, Image: agent.Image}}, ImagePullSecrets: []corev1.LocalObjectReference{{Name: klusterlet.PullSecret}},
			NodeSelector: k.Spec.NodePlacement.NodeSelector, Tolerations: k.Spec.NodePlacement.Tolerations,
		}
		workloads = append(workloads, workload{
			Ref: kubeobj.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: agent.Namespace, Name: agent.Name},
			pod: pod, affinity: nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: pod}),
		})
	}
	return workloads
}

func decodeField(o *unstructured.Unstructured, into any, path ...string) bool {
	field, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	content, ok := field.(map[string]any)
	return ok && runtime.DefaultUnstructuredConverter.FromUnstructured(content, into) == nil
}

// fits reports whether the workload's pods belong on a node, whatever state the
// node is in: the taints that mirror its state do not count.
func (w workload) fits(node *corev1.Node) bool {
	if matches, _ := w.affinity.Match(node); !matches || (w.pod.NodeName != "" && w.pod.NodeName != node.Name) {
		return false
	}
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, w.pod.Tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	}, true)
	return !repelled
}
