package catalog

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/discovery"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// reportAutomation sets a condition for each of discover and autoUpgrade that is
// set. Until there is a report, as after a restart, the last one stands.
// refused is why the next automatic rollout could not be created, if it could not.
func reportAutomation(status *v1alpha1.Observed, catalog *v1alpha1.AddOnCatalog, report *discovery.Report, refused *policy.Refusal, now time.Time) {
	write := conditions.For(status, catalog.Generation, now)
	suspended := policy.Suspended(catalog)
	switch {
	case catalog.Spec.Discover == nil:
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionDiscoveryReady)
	case suspended != nil:
		write.Set(v1alpha1.ConditionDiscoveryReady, metav1.ConditionFalse, suspended.Reason, suspended.Message)
	case report != nil:
		write.Set(v1alpha1.ConditionDiscoveryReady, conditions.Status(report.Reason == v1alpha1.ReasonListed), report.Reason, report.Message)
	}
	switch auto := catalog.Spec.AutoUpgrade; {
	case auto == nil:
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionAutoUpgradeReady)
	case suspended != nil:
		write.Set(v1alpha1.ConditionAutoUpgradeReady, metav1.ConditionFalse, suspended.Reason, suspended.Message)
	case refused != nil:
		write.Set(v1alpha1.ConditionAutoUpgradeReady, metav1.ConditionFalse, refused.Reason, refused.Message)
	default:
		write.Set(v1alpha1.ConditionAutoUpgradeReady, metav1.ConditionTrue, v1alpha1.ReasonInForce,
			fmt.Sprintf("a new release within the level %s gets a rollout", auto.Level))
	}
}
