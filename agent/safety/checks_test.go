package safety

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// fact is something about a cluster of two workers, of which a is to be drained.
type fact func(*Snapshot)

func snapshotOf(facts ...fact) *Snapshot {
	s := &Snapshot{nodes: map[string]labels.Set{"a": {}, "b": {}}}
	for _, f := range facts {
		f(s)
	}
	return s
}

func role(node string, roles ...string) fact {
	return func(s *Snapshot) {
		s.nodes[node] = labels.Set{}
		for _, r := range roles {
			s.nodes[node][rolePrefix+r] = ""
		}
	}
}

func members(nodes ...string) fact { return func(s *Snapshot) { s.members = etcdOf(nodes...) } }

type trait func(*corev1.Pod)

func newPod(traits ...trait) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-1", Labels: map[string]string{"app": "web"}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	for _, t := range traits {
		t(p)
	}
	return p
}

func on(node string, traits ...trait) fact {
	return func(s *Snapshot) {
		p := newPod(traits...)
		p.Spec.NodeName = node
		s.add(p)
	}
}

// pair is a StatefulSet with a pod on each node.
func pair(traits ...trait) fact {
	return func(s *Snapshot) {
		traits = append([]trait{of("StatefulSet", "web")}, traits...)
		on("a", traits...)(s)
		on("b", traits...)(s)
	}
}

func of(kind, name string) trait {
	return func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}
	}
}

func deployment(name, hash string) trait {
	return func(p *corev1.Pod) {
		of("ReplicaSet", name+"-"+hash)(p)
		p.Labels["pod-template-hash"] = hash
	}
}

func volume(source corev1.VolumeSource) trait {
	return func(p *corev1.Pod) {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: source})
	}
}

var (
	emptyDir  = volume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	hostPath  = volume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}})
	configMap = volume(corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{}})
	claim     = volume(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}})
)

func mirror(p *corev1.Pod)      { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} }
func succeeded(p *corev1.Pod)   { p.Status.Phase = corev1.PodSucceeded }
func unready(p *corev1.Pod)     { p.Status.Conditions = nil }
func terminating(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }

func persistent(phase corev1.PersistentVolumePhase, source corev1.PersistentVolumeSource) fact {
	return func(s *Snapshot) {
		s.addVolume(&corev1.PersistentVolume{
			Spec:   corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: "data"}, PersistentVolumeSource: source},
			Status: corev1.PersistentVolumeStatus{Phase: phase},
		})
	}
}

func pdb(namespace, app string, allowed int32) fact {
	return func(s *Snapshot) {
		s.budgets = append(s.budgets, policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
			Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed, DesiredHealthy: 1, CurrentHealthy: 1 + allowed},
		})
	}
}

