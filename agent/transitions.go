package agent

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/attempt"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

// Each function in this file is one durable change to a record, and is pure.
// The rules that the hub shares for the agent's own pin are in internal/attempt.

var timing = attempt.Timing{MinRecovery: 30 * time.Second, Grace: 30 * time.Second}

// budgetOf returns the time that the record's unfinished attempt or recovery is given.
func budgetOf(r *record.Record) attempt.Budget { return timing.Budget(r.Attempts, &r.Step.Order) }

// adopt brings the last good revision in line with what is installed.
func adopt(r *record.Record, s snapshot) {
	if r.Step != nil || (s.installed != nil && s.correctsDrift()) {
		return
	}
	switch v := s.installedVersion(); {
	case s.installed == nil:
		r.LastGood, r.Revision = nil, ""
	case s.installedByOthers() && s.installed.Condition == delivery.Complete && !s.unhealthy && v != "":
		r.LastGood = &record.Good{Revision: s.installed.Revision, Version: v, ValuesHash: hashOf(s.installed.Values), PatchesHash: s.installed.Patches.Hash()}
	}
	s.record = *r
	r.Found = s.fromVersion()
	if r.Found == r.CurrentVersion() {
		r.Found = ""
	}
}

// begin starts an attempt, and supersedes whatever was unfinished.
func begin(r *record.Record, s snapshot, startedAt, now time.Time) {
	r.Attempts.Apply(attempt.Supersede(), now)
	claim(r, s, startedAt)
	r.Step = &record.Step{Order: *s.order, Base: r.Revision, Adopting: s.installedByOthers(), Repair: s.reapply(), Baseline: s.baseline}
	r.Step.Order.Manifests = nil // only the checks need them
	r.Step.Restart(budgetOf(r), now)
	noteSecretPaths(r, s)
	if s.klusterlet != nil {
		r.Klusterlet = s.klusterlet.settings
	}
}

// claim is the part of begin that the hub is told of first, while the previous step may still run.
func claim(r *record.Record, s snapshot, startedAt time.Time) {
	r.Pin, r.Diverged, r.Revision = s.order.Pin, nil, ""
	if s.installed != nil {
		r.Revision, r.LastGood = s.installed.Revision, withNotedPatches(r.LastGood, s.installed)
		r.Protect(s.installed.Objects)
		r.Keep(s.holders)
	}
	if s.deliveredOnClaim() {
		r.Revision = s.record.Revision // the step began from there
	}
	text := fmt.Sprintf("applying %s", s.order.Version)
	switch s.strategy(s.reapply()) {
	case uninstall:
		text = "uninstalling"
	case verify:
		text = fmt.Sprintf("checking %s, which is installed already", s.order.Version)
	case restore, apply:
	}
	r.Attempts = r.Attempts.Claim(s.order.Attempt, s.fromVersion(), text, startedAt)
}

// noteSecretPaths records which of a step's values are secret, and forgets that for values which are neither installed
// nor the last good ones.
func noteSecretPaths(r *record.Record, s snapshot) {
	if s.order.Site().Delivery != v1alpha1.DeliveryHelm || s.order.Action != v1alpha1.ActionApply {
		return
	}
	paths := maps.Clone(r.SecretPaths)
	maps.DeleteFunc(paths, func(hash string, _ []string) bool {
		return (r.LastGood == nil || hash != r.LastGood.ValuesHash) && (s.installed == nil || hash != hashOf(s.installed.Values))
	})
	r.SecretPaths = map[string][]string{}
	maps.Copy(r.SecretPaths, paths)
	r.SecretPaths[hashOf(s.values)] = values.Differing(s.values, hubValues(s.order))
}

// applyLimitEdits takes over those edits of the running step's order that make no new attempt.
func applyLimitEdits(r *record.Record, order *v1alpha1.AddOnOrder) {
	if order == nil || r.Step == nil {
		return
	}
	before := budgetOf(r)
	attempt.CopyLimits(&r.Step.Order, &order.Spec)
	copySeals(&r.Step.Order, &order.Spec)
	copyMirrors(&r.Step.Order, &order.Spec)
	r.Step.Adjust(before, budgetOf(r))
}

// noteNodeProgress notes how far a node-by-node step has come, and whether its time runs.
func noteNodeProgress(r *record.Record, nodes v1alpha1.NodeProgress, suspended bool, now time.Time) {
	if nodes.Total > 0 {
		r.Attempts[0].Nodes = nodes.DeepCopy()
	}
	r.Step.SetSuspended(suspended, budgetOf(r), now)
}

// outcome is how an attempt or a recovery ended, and what it left.
type outcome struct {
	// failure is nil for a success.
	failure *delivery.Failure
	// installed is nil if nothing is.
	installed *delivery.Installed
	// changedDuringStep is true if that is someone else's work, done during the step.
	changedDuringStep bool
	// dataAtRisk, if not nil, says why going back could make OCM delete data.
	dataAtRisk error
	// exactHash is that of the values which the attempt was to apply.
	exactHash string
	// idle are the workloads that a success left without a pod.
	idle []kubeobj.Ref
	// passed is the verification that a success has passed.
	passed v1alpha1.Verification
	// gone are the protected objects that turned out not to exist.
	gone []kubeobj.Ref
}

