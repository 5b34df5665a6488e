package pin

import (
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// orderFor returns the order that a pin calls for. If the pin's request cannot
// be ordered it says why, and returns the standing order, if any, withdrawn: an
// agent that was away must not start what nobody wants any more.
func orderFor(s snapshot, now time.Time) (*v1alpha1.AddOnOrderSpec, *policy.Refusal) {
	own, attempt := s.OwnOrder(), s.ownAttempt()
	release, refusal := wantedRelease(s)
	if refusal != nil {
		if attempt != nil && own.Pin.Generation == s.Pin.Generation && !s.betweenHops() {
			// The request has started, so what would refuse it now changes nothing.
			return own.DeepCopy(), nil
		}
		return withdrawn(s.Order), refusal
	}

	req := requestFor(s, release, now)
	if attempt != nil && own.Attempt.Request() == req.id() && !s.betweenHops() {
		// A step that has started is never planned again, whatever has been published since.
		order := own.DeepCopy()
		order.Withdrawn, order.Care = false, s.Care()
		// People write ignoreDrift once they have seen the drift, and it moves nothing.
		if running := s.Releases.Release(s.CurrentVersion()); running != nil && attempt.State.Final() {
			order.IgnoreDrift = running.Spec.DeepCopy().IgnoreDrift
		}
		if parks(order, attempt) {
			order.StartBy = nil
			if timing(gateInput{snapshot: s, order: order, now: now}) != nil {
				order.StartBy = attempt.StartedAt.DeepCopy()
			}
		}
		return order, nil
	}

	order, hop, refusal := stepFor(s, release)
	if refusal != nil {
		return withdrawn(s.Order), refusal
	}
	req.stamp(order, s.Pin)
	order.Confirms = confirms(s, req)
	refusal = firstClosedGate(gateInput{snapshot: s, order: order, release: hop, now: now})
	order.Withdrawn = refusal != nil
	return order, refusal
}

// confirms reports whether a request answers a wait as Diverged, or replaces one that did and has not started.
func confirms(s snapshot, req request) bool {
	own := s.OwnOrder()
	if own == nil {
		return false
	}
	if own.Attempt.Request() == req.id() {
		return own.Confirms
	}
	// An edit of the agent's AddOnDeploymentConfig makes a request too, and nobody has looked at this pin then.
	edited := req.generation != own.Pin.Generation
	return (edited && s.Pin.Status.Reason == v1alpha1.ReasonDiverged) || (own.Confirms && s.ownAttempt() == nil)
}

// withdrawn returns the spec that keeps an order, if there is one, from starting.
func withdrawn(order *v1alpha1.AddOnOrder) *v1alpha1.AddOnOrderSpec {
	if order == nil {
		return nil
	}
	spec := order.Spec.DeepCopy()
	spec.Withdrawn = true
	return spec
}

// wantedRelease returns the release that the pin asks for, which is nil for an uninstall.
func wantedRelease(s snapshot) (*v1alpha1.AddOnRelease, *policy.Refusal) {
	if s.clusterGone {
		return nil, policy.Refuse(v1alpha1.ReasonClusterNotFound,
			"there is no ManagedCluster %s: a pin's namespace must be its cluster's name. The pin goes ahead when the cluster joins", s.Pin.Namespace)
	}
	if s.uninstalling() {
		return nil, nil
	}
	return s.Release()
}

// stepFor returns the next step towards a release, or an uninstall if that is nil, and the release of that step.
func stepFor(s snapshot, release *v1alpha1.AddOnRelease) (*v1alpha1.AddOnOrderSpec, *v1alpha1.AddOnRelease, *policy.Refusal) {
	if release == nil {
		return s.Uninstall(), nil, nil
	}
	return s.NextStep(release)
}

// followLimits lets edits of the limits reach the order if its step is running. It keeps its attempt.
func followLimits(s snapshot, order *v1alpha1.AddOnOrderSpec) {
	switch attempt := s.ownAttempt(); {
	case attempt == nil || order == nil || order.Attempt != attempt.ID:
	case attempt.State == v1alpha1.StateInProgress:
		s.SetLimits(order, s.Releases.Release(order.Version))
	case attempt.Recovery.Running():
		tooLate := order.OnFailure
		s.SetLimits(order, s.Releases.Release(order.Version))
		order.OnFailure = tooLate
	}
}

// followDistribution takes the pull Secret out of an order whose release no longer distributes it,
// even if the step has started. Otherwise the Secret's next rotation would reach the cluster.
func followDistribution(releases policy.ReleaseSet, order *v1alpha1.AddOnOrderSpec) {
	if order == nil || !order.NeedsPullSecret() {
		return
	}
	if release := releases.Release(order.Version); release == nil || release.Spec.Helm == nil || !release.Spec.Helm.DistributesSecret() {
		order.Helm.SecretRef.Distribute = false
	}
}
