package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/safety"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const hold = "example.com/hold"

var inOrder = []string{etcd, plane1, plane2, worker1, worker2}

func TestDrainSurvivesACrash(t *testing.T) {
	a := install(t, "1.1.0")
	web := deploy(t, "web", 2, podOn(""))
	agent := agentPod(t)
	release := barePod(t, plane2, hold)
	must(t, spoke.Patch(t.Context(), node(worker2), merge(`{"spec": {"unschedulable": true}}`)))
	t.Cleanup(func() {
		must(t, spoke.Patch(context.Background(), node(worker2), merge(`{"spec": {"unschedulable": false}}`)))
	})

	a.edit(`"desiredVersion": "1.1.0", "waive": ["UnmanagedPod"]`)
	status := a.evicting(plane2)
	equal(t, "the progress", status.Nodes, &v1alpha1.NodeProgress{Total: 5, Updated: 2})
	must(t, fleet.Kill(cluster))
	equal(t, "the cordoned nodes", cordoned(t), []string{worker2, plane2})
	a.runs("1.1.0", etcd, plane1)
	must(t, fleet.StartProcess(t.Context(), cluster))
	release()

	status = a.succeeds("1.1.0")
	equal(t, "the progress", status.Nodes, &v1alpha1.NodeProgress{Total: 5, Updated: 5})
	a.walked([]string{etcd, plane1, plane2, worker1}, inOrder)
	a.runs("1.1.0", inOrder...)
	equal(t, "the cordoned nodes", cordoned(t), []string{worker2})
	equal(t, "the update strategy", a.strategy(), appsv1.RollingUpdateDaemonSetStrategyType)
	must(t, spoke.Get(t.Context(), client.ObjectKeyFromObject(&agent), &corev1.Pod{}))
	for _, pod := range web {
		if err := spoke.Get(t.Context(), client.ObjectKeyFromObject(&pod), &corev1.Pod{}); !apierrors.IsNotFound(err) {
			t.Errorf("pod %s was not evicted from %s: %v", pod.Name, pod.Spec.NodeName, err)
		}
	}
}

func TestBrokenVersionIsWalkedBack(t *testing.T) {
	a := install(t, "1.1.0-broken")
	a.edit(`"desiredVersion": "1.1.0-broken"`)
	status := a.await("a recovery", func(s v1alpha1.AddOnPinStatus) bool {
		return s.Recovery != nil && s.Recovery.State == v1alpha1.StateSucceeded
	})
	if status.Reason != v1alpha1.ReasonOutage || !strings.Contains(status.Message, "node "+etcd) || !strings.Contains(status.Message, "CrashLoopBackOff") {
		t.Errorf("the pin does not name the node and the cause: %s: %s", status.Reason, status.Message)
	}
	a.walked([]string{etcd, etcd}, []string{etcd, etcd})
	a.runs("1.0.0", inOrder...)
	equal(t, "the cordoned nodes", cordoned(t), nil)
	equal(t, "the update strategy", a.strategy(), appsv1.RollingUpdateDaemonSetStrategyType)
}

func TestGoingBackInTheMiddleOfADrain(t *testing.T) {
	a := install(t, "1.1.0")
	barePod(t, plane2, hold)
	a.edit(`"desiredVersion": "1.1.0", "waive": ["UnmanagedPod"]`)
	a.evicting(plane2)

	a.edit(`"desiredVersion": "1.0.0"`)
	a.succeeds("1.0.0")
	a.walked([]string{etcd, plane1, plane2, plane1, etcd}, []string{etcd, plane1, plane1, etcd})
	a.runs("1.0.0", inOrder...)
	equal(t, "the cordoned nodes", cordoned(t), nil)
}

func TestPartialOKLeavesNodesOut(t *testing.T) {
	const timeout = 5 * time.Second
	a := install(t, "1.1.0")
	remove := barePod(t, plane1)
	a.edit(fmt.Sprintf(`"desiredVersion": "1.1.0", "partialOK": true, "storageNodes": "kubernetes.io/hostname=%s", "timeout": %q`, worker1, timeout))
	leftOut := func(s v1alpha1.AddOnPinStatus) bool { return s.Reason == v1alpha1.ReasonNodesLeftOut }
	status := a.await("nodes left out", leftOut)
	equal(t, "the progress", status.Nodes, &v1alpha1.NodeProgress{Total: 5, Updated: 3, LeftOut: 2, LeftOutNames: []string{worker1, plane1}})
	equal(t, "the findings", findings(status), []string{"Warning StorageNode " + worker1, "Warning UnmanagedPod " + plane1})
	equal(t, "the cordoned nodes", cordoned(t), nil)
	a.runs("1.0.0", plane1, worker1)

	since := time.Now()
	status = a.await("the timeout to pass", func(s v1alpha1.AddOnPinStatus) bool { return !leftOut(s) || time.Since(since) > timeout })
	if !leftOut(status) || status.State != v1alpha1.StateInProgress || status.CurrentVersion != "1.0.0" {
		t.Fatalf("the pin is %s, %s, at %s; want it to go on waiting at 1.0.0", status.State, status.Reason, status.CurrentVersion)
	}

	a.edit(`"waive": ["StorageNode"]`)
	a.await("one node left out", func(s v1alpha1.AddOnPinStatus) bool { return leftOut(s) && s.Nodes.Updated == 4 })
	remove()
	a.succeeds("1.1.0")
	order := []string{etcd, plane2, worker2, worker1, plane1}
	a.walked(order, order)
}

