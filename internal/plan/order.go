package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// NextStep returns the order for the first hop towards a release, and that hop's release; or why
// there is no way. The order lacks the identity of its request, and whatever the gates add.
func (in Input) NextStep(release *v1alpha1.AddOnRelease) (*v1alpha1.AddOnOrderSpec, *v1alpha1.AddOnRelease, *policy.Refusal) {
	path, refusal := in.pathTo(release)
	hop := path[0]
	refusal = cmp.Or(refusal, unusable(hop), in.routeInput().unsigned(path, policy.Unverified))
	if refusal != nil {
		return nil, nil, refusal
	}
	spec, content := in.Pin.Spec.DeepCopy(), hop.Spec.DeepCopy()
	order := &v1alpha1.AddOnOrderSpec{
		Protocol: v1alpha1.FirstProtocol, Action: v1alpha1.ActionApply, Care: in.Care(),
		From: in.BaseVersion(), Version: version.Canonical(content.Version), Then: path[1:].Versions(), AdoptFrom: version.Canonical(spec.AdoptFrom),
		Configs: content.Configs, Agent: content.Agent, Disruption: content.Disruption, HealthChecks: content.HealthChecks,
	}
	if site := spec.Location.SiteOf(content); site.Delivery == v1alpha1.DeliveryHelm {
		merged := ValuesAt(in.Releases, spec, hop)
		order.ValuesFrom, order.IgnoreDrift = spec.ValuesFrom, content.IgnoreDrift
		order.Helm = &v1alpha1.OrderedHelm{ChartSource: content.Helm.ChartSource, Location: site.Location, HelmOptions: content.Helm.HelmOptions, Values: merged.Raw()}
		if options := order.Helm.HelmOptions; options.PostHooks == v1alpha1.PostHooksAfterApply || options.SkipSchemaValidation || len(order.IgnoreDrift) > 0 || merged.MayRound() {
			order.Protocol = v1alpha1.HelmOptionsProtocol
		}
		in.addPatchesAndSecrets(order, spec, hop)
	}
	if !content.Verify.Empty() && !in.goesBack(order) {
		order.Verify, order.Protocol = &content.Verify, v1alpha1.VerifyProtocol
	}
	if in.Pin.Name == v1alpha1.KlusterletName {
		order.Protocol = v1alpha1.KlusterletProtocol
	}
	if content.MinFreeDisk != "" && !version.Same(order.From, order.Version) {
		order.MinFreeDisk, order.Protocol = content.MinFreeDisk, max(order.Protocol, v1alpha1.NodesProtocol)
	}
	if order.Instance = v1alpha1.InstanceOf(in.Pin.Name); order.Instance != "" {
		order.Protocol = max(order.Protocol, v1alpha1.InstanceProtocol)
	}
	in.SetLimits(order, hop)
	return order, hop, nil
}

// goesBack reports whether a step returns to a lower version that the cluster has run, or to the settings before the
// last change. Such a step is not verified: metrics may be down with what is being left, or still show its errors,
// and the recovery from that failure would bring it back.
func (in Input) goesBack(order *v1alpha1.AddOnOrderSpec) bool {
	status, asked := &in.Pin.Status, new(in.Pin.Spec.Target())
	if version.Same(order.Version, order.From) {
		return !policy.SameTarget(asked, status.LastGoodTarget) && (policy.SameTarget(asked, status.PreviousTarget) || policy.SameTarget(asked, status.ReplacedTarget))
	}
	return version.Lower(order.Version, order.From) && hasLeft(status, order.Version)
}

// addPatchesAndSecrets completes the order of a Helm release. The hub seals the secrets as it writes the order.
func (in Input) addPatchesAndSecrets(order *v1alpha1.AddOnOrderSpec, spec *v1alpha1.AddOnPinSpec, hop *v1alpha1.AddOnRelease) {
	profile := profileOf(spec)
	order.Helm.Patches, order.Helm.Images = patchesOf(spec), profile.Images
	for _, secret := range profile.Secrets {
		order.Secrets = append(order.Secrets, v1alpha1.OrderedSecret{CopiedSecret: secret})
	}
	if len(order.Secrets) > 0 {
		order.ValuesOverSecrets = LayerAt(in.Releases, spec, spec.Values, hop).Raw()
	}
	if len(order.Helm.Patches)+len(order.Helm.Images)+len(order.Secrets) > 0 || order.NeedsPullSecret() {
		order.Protocol = v1alpha1.ProfileProtocol
	}
}

