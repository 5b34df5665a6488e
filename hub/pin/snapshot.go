package pin

import (
	"slices"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/presence"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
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
	// kubernetes is the cluster's version, as it reports it.
	kubernetes string
	catalog    v1alpha1.AddOnCatalogSpec
	neighbours policy.Neighbours
	calendar   calendar.Calendar
	// stableFor is the hub's default.
	stableFor time.Duration
	// ocm is empty unless OCM delivers the add-on.
	ocm ocmconfig.State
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

// ownAttempt returns the report on that order, or nil if it has not started.
func (s snapshot) ownAttempt() *v1alpha1.Attempt {
	own, report := s.ownOrder(), s.report()
	if own == nil || report == nil || len(report.Attempts) == 0 || report.Attempts[0].ID != own.Attempt {
		return nil
	}
	// The hub acts for the cluster here, and a claim that it saw only after withdrawing the order is forged.
	if own.Helm == nil && own.Withdrawn && own.Selection.Attempt != own.Attempt {
		return nil
	}
	return &report.Attempts[0]
}

// betweenHops reports whether the order has succeeded and is not its request's last.
func (s snapshot) betweenHops() bool {
	attempt := s.ownAttempt()
	return attempt != nil && attempt.State == v1alpha1.StateSucceeded && len(s.order.Spec.Then) > 0
}

// baseVersion returns the version that the next step starts from, if any. Where
// the hub does the installing, a report cannot put that below what the hub has
// seen running, and so draw a path through versions that nobody asked for.
func (s snapshot) baseVersion() v1alpha1.Version {
	base := s.currentVersion()
	if report := s.report(); report != nil && report.FoundVersion != "" {
		base = report.FoundVersion
	}
	if own := s.ownOrder(); own != nil && version.Lower(base, own.Selection.Fallback) && version.Lower(base, own.Selection.Version) {
		return own.Selection.Fallback
	}
	return base
}

// requestsBefore returns the history without the given request.
func (s snapshot) requestsBefore(id v1alpha1.AttemptID) []v1alpha1.HistoryEntry {
	history := s.pin.Status.History
	if len(history) > 0 && history[0].Attempt == id {
		return history[1:]
	}
	return history
}

func (s snapshot) journey() policy.Journey {
	return policy.Journey{Spec: &s.pin.Spec, Status: &s.pin.Status, Waived: policy.Waived(s.pin), From: s.baseVersion(), Kubernetes: s.kubernetes, Catalog: s.catalog}
}

// claim returns the claim of the rollout that made the pin's request, or nil.
func (s snapshot) claim() *v1alpha1.Claim {
	switch claim := s.pin.Claim(); {
	case claim == nil || claim.Stage == v1alpha1.ClaimWithdrawn:
		return nil
	case claim.Stage == "" && claim.Generation == s.pin.Generation, claim.Stage != "" && version.Same(s.pin.Spec.DesiredVersion, claim.To):
		return claim
	default:
		return nil
	}
}

// care returns how the pin's steps are carried out. A rollout can make them Offline.
func (s snapshot) care() v1alpha1.Care {
	care := s.pin.Spec.Care
	care.Waive = policy.Waived(s.pin)
	if claim := s.claim(); claim != nil && claim.Offline {
		care.Mode = v1alpha1.ModeOffline
	}
	return care
}
