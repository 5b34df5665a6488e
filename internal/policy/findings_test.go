package policy_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func TestAThousandOfOneDoNotHideAnother(t *testing.T) {
	found := []v1alpha1.Finding{
		{Name: v1alpha1.CheckSingleWorker, Severity: v1alpha1.SeverityBlocking},
		{Name: v1alpha1.CheckHostPath, Severity: v1alpha1.SeverityBlocking},
	}
	for i := range 1000 {
		found = append(found, v1alpha1.Finding{Name: v1alpha1.CheckEmptyDir, Severity: v1alpha1.SeverityBlocking, Object: fmt.Sprint("Pod ", i)})
	}
	waived := v1alpha1.Waivers{v1alpha1.CheckHostPath}
	sum := policy.SumFindings(found, waived)
	if sum.Total != 1002 || sum.Blocking != 1001 || len(sum.Items) != v1alpha1.MaxFindings || sum.Items[len(sum.Items)-1].Name != v1alpha1.CheckSingleWorker {
		t.Errorf("got %+v", sum)
	}
	slices.Reverse(found)
	if diff := cmp.Diff(sum, policy.SumFindings(found, waived)); diff != "" {
		t.Errorf("the order of the findings matters:\n%s", diff)
	}
}
