package pin

import (
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/presence"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/plan"
)

// snapshot is everything that a decision about one pin depends on.
type snapshot struct {
	plan.Input
	// clusterGone is true if the ManagedCluster is absent, or it or its
	// namespace is being deleted.
	clusterGone bool
	agent       presence.Presence
	neighbours  plan.Neighbours
	calendar    calendar.Calendar
	// ocm is empty unless OCM delivers the add-on.
	ocm ocmconfig.State
	// agentOrder is that of Pinion's agent, for the klusterlet's pin alone. It may be nil.
	agentOrder *v1alpha1.AddOnOrder
}

// uninstalling reports whether the pin asks for its add-on to be removed. A pin
// that goes because its cluster does asks for nothing, and neither does the klusterlet's.
func (s snapshot) uninstalling() bool {
	return s.Pin.DeletionTimestamp != nil && s.Pin.Spec.DeletionPolicy == v1alpha1.DeletionUninstall &&
		slices.Contains(s.Pin.Finalizers, v1alpha1.UninstallFinalizer) && !s.clusterGone && s.Pin.Name != v1alpha1.KlusterletName
}

// ownAttempt returns the report on the pin's own order, or nil if it has not started.
func (s snapshot) ownAttempt() *v1alpha1.Attempt {
	own, report := s.OwnOrder(), s.Report()
	if own == nil || report == nil || len(report.Attempts) == 0 || report.Attempts[0].ID != own.Attempt {
		return nil
	}
	// The hub acts for the cluster here, and a claim that it saw only after withdrawing the order is forged.
	if own.Site().Delivery != v1alpha1.DeliveryHelm && own.Withdrawn && own.Selection.Attempt != own.Attempt {
		return nil
	}
	return &report.Attempts[0]
}

// betweenHops reports whether the order has succeeded and is not its request's last.
func (s snapshot) betweenHops() bool {
	attempt := s.ownAttempt()
	return attempt != nil && attempt.State == v1alpha1.StateSucceeded && len(s.Order.Spec.Then) > 0
}

// requestsBefore returns the history without the given request.
func (s snapshot) requestsBefore(id v1alpha1.AttemptID) []v1alpha1.HistoryEntry {
	history := s.Pin.Status.History
	if len(history) > 0 && history[0].Attempt == id {
		return history[1:]
	}
	return history
}

// veto returns the cluster's, which may have lapsed, or nil. Until the hub has read the agent's Lease, that in the pin's status stands.
func (s snapshot) veto() *v1alpha1.Veto {
	if s.agent.LastSeen.IsZero() {
		return s.Pin.Status.Veto
	}
	return s.agent.Veto
}