func TestANodeThatIsLowOnDiskBlocksOrIsLeftOut(t *testing.T) {
	a := install(t, "1.1.0")
	pressure := func(status corev1.ConditionStatus) {
		must(t, setCondition(plane2, corev1.NodeDiskPressure, status))
	}
	pressure(corev1.ConditionTrue)
	t.Cleanup(func() { pressure(corev1.ConditionFalse) })

	a.edit(`"desiredVersion": "1.1.0", "mode": "Offline"`)
	status := a.await("failed checks", func(s v1alpha1.AddOnPinStatus) bool { return s.Reason == v1alpha1.ReasonChecksFailed })
	equal(t, "the findings", findings(status), []string{"Blocking LowDisk " + plane2})

	a.edit(`"partialOK": true`)
	status = a.await("a node left out", func(s v1alpha1.AddOnPinStatus) bool { return s.Reason == v1alpha1.ReasonNodesLeftOut })
	equal(t, "the nodes left out", status.Nodes.LeftOutNames, []string{plane2})
	a.runs("1.0.0", plane2)

	// The node recovers while the cluster may not change.
	a.edit(`"notBefore": "2199-01-01T00:00:00Z"`)
	a.await("a closed cluster", func(s v1alpha1.AddOnPinStatus) bool { return strings.Contains(s.Message, "next opening") })
	pressure(corev1.ConditionFalse)
	a.runs("1.0.0", plane2)
	a.edit(`"notBefore": null`)
	a.succeeds("1.1.0")
}

func TestOfflineNeitherChecksNorDrains(t *testing.T) {
	a := install(t, "1.1.0")
	lone := deploy(t, "lone", 1, podOn(worker1))[0]
	a.edit(`"desiredVersion": "1.1.0"`)
	status := a.await("failed checks", func(s v1alpha1.AddOnPinStatus) bool { return s.Reason == v1alpha1.ReasonChecksFailed })
	equal(t, "the findings", findings(status), []string{"Blocking SingleReplica " + worker1})
	a.runs("1.0.0", inOrder...)

	a.edit(`"mode": "Offline"`)
	a.succeeds("1.1.0")
	a.walked(nil, inOrder)
	if err := spoke.Get(t.Context(), client.ObjectKeyFromObject(&lone), &lone); err != nil || lone.DeletionTimestamp != nil {
		t.Error(errors.Join(errors.New("a pod was evicted"), err))
	}
}

func findings(s v1alpha1.AddOnPinStatus) []string {
	var list []string
	if s.Findings != nil {
		for _, f := range s.Findings.Items {
			list = append(list, fmt.Sprintf("%s %s %s", f.Severity, f.Name, f.Node))
		}
	}
	return slices.Sorted(slices.Values(list))
}

// agentPod returns the agent's own pod.
func agentPod(t *testing.T) corev1.Pod {
	var pods corev1.PodList
	eventually(t, func() error {
		must(t, spoke.List(t.Context(), &pods, client.InNamespace(v1alpha1.DefaultNamespace)))
		return unless(len(pods.Items) == 1 && pods.Items[0].Spec.NodeName != "", "the agent has no pod on a node")
	})
	return pods.Items[0]
}

func TestWalkWaitsForANewBudgetAndOutlastsItsPin(t *testing.T) {
	a := install(t, "1.1.0")
	confined := podOn("")
	confined.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{worker1}},
		}}},
	}}}
	deploy(t, "db", 2, confined)
	release := barePod(t, plane2, hold)
	a.edit(`"desiredVersion": "1.1.0", "waive": ["UnmanagedPod"]`)
	a.evicting(plane2)

	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db"}, Spec: policyv1.PodDisruptionBudgetSpec{
		MaxUnavailable: new(intstr.FromInt32(0)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}},
	}}
	must(t, spoke.Create(t.Context(), budget))
	release()
	status := a.await("a finding", func(s v1alpha1.AddOnPinStatus) bool { return strings.Contains(s.Message, "cannot be upgraded") })
	equal(t, "the findings", findings(status), []string{"Blocking DisruptionBudget " + worker1})
	equal(t, "the cordoned nodes", cordoned(t), nil)

	must(t, hub.Delete(t.Context(), a.pin()))
	must(t, spoke.Delete(t.Context(), budget))
	a.walked(inOrder, inOrder)
	eventually(t, func() error {
		return unless(len(cordoned(t)) == 0 && a.strategy() == appsv1.RollingUpdateDaemonSetStrategyType, "the step has not ended")
	})
}

func TestOtherReleasesAreWarnedOfTheirOwnPodsAlone(t *testing.T) {
	connect()
	deploy(t, "own", 1, podOn(worker1))
	barePod(t, worker1)
	own := &unstructured.Unstructured{}
	own.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
	must(t, spoke.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "own"}, own))

	order := &v1alpha1.AddOnOrderSpec{Action: v1alpha1.ActionApply, From: "1.0.0"}
	found, err := safety.Check(t.Context(), spoke, safety.Input{Order: order, Objects: []*unstructured.Unstructured{own}})
	must(t, err)
	if len(found) != 1 || found[0].Name != v1alpha1.CheckSingleReplica || found[0].Severity != v1alpha1.SeverityWarning || found[0].Object != "Deployment default/own" {
		t.Errorf("want one warning of a single replica, got %+v", found)
	}
}
