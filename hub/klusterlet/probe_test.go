package klusterlet

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestAProbeNeedsARenewalAndAnAppliedWork(t *testing.T) {
	at := func(second int64) *coordinationv1.Lease {
		return &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(time.Unix(second, 0)))}}
	}
	for name, c := range map[string]struct {
		before, now         *coordinationv1.Lease
		applied             metav1.ConditionStatus
		wantLease, wantWork bool
	}{
		"an old pod's renewal does not count": {at(100), at(100), metav1.ConditionTrue, false, true},
		"a work that failed does not":         {at(100), at(160), metav1.ConditionFalse, true, false},
		"both":                                {at(100), at(160), metav1.ConditionTrue, true, true},
		"a new pod's clock may be behind":     {at(100), at(40), metav1.ConditionTrue, true, true},
		"a Lease that went is no renewal":     {at(100), nil, metav1.ConditionTrue, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			work := probeWork(&v1alpha1.AddOnOrder{Status: v1alpha1.AddOnOrderStatus{Probe: "p"}}, c.before)
			work.Status.Conditions = []metav1.Condition{{Type: workv1.WorkApplied, Status: c.applied}}
			got := judge(work, c.now)
			if got != (v1alpha1.ProbeResult{Probe: "p", LeaseRenewed: c.wantLease, WorkApplied: c.wantWork}) || got.Confirmed() != (c.wantLease && c.wantWork) {
				t.Errorf("got %s", got)
			}
		})
	}
}
