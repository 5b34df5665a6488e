// Package pin turns each AddOnPin into an AddOnOrder, and the agent's report
// on that order into the pin's status.
//
// Only a report that echoes the latest attempt counts towards the pin's state,
// and an unchanged snapshot yields an unchanged order and status, so a settled
// fleet causes no writes.
package pin

import (
	"slices"
	"time"

	"github.com/pinion-fleet/pinion/internal/ocmconfig"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/presence"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// snapshot is everything that a decision about one pin depends on.
type snapshot struct {
	pin *v1alpha1.AddOnPin
	// order is nil if there is none yet.
	order *v1alpha1.AddOnOrder
	offer policy.Offer
	// clusterGone is true if the ManagedCluster is absent, or it or its
	// namespace is being deleted.
	clusterGone bool
	agent       presence.Presence
	// ocm is empty unless OCM delivers the add-on.
	ocm ocmconfig.State
}

// plan is what should be true of a pin and its order.
type plan struct {
	// finalizer says whether the pin should carry the uninstall finalizer.
	finalizer bool
	// order is nil if there is nothing to order. The order is written first:
	// status describes the world after that write.
	order  *v1alpha1.AddOnOrderSpec
	status v1alpha1.AddOnPinStatus
}

func decide(s snapshot, now time.Time) plan {
	if s.pin.DeletionTimestamp != nil && !s.uninstalling() {
		// Withdraw an uninstall that has not started, and let the pin go.
		return plan{order: withdrawn(s.order), status: s.pin.Status}
	}
	order, refusal := orderFor(s)
	if order != nil && (len(order.Configs) > 0 || order.Agent != nil) {
		follow(s, order)
	}
	status := statusFor(s, order, refusal, now)
	return plan{finalizer: needsFinalizer(s, status), order: order, status: status}
}

func needsFinalizer(s snapshot, status v1alpha1.AddOnPinStatus) bool {
	uninstalled := status.Operation == v1alpha1.OperationUninstall && status.State == v1alpha1.StateSucceeded
	return s.pin.Spec.DeletionPolicy == v1alpha1.DeletionUninstall && !uninstalled
}

// uninstalling reports whether the pin asks for its add-on to be removed. A pin
// that goes because its cluster does asks for nothing.
func (s snapshot) uninstalling() bool {
	return s.pin.DeletionTimestamp != nil && s.pin.Spec.DeletionPolicy == v1alpha1.DeletionUninstall &&
		slices.Contains(s.pin.Finalizers, v1alpha1.UninstallFinalizer) && !s.clusterGone
}

// report returns the agent's report, or nil if it has made none on this order.
func (s snapshot) report() *v1alpha1.AddOnOrderStatus {
	if s.order == nil || s.order.Status.ObservedGeneration < 1 {
		return nil
	}
	return &s.order.Status
}

// currentVersion returns the last good version.
func (s snapshot) currentVersion() v1alpha1.Version {
	if report := s.report(); report != nil {
		return report.CurrentVersion
	}
	return s.pin.Status.CurrentVersion
}

// ownOrder returns the order's spec if it was made for this pin, and not for
// an earlier pin of the same name.
func (s snapshot) ownOrder() *v1alpha1.AddOnOrderSpec {
	if s.order == nil || s.order.Spec.Pin.UID != s.pin.UID {
		return nil
	}
	return &s.order.Spec
}
