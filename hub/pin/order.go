package pin

import (
	"cmp"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// orderFor returns the order that a pin calls for. If the pin's request cannot
// be ordered it says why, and returns the standing order, if any, withdrawn: an
// agent that was away must not start what nobody wants any more.
func orderFor(s snapshot, now time.Time) (*v1alpha1.AddOnOrderSpec, *policy.Refusal) {
	own, attempt := s.ownOrder(), s.ownAttempt()
	release, refusal := wanted(s)
	if refusal != nil {
		if attempt != nil && own.Pin.Generation == s.pin.Generation && !s.betweenHops() {
			// The request has started, so what would refuse it now changes nothing.
			return own.DeepCopy(), nil
		}
		return withdrawn(s.order), refusal
	}

	req := requestFor(s, release, now)
	if attempt != nil && own.Attempt.Request() == req.id() && !s.betweenHops() {
		// A step that has started is never planned again, whatever has been published since.
		order := own.DeepCopy()
		order.Withdrawn, order.Care = false, s.care()
		// People write ignoreDrift once they have seen the drift, and it moves nothing.
		if running := s.offer.Release(s.currentVersion()); running != nil && attempt.State.Final() {
			order.IgnoreDrift = running.Spec.DeepCopy().IgnoreDrift
		}
		if parks(order, attempt) {
			if order.StartBy = nil; timing(step{snapshot: s, order: order, now: now}) != nil {
				order.StartBy = attempt.StartedAt.DeepCopy()
			}
		}
		return order, nil
	}

	order, hop, refusal := stepFor(s, release)
	if refusal != nil {
		return withdrawn(s.order), refusal
	}
	req.stamp(order, s.pin)
	order.Confirms = confirms(s, req)
	refusal = held(step{snapshot: s, order: order, release: hop, now: now})
	order.Withdrawn = refusal != nil
	return order, refusal
}

// confirms reports whether a request answers a wait as Diverged, or replaces one that did and has not started.
func confirms(s snapshot, req request) bool {
	own := s.ownOrder()
	if own == nil {
		return false
	}
	if own.Attempt.Request() == req.id() {
		return own.Confirms
	}
	return s.pin.Status.Reason == v1alpha1.ReasonDiverged || (own.Confirms && s.ownAttempt() == nil)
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

// wanted returns the release that the pin asks for, which is nil for an uninstall.
func wanted(s snapshot) (*v1alpha1.AddOnRelease, *policy.Refusal) {
	if s.clusterGone {
		return nil, policy.Refuse(v1alpha1.ReasonClusterNotFound,
			"there is no ManagedCluster %s: a pin's namespace must be its cluster's name. The pin goes ahead when the cluster joins", s.pin.Namespace)
	}
	if s.uninstalling() {
		return nil, nil
	}
	if s.pin.UninstallOnly() {
		return nil, policy.Refuse(v1alpha1.ReasonUninstallOnly,
			"this pin was made only to uninstall the add-on. Delete it to do that, or remove its annotation %s to apply it", v1alpha1.UninstallOnlyAnnotation)
	}
	spec := &s.pin.Spec
	release, refusal := s.offer.Choose(policy.Move{To: spec.DesiredVersion, Current: s.currentVersion(), Standing: standing(s), Location: spec.Location})
	if refusal != nil {
		return nil, refusal
	}
	if errs := policy.CheckPin(spec); len(errs) > 0 {
		return nil, policy.Refuse(v1alpha1.ReasonInvalidValues, "%v", errs.ToAggregate())
	}
	return release, cmp.Or(unusable(release), s.offer.Unsupported(spec, release))
}

// stepFor returns the content of the next step towards a release, or of an
// uninstall if that is nil, and the release of that step.
func stepFor(s snapshot, target *v1alpha1.AddOnRelease) (*v1alpha1.AddOnOrderSpec, *v1alpha1.AddOnRelease, *policy.Refusal) {
	spec := s.pin.Spec.DeepCopy()
	order := &v1alpha1.AddOnOrderSpec{Protocol: v1alpha1.FirstProtocol, Care: s.care(), From: s.baseVersion()}
	if target == nil {
		order.Action, order.OnFailure = v1alpha1.ActionUninstall, v1alpha1.FailureHold
		setLimits(order, s, nil)
		// The order says where to look, even if the one before it or the agent's record is lost.
		if s.order != nil {
			last := s.order.Spec.DeepCopy()
			order.Helm, order.Configs = last.Helm, last.Configs
		} else if release := cmp.Or(s.offer.Release(s.currentVersion()), s.offer.Release(spec.DesiredVersion)); release != nil {
			content := release.Spec.DeepCopy()
			if order.Configs = content.Configs; content.Helm != nil {
				order.Helm = &v1alpha1.OrderedHelm{ChartSource: content.Helm.ChartSource, Location: spec.Location.SiteOf(content).Location}
			}
		}
		return order, nil, nil
	}

	path, refusal := s.offer.Route(s.journey(), target)
	hop := path[0]
	if refusal = cmp.Or(refusal, unusable(hop)); refusal != nil {
		return nil, nil, refusal
	}
	order.Then = policy.Versions(path[1:])
	content := hop.Spec.DeepCopy()
	order.Action, order.Version, order.AdoptFrom = v1alpha1.ActionApply, version.Canonical(content.Version), version.Canonical(spec.AdoptFrom)
	order.Configs, order.Agent, order.Disruption, order.HealthChecks = content.Configs, content.Agent, content.Disruption, content.HealthChecks
	if content.Helm != nil {
		merged := s.offer.ValuesAt(spec, hop)
		order.ValuesFrom, order.IgnoreDrift = spec.ValuesFrom, content.IgnoreDrift
		order.Helm = &v1alpha1.OrderedHelm{
			ChartSource: content.Helm.ChartSource, Location: spec.Location.SiteOf(content).Location, HelmOptions: content.Helm.HelmOptions, Values: merged.Raw(),
		}
		if options := order.Helm.HelmOptions; options.PostHooks == v1alpha1.PostHooksAfterApply || options.SkipSchemaValidation || len(order.IgnoreDrift) > 0 || merged.MayRound() {
			order.Protocol = v1alpha1.CurrentProtocol
		}
	}
	setLimits(order, s, hop)
	return order, hop, nil
}

// setLimits writes how long a step may take, how long it must then be stable, and
// what follows its failure. hop is its release, or nil if it has none.
func setLimits(order *v1alpha1.AddOnOrderSpec, s snapshot, hop *v1alpha1.AddOnRelease) {
	spec := &s.pin.Spec
	order.TimeoutSeconds = int32(policy.Timeout(spec) / time.Second)
	if hop == nil {
		return
	}
	order.StableForSeconds = int32(math.Ceil(cmp.Or(spec.StableFor, hop.Spec.StableFor, &metav1.Duration{Duration: s.stableFor}).Seconds()))
	order.OnFailure = v1alpha1.FailureHold
	if !version.Lower(order.From, order.Version) || version.In(order.From, hop.Spec.RollbackTo) || order.Waive.Has(v1alpha1.CheckRollbackTooFar) {
		order.OnFailure = cmp.Or(spec.OnFailure, hop.Spec.OnFailure, v1alpha1.FailureRollback)
	}
}

// followLimits lets edits of the limits reach the order if its step is running. It keeps its attempt.
func followLimits(s snapshot, order *v1alpha1.AddOnOrderSpec) {
	switch attempt := s.ownAttempt(); {
	case attempt == nil || order == nil || order.Attempt != attempt.ID:
	case attempt.State == v1alpha1.StateInProgress:
		setLimits(order, s, s.offer.Release(order.Version))
	case attempt.Recovery.Running():
		tooLate := order.OnFailure
		setLimits(order, s, s.offer.Release(order.Version))
		order.OnFailure = tooLate
	}
}

// standing reports whether the pin had its version before now.
func standing(s snapshot) bool {
	desired, history := s.pin.Spec.DesiredVersion, s.pin.Status.History
	if own := s.ownOrder(); own != nil {
		return version.Same(destination(own), desired)
	}
	if len(history) > 0 {
		return version.Same(history[0].ToVersion, desired)
	}
	return v1alpha1.Restored(s.pin)
}

// destination returns the version at which an order's request ends.
func destination(order *v1alpha1.AddOnOrderSpec) v1alpha1.Version {
	if len(order.Then) > 0 {
		return order.Then[len(order.Then)-1]
	}
	return order.Version
}

// unusable says why no cluster can be sent a release yet.
func unusable(release *v1alpha1.AddOnRelease) *policy.Refusal {
	if errs := policy.CheckRelease(release); len(errs) > 0 {
		return policy.Refuse(v1alpha1.ReasonInvalidRelease, "AddOnRelease %s: %v", release.Name, errs.ToAggregate())
	}
	ready := meta.FindStatusCondition(release.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case release.Spec.Agent != nil || (release.Spec.Helm != nil && release.Spec.Helm.Digest != ""):
		return nil
	case ready == nil:
		return policy.Refuse(v1alpha1.ReasonWaitingForRelease, "the hub is resolving the digest of AddOnRelease %s", release.Name)
	case ready.Status != metav1.ConditionTrue:
		return policy.Refuse(v1alpha1.Reason(ready.Reason), "AddOnRelease %s: %s", release.Name, ready.Message)
	default:
		return nil
	}
}
