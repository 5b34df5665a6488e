package agentaddon

import (
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestHearing(t *testing.T) {
	var h hearing
	for _, step := range []struct {
		what string
		// applied is the work's applied generation, or 0; holder renews the Lease unless it is empty.
		applied         int64
		holder, version string
		news            bool
		want            heard
	}{
		{"a first heartbeat", 1, "a", "1.0.0", true, heard{"1.0.0", false}},
		{"a second", 1, "a", "1.0.0", true, heard{"1.0.0", true}},
		{"later ones are no news", 1, "a", "1.0.0", false, heard{"1.0.0", true}},
		{"the old process while the work changes", 0, "a", "1.0.0", false, heard{"1.0.0", false}},
		{"its Lease after a revert", 3, "", "", false, heard{"1.0.0", false}},
		{"a new process", 3, "b", "1.0.0", false, heard{"1.0.0", false}},
		{"which crashed and came back", 3, "c", "1.0.0", false, heard{"1.0.0", false}},
		{"and stays", 3, "c", "1.0.0", true, heard{"1.0.0", true}},
		{"something that is no version", 3, "d", "latest", true, heard{}},
	} {
		var work *workv1.ManifestWork
		if step.applied > 0 {
			work = &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Generation: step.applied}}
		}
		h.of("edge-1", work, "pod")
		news := step.holder != "" && h.renewed(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "edge-1", Annotations: map[string]string{v1alpha1.AgentVersionAnnotation: step.version}},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &step.holder},
		}, func() string { return "pod" })
		if got := h.of("edge-1", work, "pod"); got != step.want || news != step.news {
			t.Errorf("%s: got %+v, news %t", step.what, got, news)
		}
	}
}

func TestTheOutgoingProcessDoesNotVouchForANewConfiguration(t *testing.T) {
	var h hearing
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Generation: 2}}
	twice := func(holder, pod string) bool {
		h.of("edge-1", work, "new")
		for range 2 {
			lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "edge-1"}, Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder}}
			h.renewed(lease, func() string { return pod })
		}
		return h.of("edge-1", work, "new").steady
	}
	if outgoing, incoming := twice("a", "old"), twice("b", "new"); outgoing || !incoming {
		t.Errorf("the outgoing process is steady: %t, and the incoming one: %t", outgoing, incoming)
	}
}