// leftOthersWork reports whether a step that failed left someone else's work in place.
// That is never rolled back, and the next step must treat it with the same care.
func (o outcome) leftOthersWork(step *record.Step) bool {
	return o.failure != nil && (o.changedDuringStep || (step.Adopting && o.installed.Revision == step.Base))
}

// recoveryVersion returns the version that a failed attempt can be rolled back to.
// It is empty if there is none, if there is nothing to undo, or if going back is not safe.
func (o outcome) recoveryVersion(r *record.Record) v1alpha1.Version {
	if r.Step.Order.Action != v1alpha1.ActionApply || r.LastGood == nil || o.installed == nil || o.dataAtRisk != nil {
		return ""
	}
	changed := o.installed.Revision != r.LastGood.Revision && !o.leftOthersWork(r.Step)
	if r.Site.Delivery == v1alpha1.DeliveryConfigs {
		// The hub may have handed the configs to OCM before the agent sees any change.
		changed = r.Step.Order.Version != r.LastGood.Version
	}
	if !changed {
		return ""
	}
	return r.LastGood.Version
}

// event words the outcome for the record's unfinished step.
func (o outcome) event(r *record.Record) attempt.Event {
	if o.failure != nil {
		text := o.failure.Message
		if o.dataAtRisk != nil {
			text = fmt.Sprintf("%s It stays in place: %v", message.Sentence(message.Cap(text)), o.dataAtRisk)
		}
		return attempt.Fail(o.failure.Reason, text, r.Step.Order.OnFailure, o.recoveryVersion(r))
	}
	var notes string
	if !o.passed.Empty() {
		notes = ". It has passed " + describeVerification(o.passed)
	}
	if len(o.idle) > 0 {
		notes += ". No pod runs for " + message.List(sortedNames(o.idle), 3)
	}
	switch v := string(r.Step.Order.Version); {
	case o.installed == nil:
		return attempt.Succeed(v1alpha1.ReasonUninstalled, "uninstalled")
	case o.installed.Revision != r.Step.Base:
		return attempt.Succeed(v1alpha1.ReasonRolledOut, v+" is rolled out and ready"+notes)
	case r.Step.Adopting:
		return attempt.Succeed(v1alpha1.ReasonAdopted, v+" was installed already and is ready; nothing was changed"+notes)
	default:
		return attempt.Succeed(v1alpha1.ReasonUpToDate, v+" is in place and ready; nothing was changed"+notes)
	}
}

// finish ends the attempt, or its recovery if that is what ran. The step goes on only if a recovery begins.
func finish(r *record.Record, o outcome, now time.Time) {
	switch r.Attempts.Apply(o.event(r), now) {
	case attempt.Recovering:
		r.Step.Restart(budgetOf(r), now)
		r.Protect(o.installed.Objects)
	case attempt.Succeeded:
		r.Found = ""
		if o.installed != nil {
			r.LastGood = &record.Good{
				Revision: o.installed.Revision, Version: r.Step.Order.Version, Digest: digestOf(&r.Step.Order),
				ValuesHash: hashOf(o.installed.Values), ExactHash: o.exactHash, PatchesHash: o.installed.Patches.Hash(), Bundled: bundledAfter(*r),
			}
		}
		endStep(r, o)
		if len(r.Kept) > 0 {
			r.Attempts[0].Message = message.Cap(r.Attempts[0].Message + ". Kept, not deleted: " + message.List(sortedNames(r.Kept), 3))
		}
	case attempt.Recovered:
		// Helm gives a rollback a new revision.
		good := *r.LastGood
		good.Revision = o.installed.Revision
		r.LastGood = &good
		endStep(r, o)
	default:
		endStep(r, o)
	}
}

// endStep ends the step, and works out which protected objects the installed version no longer has.
func endStep(r *record.Record, o outcome) {
	var current []kubeobj.Ref
	if o.installed == nil {
		r.Revision, r.LastGood = "", nil
	} else {
		r.Revision, current = o.installed.Revision, slices.Concat(o.installed.Objects, r.Step.Bundled)
		r.LastGood = withNotedPatches(r.LastGood, o.installed)
		if r.LastGood != nil && r.LastGood.Revision == r.Revision {
			current = slices.Concat(o.installed.Objects, r.LastGood.Bundled)
		}
		if o.leftOthersWork(r.Step) {
			r.Revision = ""
		}
		r.Protect(o.installed.Objects)
	}
	r.Protected = without(r.Protected, o.gone)
	r.Kept, r.Step = without(r.Protected, current), nil
}

// bundledAfter returns the bundled CRDs of the version that the step applied.
// A step that did not unpack the chart stayed on the last good version.
func bundledAfter(r record.Record) []kubeobj.Ref {
	if len(r.Step.Bundled) == 0 && r.LastGood != nil && r.LastGood.Version == r.Step.Order.Version {
		return r.LastGood.Bundled
	}
	return r.Step.Bundled
}

func without(objects, these []kubeobj.Ref) []kubeobj.Ref {
	return slices.DeleteFunc(slices.Clone(objects), func(o kubeobj.Ref) bool { return slices.Contains(these, o) })
}

// sortedNames lists objects for a status, in an order that never changes.
func sortedNames(objects []kubeobj.Ref) []string {
	return slices.Sorted(slices.Values(kubeobj.Strings(objects)))
}