// Uninstall is NextStep for the removal of the add-on.
func (in Input) Uninstall() *v1alpha1.AddOnOrderSpec {
	order := &v1alpha1.AddOnOrderSpec{Protocol: v1alpha1.FirstProtocol, Action: v1alpha1.ActionUninstall, Care: in.Care(), From: in.BaseVersion(), OnFailure: v1alpha1.FailureHold}
	in.SetLimits(order, nil)
	// The order says where to look, even if the one before it or the agent's record is lost.
	if in.Order != nil {
		last := in.Order.Spec.DeepCopy()
		order.Helm, order.Configs = last.Helm, last.Configs
	} else if release := cmp.Or(in.Releases.Release(in.CurrentVersion()), in.Releases.Release(in.Pin.Spec.DesiredVersion)); release != nil {
		content := release.Spec.DeepCopy()
		order.Configs = content.Configs
		if site := in.Pin.Spec.Location.SiteOf(content); site.Delivery == v1alpha1.DeliveryHelm {
			order.Helm = &v1alpha1.OrderedHelm{ChartSource: content.Helm.ChartSource, Location: site.Location}
		}
	}
	return order
}

// SetLimits writes into an order how long its step may take, how long it must then be
// stable, what it must pass, and what follows its failure. hop is its release, or nil if it has none.
func (in Input) SetLimits(order *v1alpha1.AddOnOrderSpec, hop *v1alpha1.AddOnRelease) {
	spec := &in.Pin.Spec
	order.TimeoutSeconds = int32(policy.Timeout(spec) / time.Second)
	if hop == nil {
		return
	}
	order.StableForSeconds = int32(math.Ceil(cmp.Or(spec.StableFor, hop.Spec.StableFor, &metav1.Duration{Duration: in.StableFor}).Seconds()))
	if order.Verify != nil {
		// A step that was planned with nothing to verify stays so, since its agent may not know how to.
		order.Verify = hop.Spec.Verify.DeepCopy()
	}
	switch {
	case in.Pin.Name == v1alpha1.KlusterletName:
		// Pinion's agent gets its credentials through the klusterlet, so a rollback that is ordered later may never arrive.
		order.OnFailure = v1alpha1.FailureRollback
	case !version.Lower(order.From, order.Version) || version.In(order.From, hop.Spec.RollbackTo) || order.Waive.Has(v1alpha1.CheckRollbackTooFar):
		order.OnFailure = cmp.Or(spec.OnFailure, hop.Spec.OnFailure, v1alpha1.FailureRollback)
	default:
		order.OnFailure = v1alpha1.FailureHold
	}
}

// Claim returns the claim of the rollout that made the pin's request, or nil.
func (in Input) Claim() *v1alpha1.Claim {
	claim, _ := in.Pin.Claim() // a gate holds a pin whose claim cannot be read
	switch {
	case claim == nil || claim.State == v1alpha1.ClaimWithdrawn:
		return nil
	case claim.State == v1alpha1.ClaimGranted && claim.Generation == in.Pin.Generation:
		return claim
	case claim.State != v1alpha1.ClaimGranted && version.Same(in.Pin.Spec.DesiredVersion, claim.To):
		// The GitOps tool made the edit, so the claim cannot know its generation.
		return claim
	default:
		return nil
	}
}

// Timing returns the spec by which the pin's steps are timed. That has the override of
// the rollout that has given the pin its turn, for as long as the pin asks for what that rollout asked.
func (in Input) Timing(now time.Time) *v1alpha1.AddOnPinSpec {
	spec := &in.Pin.Spec
	claim, _ := in.Pin.Claim() // a gate holds a pin whose claim cannot be read
	if claim == nil || claim.Override == nil || claim.State != v1alpha1.ClaimGranted || policy.Overridden(spec, now) {
		return spec
	}
	var release *v1alpha1.AddOnRelease
	if !pinstate.Uninstalling(in.Pin) {
		release = in.Releases.Release(spec.DesiredVersion)
	}
	if TargetOf(spec, release, ExactNumbers) != claim.Override.Target {
		return spec
	}
	return policy.WithOverride(spec, &claim.Override.RolloutOverride)
}

// Care returns how the pin's steps are carried out. A rollout can make them Offline, and the klusterlet's images are always pulled first.
func (in Input) Care() v1alpha1.Care {
	care := in.Pin.Spec.Care
	care.Waive = policy.Waived(in.Pin)
	if claim := in.Claim(); claim != nil && claim.Offline {
		care.Mode = v1alpha1.ModeOffline
	}
	if in.Pin.Name == v1alpha1.KlusterletName {
		care.PrePull = true
		care.Waive = slices.DeleteFunc(slices.Clone(care.Waive), func(check v1alpha1.Check) bool { return check == v1alpha1.CheckImageNotPulled })
	}
	return care
}
