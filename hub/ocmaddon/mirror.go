// Package ocmaddon makes pinned add-ons visible to OCM's own tools, through a
// ClusterManagementAddOn and a ManagedClusterAddOn for each pin, and hands OCM
// the configs of the version that each order has selected.
//
// It deletes only objects that it created. A write to a ManagedClusterAddOn is
// dear, so its conditions are written only when they flip: a healthy upgrade
// does not touch it.
package ocmaddon

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
)

// seePin is the message of the conditions that Pinion writes. Details would go stale.
const seePin = "The AddOnPin of the same name has the version and the details"

func created(o metav1.Object) bool { return o.GetLabels()[v1alpha1.CreatedLabel] == "true" }

func createdMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.CreatedLabel: "true"}}
}

func pinReference(addOn *addonv1beta1.ManagedClusterAddOn) addonv1beta1.ObjectReference {
	return addonv1beta1.ObjectReference{Group: v1alpha1.GroupName, Resource: "addonpins", Namespace: addOn.Namespace, Name: addOn.Name}
}

// mirror shows a pin in its ManagedClusterAddOn's status. An add-on that OCM
// delivers has a manager of its own, which keeps the health conditions.
func mirror(addOn *addonv1beta1.ManagedClusterAddOn, pin *v1alpha1.AddOnPin, delivery v1alpha1.Delivery, cluster *clusterv1.ManagedCluster, now time.Time) {
	status := &addOn.Status
	if reference := pinReference(addOn); !slices.Contains(status.RelatedObjects, reference) {
		status.RelatedObjects = append(status.RelatedObjects, reference)
	}
	if delivery != v1alpha1.DeliveryHelm {
		return
	}
	status.HealthCheck.Mode = addonv1beta1.HealthCheckModeCustomized
	flip := func(kind string, to metav1.ConditionStatus, reason string) {
		if !meta.IsStatusConditionPresentAndEqual(status.Conditions, kind, to) {
			meta.SetStatusCondition(&status.Conditions, metav1.Condition{
				Type: kind, Status: to, Reason: reason, LastTransitionTime: conditions.Time(now),
				Message: seePin,
			})
		}
	}

	available := meta.FindStatusCondition(pin.Status.Conditions, v1alpha1.ConditionAvailable)
	// OCM holds Available at Unknown while the cluster is.
	if available != nil && !clusterUnknown(cluster) {
		flip(addonv1beta1.ManagedClusterAddOnConditionAvailable, available.Status, available.Reason)
	}
	switch {
	case pin.Status.State == v1alpha1.StateFailed:
		flip(addonv1beta1.ManagedClusterAddOnConditionDegraded, metav1.ConditionTrue, string(pin.Status.Operation)+string(pin.Status.State))
	case available != nil && available.Reason == string(v1alpha1.ReasonUnhealthy):
		flip(addonv1beta1.ManagedClusterAddOnConditionDegraded, metav1.ConditionTrue, available.Reason)
	default:
		flip(addonv1beta1.ManagedClusterAddOnConditionDegraded, metav1.ConditionFalse, "AsExpected")
	}
}

// unmirror takes a deleted pin out of a ManagedClusterAddOn's status, and gives
// its health back to OCM.
func unmirror(addOn *addonv1beta1.ManagedClusterAddOn) {
	status := &addOn.Status
	at := slices.Index(status.RelatedObjects, pinReference(addOn))
	if at < 0 {
		return
	}
	status.RelatedObjects = slices.Delete(status.RelatedObjects, at, at+1)
	ours := func(c metav1.Condition) bool { return c.Message == seePin }
	if slices.ContainsFunc(status.Conditions, ours) {
		status.HealthCheck.Mode = addonv1beta1.HealthCheckModeLease
		status.Conditions = slices.DeleteFunc(status.Conditions, ours)
	}
}

func clusterUnknown(cluster *clusterv1.ManagedCluster) bool {
	return meta.IsStatusConditionPresentAndEqual(cluster.Status.Conditions, clusterv1.ManagedClusterConditionAvailable, metav1.ConditionUnknown)
}
