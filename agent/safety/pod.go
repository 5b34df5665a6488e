package safety

import (
	"os"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// workload is what keeps a pod running. It is zero for a pod with no controller.
type workload struct{ kind, namespace, name string }

func (w workload) String() string { return w.kind + " " + w.namespace + "/" + w.name }

// workloadOf sees through a Deployment's ReplicaSet by its name, which saves listing those.
func workloadOf(p *corev1.Pod) workload {
	owner := metav1.GetControllerOfNoCopy(p)
	if owner == nil {
		return workload{}
	}
	if hash := p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; owner.Kind == "ReplicaSet" && hash != "" {
		if name, ok := strings.CutSuffix(owner.Name, "-"+hash); ok {
			return workload{kind: "Deployment", namespace: p.Namespace, name: name}
		}
	}
	return workload{kind: owner.Kind, namespace: p.Namespace, name: owner.Name}
}

// pod is the little of a Pod that the checks need.
type pod struct {
	namespace, name, node string
	labels                labels.Set
	owner                 workload
	// evicted is false for a pod that a drain leaves alone.
	evicted        bool
	pending, ready bool
	// emptyDirs and hostPaths name volumes; claims name PersistentVolumeClaims.
	emptyDirs, hostPaths, claims []string
}

func (p *pod) String() string { return "Pod " + p.namespace + "/" + p.name }

func summarize(p *corev1.Pod) pod {
	summary := pod{
		namespace: p.Namespace, name: p.Name, node: p.Spec.NodeName, labels: p.Labels,
		owner: workloadOf(p), evicted: !neverEvicted(p), pending: p.Status.Phase == corev1.PodPending,
		ready: podutils.IsPodReady(p),
	}
	for _, v := range p.Spec.Volumes {
		switch {
		case v.EmptyDir != nil:
			summary.emptyDirs = append(summary.emptyDirs, v.Name)
		case v.HostPath != nil:
			summary.hostPaths = append(summary.hostPaths, v.Name)
		case v.PersistentVolumeClaim != nil:
			summary.claims = append(summary.claims, v.PersistentVolumeClaim.ClaimName)
		}
	}
	return summary
}

// Evictable reports whether a drain may evict a pod. Beside those that every
// drain leaves alone it spares a pod whose eviction would lose something, unless
// that was waived: the pod may have come after the checks.
func Evictable(p *corev1.Pod, waived v1alpha1.Waivers) bool {
	summary := summarize(p)
	return summary.evicted &&
		(summary.owner != workload{} || waived.Has(v1alpha1.CheckUnmanagedPod)) &&
		(len(summary.emptyDirs) == 0 || waived.Has(v1alpha1.CheckEmptyDir))
}

// hostname is the agent's own pod name, when it runs in a pod.
var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname() // without it, the agent is still known by its Deployment
	return name
})

// neverEvicted reports whether every drain leaves a pod alone. That includes the agent: if it found no other node,
// nobody would uncordon this one.
func neverEvicted(p *corev1.Pod) bool {
	owner := workloadOf(p)
	_, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	agent := p.Name == hostname() || (owner.kind == "Deployment" && owner.name == v1alpha1.AgentName)
	return mirror || agent || finished(p) || owner.kind == "DaemonSet"
}

func finished(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}
