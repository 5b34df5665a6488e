package drain

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestOfThreeEtcdNodesWithOneDownNoOtherIsDrained(t *testing.T) {
	a := install(t, "1.1.0")
	setUp := etcdPods(t)
	blockedBy := func(text string, want ...string) {
		t.Helper()
		a.await(fmt.Sprint(text, " and ", want), func(s v1alpha1.AddOnPinStatus) bool {
			return strings.Contains(s.Message, text) && fmt.Sprint(findings(s)) == fmt.Sprint(want)
		})
	}
	const quorum = "Blocking EtcdQuorum "

	// The step does not start, in either mode, whether a member has lost its vote or its pod is down.
	must(t, setCondition(plane2, "EtcdIsVoter", corev1.ConditionFalse))
	a.edit(`"desiredVersion": "1.1.0", "mode": "Offline"`)
	blockedBy(plane2+" (it does not vote)", quorum+plane1, quorum+etcd)
	setUp(plane2, false)
	must(t, setCondition(plane2, "EtcdIsVoter", corev1.ConditionTrue))
	a.edit(`"mode": "Online"`)
	blockedBy(plane2+" (its etcd pod is not ready)", quorum+plane1, quorum+etcd)
	a.walked(nil, nil)

	// The first node's member goes down with its upgrade, and the walk stops before the second.
	releaseFirst, releaseSecond := barePod(t, etcd, hold), barePod(t, plane1, hold)
	setUp(plane2, true)
	a.edit(`"waive": ["UnmanagedPod"]`)
	a.evicting(etcd)
	setUp(etcd, false)
	releaseFirst()
	blockedBy("node "+plane1+" cannot be upgraded", quorum+plane1, "Waived UnmanagedPod "+plane1)
	a.walked([]string{etcd}, []string{etcd})
	equal(t, "the cordoned nodes", cordoned(t), nil)

	// A member goes down during a drain, and the drained node keeps its pod.
	setUp(etcd, true)
	a.evicting(plane1)
	setUp(plane2, false)
	releaseSecond()
	blockedBy("node "+plane1+": waiting for etcd", quorum+plane1)
	a.runs("1.1.0", etcd)
	equal(t, "the nodes", a.listedNodes(), []string{
		worker1 + "  1.0.0 Outdated", plane1 + " Up 1.0.0 Upgrading", worker2 + "  1.0.0 Outdated", etcd + " Up 1.1.0 UpToDate", plane2 + " Down 1.0.0 Outdated",
	})
	text := pinion(t, "info", cluster, "--nodes")
	for _, want := range []string{"KUBELET RUNTIME KERNEL OS " + strings.ToUpper(a.name), plane1 + " Ready,Cordoned Up v1.", "1.0.0 (Upgrading)", "1 of 5 nodes upgraded"} {
		if !strings.Contains(text, want) {
			t.Errorf("pinion info --nodes lacks %q: %s", want, text)
		}
	}

	// The way back waits too, and goes on once the member that is down is the one to visit.
	a.edit(`"desiredVersion": "1.0.0"`)
	a.await("the way back to wait", func(s v1alpha1.AddOnPinStatus) bool {
		return strings.Contains(s.Message, "waiting for etcd. EtcdQuorum: Node "+etcd)
	})
	equal(t, "the cordoned nodes", cordoned(t), nil)
	a.runs("1.1.0", etcd)
	setUp(etcd, false)
	setUp(plane2, true)
	a.succeeds("1.0.0")
	a.walked([]string{etcd, plane1, etcd}, []string{etcd, etcd})
}

// etcdPods runs a static pod on each member's node, as RKE2 does. The function that it returns makes one ready, or not.
func etcdPods(t *testing.T) (setUp func(node string, up bool)) {
	pods := map[string]*corev1.Pod{}
	setUp = func(node string, up bool) {
		t.Helper()
		pod, tag := pods[node], map[bool]string{true: "1", false: "broken"}[up]
		must(t, spoke.Patch(t.Context(), pod, client.RawPatch(types.StrategicMergePatchType,
			fmt.Appendf(nil, `{"spec": {"containers": [{"name": "app", "image": "registry.example/app:%s"}]}}`, tag))))
		eventually(t, func() error {
			must(t, spoke.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
			return unless(podutils.IsPodReady(pod) == up, pod.Name+" has not changed")
		})
	}
	for _, name := range []string{etcd, plane1, plane2} {
		pod := &corev1.Pod{Spec: podOn(name), ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem, Name: "etcd-" + name,
			Labels: map[string]string{"component": "etcd"}, Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "static"},
		}}
		must(t, spoke.Create(t.Context(), pod))
		t.Cleanup(func() {
			must(t, spoke.Delete(context.Background(), pod, client.GracePeriodSeconds(0)))
			must(t, setCondition(name, "EtcdIsVoter", corev1.ConditionTrue))
		})
		pods[name] = pod
		setUp(name, true)
	}
	return setUp
}

// listedNodes returns each node's name, its member's state, and the add-on's version and state, as pinion info gives them.
func (a *addOn) listedNodes() (lines []string) {
	a.t.Helper()
	var info struct{ Nodes []v1alpha1.NodeReport }
	must(a.t, json.Unmarshal([]byte(pinion(a.t, "info", cluster, "--nodes", "-o", "json")), &info))
	for _, n := range info.Nodes {
		for _, on := range n.AddOns {
			if on.Name == a.name {
				lines = append(lines, fmt.Sprintf("%s %s %s %s", n.Name, n.Etcd, on.Version, on.State))
			}
		}
	}
	var orders v1alpha1.AddOnOrderList
	must(a.t, hub.List(a.t.Context(), &orders))
	for _, order := range orders.Items {
		if order.Spec.ListNodes != nil {
			a.t.Errorf("the order %s is left on the hub", order.Name)
		}
	}
	return lines
}
