package klusterlet

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

func TestLeftover(t *testing.T) {
	labels := map[string]string{"app": "klusterlet"}
	named := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "ocm", Name: name, Labels: labels}
	}
	deleted := func(phase corev1.PodPhase) client.Object {
		pod := &corev1.Pod{ObjectMeta: named("klusterlet-old"), Status: corev1.PodStatus{Phase: phase}}
		pod.DeletionTimestamp, pod.Finalizers = new(metav1.Now()), []string{"test.example/hold"}
		return pod
	}
	heldBy := func(holder string) client.Object {
		return &coordinationv1.Lease{ObjectMeta: named("klusterlet-lock"), Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder}}
	}
	for name, c := range map[string]struct {
		object client.Object
		want   string
	}{
		"an old pod that still runs":     {deleted(corev1.PodRunning), "klusterlet-old has yet to stop"},
		"one that has ended":             {deleted(corev1.PodSucceeded), ""},
		"the old operator's lock":        {heldBy("klusterlet-old_1f"), "yet to take the Lease"},
		"a lock that was released":       {heldBy(""), "yet to take the Lease"},
		"the new operator's lock":        {heldBy("klusterlet-new_1f"), ""},
		"a holder on the host's network": {heldBy("node-1_1f"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := fake.NewClientBuilder().WithObjects(c.object, &corev1.Pod{ObjectMeta: named("klusterlet-new")},
				&appsv1.Deployment{ObjectMeta: named("klusterlet"), Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}}}).Build()
			got, err := Leftover(t.Context(), cluster, []health.Workload{{Object: kubeobj.Ref{Kind: "Deployment", Namespace: "ocm", Name: "klusterlet"}}})
			if err != nil || (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
		})
	}
}
