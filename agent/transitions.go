package agent

import (
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

// This file holds the state machine: each function is one durable change to a
// record, and is pure.

const (
	// minRecovery keeps a short timeout from failing the way back as well.
	minRecovery = 30 * time.Second
	// resumeGrace is the least time that a step gets after a restart, so that
	// the agent's own absence does not roll back a healthy add-on.
	resumeGrace = 30 * time.Second
	// maxExtensions bounds that, in case the step is what kills the agent.
	maxExtensions = 3
)

// adopt brings the last good revision in line with what is installed.
func adopt(r *record.Record, s situation) {
	if r.Step != nil || (s.installed != nil && s.mending()) {
		return
	}
	switch v := s.installedVersion(); {
	case s.installed == nil:
		r.LastGood, r.Revision = nil, ""
	case s.foreign() && s.installed.Condition == delivery.Complete && !s.ailing && v != "":
		r.LastGood = &record.Good{Revision: s.installed.Revision, Version: v, ValuesHash: hashOf(s.installed.Values)}
	}
	s.record = *r
	if r.Found = s.fromVersion(); r.Found == r.CurrentVersion() {
		r.Found = ""
	}
}

// begin starts an attempt, and supersedes whatever was unfinished.
func begin(r *record.Record, s situation, startedAt metav1.Time, now time.Time) {
	if r.Step != nil {
		supersede(&r.Attempts[0], now)
	}
	step := &record.Step{
		Order: *s.order, Adopting: s.foreign(), Repair: s.repair(), Baseline: s.baseline,
		Deadline: metav1.NewMicroTime(now.Add(timeoutOf(s.order))),
	}
	if s.installed != nil {
		step.Base = s.installed.Revision
		r.Protect(s.installed.Objects)
		r.Keep(s.holders)
	}
	r.Step, r.Pin, r.Diverged, r.Revision = step, s.order.Pin, nil, step.Base
	r.Attempts = withClaim(r.Attempts, s, startedAt)
	noteSecretPaths(r, s)
}

// claimed returns the record that a claim reports: the one that begin will make, short
// of the step itself, since the one that runs has yet to be stopped.
func claimed(r record.Record, s situation, startedAt metav1.Time, now time.Time) record.Record {
	r = r.Clone()
	r.Step = nil
	begin(&r, s, startedAt, now)
	r.Step = nil
	return r
}

func supersede(last *v1alpha1.Attempt, now time.Time) {
	ended := new(conditions.Time(now))
	if last.Recovery.Running() {
		last.Recovery.State, last.Recovery.CompletedAt, last.Recovery.Message = v1alpha1.StateSuperseded, ended, ""
		return
	}
	last.State, last.Reason, last.CompletedAt = v1alpha1.StateSuperseded, v1alpha1.ReasonSuperseded, ended
	last.Message = "a later request replaced this one"
}

// noteSecretPaths records which of a step's values are secret, and forgets those of values that cannot come back.
func noteSecretPaths(r *record.Record, s situation) {
	if s.order.Helm == nil || s.order.Action != v1alpha1.ActionApply {
		return
	}
	paths := maps.Clone(r.SecretPaths)
	maps.DeleteFunc(paths, func(hash string, _ []string) bool {
		return (r.LastGood == nil || hash != r.LastGood.ValuesHash) && (s.installed == nil || hash != hashOf(s.installed.Values))
	})
	r.SecretPaths = map[string][]string{}
	maps.Copy(r.SecretPaths, paths)
	r.SecretPaths[hashOf(s.values)] = values.Differing(s.values, sentWith(s.order))
}

// amend takes over those edits of the running step's order that make no new attempt.
func amend(r *record.Record, order *v1alpha1.AddOnOrder) {
	if order == nil || r.Step == nil || r.Step.Order.Attempt != order.Spec.Attempt {
		return
	}
	before, own, edited := allowance(r), &r.Step.Order, &order.Spec
	own.TimeoutSeconds, own.StableForSeconds, own.OnFailure = edited.TimeoutSeconds, edited.StableForSeconds, edited.OnFailure
	own.Care = *edited.Care.DeepCopy()
	r.Step.Deadline = metav1.NewMicroTime(r.Step.Deadline.Add(allowance(r) - before))
}

// withClaim returns the reports with that of a starting attempt in front.
func withClaim(attempts []v1alpha1.Attempt, s situation, startedAt metav1.Time) []v1alpha1.Attempt {
	text := fmt.Sprintf("applying %s", s.order.Version)
	switch s.move(s.repair()) {
	case uninstall:
		text = "uninstalling"
	case verify:
		text = fmt.Sprintf("checking %s, which is installed already", s.order.Version)
	case restore, apply:
	}
	claim := v1alpha1.Attempt{
		ID: s.order.Attempt, FromVersion: s.fromVersion(), StartedAt: startedAt,
		State: v1alpha1.StateInProgress, Reason: v1alpha1.ReasonApplying, Message: text,
	}
	return append([]v1alpha1.Attempt{claim}, attempts[:min(len(attempts), 1)]...)
}

// resume prepares an unfinished step after a restart.
func resume(r *record.Record, now time.Time) {
	// More than a whole timeout is left only if the clock has been set back.
	if r.Step.Suspended || r.Step.Deadline.After(now.Add(allowance(r))) {
		restartClock(r, now)
	}
	grace := now.Add(min(resumeGrace, timeoutOf(&r.Step.Order)))
	if r.Step.Deadline.Time.Before(grace) && r.Step.Extensions < maxExtensions {
		r.Step.Deadline = metav1.NewMicroTime(grace)
		r.Step.Extensions++
	}
}

// restartClock gives the attempt, or its recovery, its whole timeout from now.
func restartClock(r *record.Record, now time.Time) {
	r.Step.Deadline, r.Step.Suspended, r.Step.Extensions = metav1.NewMicroTime(now.Add(allowance(r))), false, 0
}

// allowance returns the whole timeout of the attempt, or of its recovery.
func allowance(r *record.Record) time.Duration {
	if r.Attempts[0].Recovery.Running() {
		return max(timeoutOf(&r.Step.Order), minRecovery)
	}
	return timeoutOf(&r.Step.Order)
}

// walked notes how far a node-by-node step has come, and whether its time runs.
func walked(r *record.Record, nodes v1alpha1.NodeProgress, suspended bool, now time.Time) {
	if nodes.Total > 0 {
		r.Attempts[0].Nodes = nodes.DeepCopy()
	}
	if r.Step.Suspended && !suspended {
		restartClock(r, now)
	}
	r.Step.Suspended = suspended
}

// outcome is how an attempt or a recovery ended, and what it left.
type outcome struct {
	// failure is nil for a success.
	failure *delivery.Failure
	// installed is nil if nothing is.
	installed *delivery.Installed
	// overtaken is true if that is someone else's work, done during the step.
	overtaken bool
	// exposure, if not nil, says why going back could make OCM delete data.
	exposure error
	// exactHash is that of the values which the attempt was to apply.
	exactHash string
	// idle are the workloads that a success left without a pod.
	idle []kubeobj.Ref
	// gone are the protected objects that turned out not to exist.
	gone []kubeobj.Ref
}

// foreign reports whether a step that failed left someone else's work in place.
// That is never rolled back, and the next step must treat it with the same care.
func (o outcome) foreign(step *record.Step) bool {
	return o.failure != nil && (o.overtaken || (step.Adopting && o.installed.Revision == step.Base))
}

// needsRecovery reports whether a failed step may have left the last good
// revision. With configs it always may: the hub can have handed them to OCM
// without the agent having heard of it yet.
func (o outcome) needsRecovery(r record.Record) bool {
	if r.Site.Delivery == v1alpha1.DeliveryConfigs {
		return r.Step.Order.Version != r.LastGood.Version
	}
	return o.installed.Revision != r.LastGood.Revision && !o.foreign(r.Step)
}

// finish ends the attempt. A failure that changed something begins its recovery
// in the same write, so that no crash can come between the two.
func finish(r *record.Record, o outcome, now time.Time) {
	attempt, step := &r.Attempts[0], r.Step
	attempt.CompletedAt = new(conditions.Time(now))
	if o.failure != nil {
		attempt.State, attempt.Reason, attempt.Message = v1alpha1.StateFailed, o.failure.Reason, message.Cap(o.failure.Message)
		if o.exposure != nil {
			attempt.Message = message.Cap(fmt.Sprintf("%s It stays in place: %v", message.Sentence(attempt.Message), o.exposure))
		} else if step.Order.Action == v1alpha1.ActionApply && step.Order.OnFailure == v1alpha1.FailureRollback &&
			r.LastGood != nil && o.installed != nil && o.needsRecovery(*r) {
			attempt.Recovery = &v1alpha1.Recovery{ToVersion: r.LastGood.Version, State: v1alpha1.StateInProgress, StartedAt: attempt.CompletedAt}
			restartClock(r, now)
			r.Protect(o.installed.Objects)
			return
		}
		endStep(r, o)
		return
	}

	attempt.State, r.Found = v1alpha1.StateSucceeded, ""
	switch v := step.Order.Version; {
	case o.installed == nil:
		attempt.Reason, attempt.Message = v1alpha1.ReasonUninstalled, "uninstalled"
	case o.installed.Revision != step.Base:
		attempt.Reason, attempt.Message = v1alpha1.ReasonRolledOut, fmt.Sprintf("%s is rolled out and ready", v)
	case step.Adopting:
		attempt.Reason, attempt.Message = v1alpha1.ReasonAdopted, fmt.Sprintf("%s was installed already and is ready; nothing was changed", v)
	default:
		attempt.Reason, attempt.Message = v1alpha1.ReasonUpToDate, fmt.Sprintf("%s is in place and ready; nothing was changed", v)
	}
	if len(o.idle) > 0 {
		attempt.Message = message.Cap(attempt.Message + ". No pod runs for " + message.List(sortedNames(o.idle), 3))
	}
	if o.installed != nil {
		r.LastGood = &record.Good{
			Revision: o.installed.Revision, Version: step.Order.Version, Digest: digestOf(&step.Order),
			ValuesHash: hashOf(o.installed.Values), ExactHash: o.exactHash, Bundled: bundledAfter(*r),
		}
	}
	endStep(r, o)
	if len(r.Kept) > 0 {
		attempt.Message = message.Cap(attempt.Message + ". Kept, not deleted: " + message.List(sortedNames(r.Kept), 3))
	}
}

// finishRecovery ends the automatic rollback.
func finishRecovery(r *record.Record, o outcome, now time.Time) {
	recovery := r.Attempts[0].Recovery
	recovery.CompletedAt = new(conditions.Time(now))
	if o.failure != nil {
		recovery.State, recovery.Message = v1alpha1.StateFailed, message.Cap(o.failure.Message)
	} else {
		recovery.State = v1alpha1.StateSucceeded
		good := *r.LastGood
		good.Revision = o.installed.Revision
		r.LastGood = &good
	}
	endStep(r, o)
}

// endStep ends the step, and takes stock of what it kept.
func endStep(r *record.Record, o outcome) {
	var current []kubeobj.Ref
	if o.installed == nil {
		r.Revision, r.LastGood = "", nil
	} else {
		r.Revision, current = o.installed.Revision, slices.Concat(o.installed.Objects, r.Step.Bundled)
		if r.LastGood != nil && r.LastGood.Revision == r.Revision {
			current = slices.Concat(o.installed.Objects, r.LastGood.Bundled)
		}
		if o.foreign(r.Step) {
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
