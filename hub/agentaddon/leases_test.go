package agentaddon

import (
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestLeaseTracker(t *testing.T) {
	var tracker leaseTracker
	for _, step := range []struct {
		what string
		// applied is the work's applied generation, or 0; holder renews the Lease unless it is empty.
		applied         int64
		holder, version string
		news            bool
		want            leaseStatus
	}{
		{"a first heartbeat", 1, "a", "1.0.0", true, leaseStatus{"1.0.0", false}},
		{"a second", 1, "a", "1.0.0", true, leaseStatus{"1.0.0", true}},
		{"later ones are no news", 1, "a", "1.0.0", false, leaseStatus{"1.0.0", true}},
		{"the old process while the work changes", 0, "a", "1.0.0", false, leaseStatus{"1.0.0", false}},
		{"its Lease after a revert", 3, "", "", false, leaseStatus{"1.0.0", false}},
		{"a new process", 3, "b", "1.0.0", false, leaseStatus{"1.0.0", false}},
		{"which crashed and came back", 3, "c", "1.0.0", false, leaseStatus{"1.0.0", false}},
		{"and stays", 3, "c", "1.0.0", true, leaseStatus{"1.0.0", true}},
		{"something that is no version", 3, "d", "latest", true, leaseStatus{}},
	} {
		var work *workv1.ManifestWork
		if step.applied > 0 {
			work = &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Generation: step.applied}}
		}
		tracker.statusOf("edge-1", work, "pod")
		news := step.holder != "" && tracker.observe(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "edge-1", Annotations: map[string]string{v1alpha1.AgentVersionAnnotation: step.version}},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &step.holder},
		}, func() string { return "pod" })
		if got := tracker.statusOf("edge-1", work, "pod"); got != step.want || news != step.news {
			t.Errorf("%s: got %+v, news %t", step.what, got, news)
		}
	}
}

func TestTheOutgoingProcessDoesNotVouchForANewConfiguration(t *testing.T) {
	var tracker leaseTracker
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Generation: 2}}
	twice := func(holder, pod string) bool {
		tracker.statusOf("edge-1", work, "new")
		for range 2 {
			lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "edge-1"}, Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder}}
			tracker.observe(lease, func() string { return pod })
		}
		return tracker.statusOf("edge-1", work, "new").steady
	}
	if outgoing, incoming := twice("a", "old"), twice("b", "new"); outgoing || !incoming {
		t.Errorf("the outgoing process is steady: %t, and the incoming one: %t", outgoing, incoming)
	}
}