func TestDrain(t *testing.T) {
	local := corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{}}
	for _, test := range []struct {
		name  string
		facts []fact
		care  v1alpha1.Care
		want  string // the one finding, if any
	}{
		{name: "bare pod", facts: []fact{on("a")}, want: "UnmanagedPod Pod shop/web-1"},
		{name: "managed pods", facts: []fact{pair()}},
		{name: "bare pod on another node", facts: []fact{on("b", emptyDir)}},

		{name: "one replica", facts: []fact{on("a", deployment("web", "1"))}, want: "SingleReplica Deployment shop/web"},
		{name: "one replica left", facts: []fact{on("a", deployment("web", "1")), on("b", deployment("web", "1"), terminating)}, want: "SingleReplica Deployment shop/web"},
		{name: "two replicas in mid-rollout", facts: []fact{on("a", deployment("web", "1")), on("b", deployment("web", "2"))}},
		{name: "a Job", facts: []fact{on("a", of("Job", "report"))}},

		{name: "DaemonSet on one node", facts: []fact{on("a", of("DaemonSet", "lb"))}, want: "SingleNodeDaemonSet DaemonSet shop/lb"},
		{name: "DaemonSet on two nodes", facts: []fact{pair(of("DaemonSet", "lb"))}},

		{name: "emptyDir", facts: []fact{pair(emptyDir), pair(emptyDir)}, want: "EmptyDir StatefulSet shop/web"},
		{name: "hostPath", facts: []fact{pair(hostPath)}, want: "HostPath StatefulSet shop/web"},
		{name: "neither emptyDir nor hostPath", facts: []fact{pair(configMap)}},

		{name: "local volume", facts: []fact{pair(claim), persistent(corev1.VolumeBound, local)}, want: "LocalVolume StatefulSet shop/web"},
		{
			name:  "hostPath volume",
			facts: []fact{pair(claim), persistent(corev1.VolumeBound, corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{}})},
			want:  "LocalVolume StatefulSet shop/web",
		},
		{name: "networked volume", facts: []fact{pair(claim), persistent(corev1.VolumeBound, corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{}})}},
		{name: "released local volume", facts: []fact{pair(claim), persistent(corev1.VolumeReleased, local)}},

		{name: "one control-plane node", facts: []fact{role("a", "control-plane")}, want: "SingleControlPlane Node a"},
		{name: "one etcd node", facts: []fact{role("a", "etcd"), members("etcd")}, want: "SingleControlPlane Node a"},
		{name: "one node for etcd and the control plane", facts: []fact{role("a", "control-plane"), members("control-plane pod")}, want: "SingleControlPlane Node a"},
		{name: "two etcd nodes", facts: []fact{role("a", "etcd"), members("etcd", "etcd")}, want: "EtcdQuorum Node a"},
		{name: "two control-plane nodes", facts: []fact{role("a", "control-plane"), role("b", "master")}},

		{name: "one worker", facts: []fact{role("b", "control-plane")}, want: "SingleWorker Node a"},
		{name: "a second worker on the control plane", facts: []fact{role("b", "control-plane", "worker")}},

		{name: "ingress node", facts: []fact{role("a", "ingress")}, want: "IngressNode Node a"},
		{name: "ingress node by selector", facts: []fact{role("a", "edge")}, care: v1alpha1.Care{IngressNodes: rolePrefix + "edge"}, want: "IngressNode Node a"},
		{name: "ingress elsewhere", facts: []fact{role("a", "ingress"), role("b", "edge")}, care: v1alpha1.Care{IngressNodes: rolePrefix + "edge"}},

		{name: "storage node", facts: []fact{role("a", "storage")}, want: "StorageNode Node a"},
		{name: "storage node by selector", facts: []fact{role("a", "ceph")}, care: v1alpha1.Care{StorageNodes: rolePrefix + "ceph"}, want: "StorageNode Node a"},
		{name: "storage elsewhere", facts: []fact{role("b", "storage")}},

		{name: "spent budget", facts: []fact{pair(), pdb("shop", "web", 0)}, want: "DisruptionBudget PodDisruptionBudget shop/web"},
		{name: "two budgets", facts: []fact{pair(), pdb("shop", "web", 1), pdb("shop", "web", 1)}, want: "DisruptionBudget StatefulSet shop/web"},
		{name: "budget with room", facts: []fact{pair(), pdb("shop", "web", 1)}},
		{name: "spent budgets of others", facts: []fact{pair(), pdb("shop", "db", 0), pdb("blog", "web", 0)}},
		{name: "spent budget that does not count on the pod", facts: []fact{pair(unready), pdb("shop", "web", 0)}},

		{name: "DaemonSet pods stay", facts: []fact{pair(of("DaemonSet", "cni"), emptyDir, hostPath), pdb("shop", "web", 0)}},
		{name: "mirror pods stay", facts: []fact{on("a", mirror, hostPath)}},
		{name: "finished pods stay", facts: []fact{on("a", succeeded, emptyDir)}},
		{name: "the agent stays", facts: []fact{on("a", deployment(v1alpha1.AgentName, "1"), emptyDir)}},
	} {
		t.Run(test.name, func(t *testing.T) {
			for partialOK, severity := range map[bool]v1alpha1.Severity{false: v1alpha1.SeverityBlocking, true: v1alpha1.SeverityWarning} {
				test.care.PartialOK = partialOK
				found, err := snapshotOf(test.facts...).Drain(sets.New("a"), test.care)
				if err != nil {
					t.Fatal(err)
				}
				if got := strings.Join(summaries(found), "; "); got != test.want {
					t.Errorf("found %q, want %q", got, test.want)
				}
				for _, f := range found {
					if f.Node != "a" || f.Severity != severity || !strings.HasSuffix(f.Remedy, "waive "+string(f.Name)) {
						t.Errorf("with partialOK %t: %+v", partialOK, f)
					}
				}
			}
		})
	}
}

func summaries(found []v1alpha1.Finding) []string {
	var list []string
	for _, f := range found {
		list = append(list, string(f.Name)+" "+f.Object)
	}
	return list
}

func TestDrainRefusesAMalformedSelector(t *testing.T) {
	_, err := snapshotOf().Drain(sets.New("a"), v1alpha1.Care{StorageNodes: "disk in ("})
	if err == nil || !strings.Contains(err.Error(), "storageNodes") {
		t.Errorf("got %v, want an error that names the field", err)
	}
}

func TestReplaceWarnsOnceForEachWorkload(t *testing.T) {
	found := snapshotOf(role("a", "control-plane"), pair(emptyDir), on("a", deployment("api", "1"))).Replace()
	if diff := cmp.Diff([]string{"EmptyDir StatefulSet shop/web", "SingleReplica Deployment shop/api"}, summaries(found)); diff != "" {
		t.Error(diff)
	}
	if slices.ContainsFunc(found, func(f v1alpha1.Finding) bool { return f.Severity != v1alpha1.SeverityWarning || f.Node != "" }) {
		t.Errorf("want warnings about no node: %+v", found)
	}
}

func TestEvictable(t *testing.T) {
	all := v1alpha1.Waivers(v1alpha1.Checks)
	for name, test := range map[string]struct {
		pod    *corev1.Pod
		waived v1alpha1.Waivers
		want   bool
	}{
		"replica":         {pod: newPod(deployment("web", "1")), want: true},
		"bare":            {pod: newPod()},
		"bare, waived":    {pod: newPod(), waived: v1alpha1.Waivers{v1alpha1.CheckUnmanagedPod}, want: true},
		"scratch":         {pod: newPod(deployment("web", "1"), emptyDir)},
		"scratch, waived": {pod: newPod(deployment("web", "1"), emptyDir), waived: v1alpha1.Waivers{v1alpha1.CheckEmptyDir}, want: true},
		"agent":           {pod: newPod(deployment(v1alpha1.AgentName, "1")), waived: all},
		"agent, by name":  {pod: newPod(func(p *corev1.Pod) { p.Name = hostname() }), waived: all},
		"finished":        {pod: newPod(succeeded), waived: all},
	} {
		if got := Evictable(test.pod, test.waived); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
