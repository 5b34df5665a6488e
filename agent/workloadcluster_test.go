package agent

import (
	"strings"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/agent/redact"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestAWorkloadClusterIsReportedWithoutSecretsAndOutlastsARestart(t *testing.T) {
	const secret = "a-token-of-the-cloud"
	secrets := &redact.Set{}
	secrets.Hide(secret)
	var seen, gone view
	seen.seeWorkloadCluster(&v1alpha1.WorkloadCluster{
		WorkloadIdentity: v1alpha1.WorkloadIdentity{Name: "a", Region: secret},
		Conditions:       []v1alpha1.WorkloadCondition{{Type: "Available", Message: "refused " + secret + strings.Repeat(" and more", 1000)}},
	})
	gone.seeWorkloadCluster(nil)

	order := &v1alpha1.AddOnOrder{}
	order.Status = reportOn(order, seen, nil, secrets, time.Now())
	got := order.Status.WorkloadCluster
	if text := got.Conditions[0].Message; strings.Contains(got.Region+text, secret) || len(text) > v1alpha1.MaxWorkloadMessage || !strings.HasPrefix(text, "refused") {
		t.Errorf("the report has %+v", got)
	}
	if got := reportOn(order, view{}, nil, secrets, time.Now()).WorkloadCluster; got == nil || got.Name != "a" {
		t.Errorf("an agent that has yet to look reports %+v", got)
	}
	if got := reportOn(order, gone, nil, secrets, time.Now()).WorkloadCluster; got != nil {
		t.Errorf("an agent that has found none reports %+v", got)
	}
}
