package catalog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func TestARefusedAutomaticRolloutShowsUntilOneIsTaken(t *testing.T) {
	catalog := &v1alpha1.AddOnCatalog{Spec: v1alpha1.AddOnCatalogSpec{AutoUpgrade: &v1alpha1.AutoUpgrade{
		Level: v1alpha1.LevelMinor, Rollout: v1alpha1.RolloutTemplate{Clusters: v1alpha1.ClusterSelector{All: true}},
	}}}
	var status v1alpha1.Observed
	after := func(refused *policy.Refusal) string {
		reportAutomation(&status, catalog, nil, refused, time.Time{})
		got := conditions.Get(status.Conditions, v1alpha1.ConditionAutoUpgradeReady)
		return fmt.Sprintf("%s %s: %s", got.Status, got.Reason, got.Message)
	}
	if got := after(policy.Refuse(v1alpha1.ReasonInvalidRollout, "over quota")); got != "False InvalidRollout: over quota" {
		t.Errorf("after a refusal: %s", got)
	}
	if got := after(nil); !strings.HasPrefix(got, "True InForce") {
		t.Errorf("once it has gone: %s", got)
	}
}
