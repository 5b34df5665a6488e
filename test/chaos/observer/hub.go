package observer

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func wanted(pin *v1alpha1.AddOnPin) content {
	var values map[string]string
	if pin.Spec.Values != nil {
		_ = json.Unmarshal(pin.Spec.Values.Raw, &values) // others match no pod
	}
	return content{pin.Spec.DesiredVersion, values[NoteValue]}
}

func (o *Observer) seePin(s *site, pin *v1alpha1.AddOnPin, restore bool) {
	before := s.pin
	s.pin = pin
	switch {
	case pin == nil:
		s.log("hub: the pin is deleted")
	case restore:
		s.log("hub: restored to generation %d, %s, %s", pin.Generation, wanted(pin), pin.Status.State)
		if slices.Index(s.requests, s.current()) < s.open {
			o.sights[LostEdits]++
		}
	case before == nil || before.Generation != pin.Generation:
		o.seeRequest(s, before, pin)
	case pin.Status.ObservedGeneration == pin.Generation && !equality.Semantic.DeepEqual(before.Status, pin.Status):
		o.seeStatus(s, &before.Status, &pin.Status)
	}
}

func (o *Observer) seeRequest(s *site, before, pin *v1alpha1.AddOnPin) {
	r, by := &request{content: wanted(pin), pin: pin.UID, generation: pin.Generation}, "a person"
	o.sights[Requests]++
	if before != nil && before.Annotations[EditAnnotation] == pin.Annotations[EditAnnotation] {
		by = "the hub"
		o.sights[RolloutEdits]++
		if r.note != wanted(before).note || !o.rolloutMayPin(s, wanted(before).version, r.version) {
			o.violate(NothingMovesUnasked, s.String(), "its pin was changed to %s by no person, and for no unfinished rollout", r.content)
		}
		// A rollout cannot hear from a silent cluster, which it pins to catch up.
		if claim, _ := pin.Claim(); claim != nil && claim.Generation == pin.Generation && !claim.CatchUp && o.restores.barred[rolloutOn{claim.UID, s.cluster}] {
			o.violate(NothingMovesUnasked, s.String(), "its pin was changed to %s by %s, which came from a snapshot", r.content, claim.Rollout)
		}
	}
	s.log("hub: %s asks for %s in generation %d", by, r.content, r.generation)
	s.requests = append(s.requests, r)
	s.noteWhatRuns()
}

// rolloutMayPin allows a rollout its target, and the way back from that when it ends early.
func (o *Observer) rolloutMayPin(s *site, from, to v1alpha1.Version) bool {
	askedBefore := slices.ContainsFunc(s.requests, func(r *request) bool { return r.version == to })
	for _, rollout := range o.rollouts {
		for _, target := range rollout.Targets() {
			if rollout.Status.State != v1alpha1.RolloutFinished && target.AddOn == s.addOn && (target.Version == to || (target.Version == from && askedBefore)) {
				return true
			}
		}
	}
	return false
}

// current returns the request that the pin holds. A restore makes generations recur.
func (s *site) current() *request {
	for _, r := range slices.Backward(s.requests) {
		if r.pin == s.pin.UID && r.generation == s.pin.Generation {
			return r
		}
	}
	panic("no request is known for the pin " + s.String())
}

func recoveryOf(status *v1alpha1.AddOnPinStatus) v1alpha1.Recovery {
	if status.Recovery == nil {
		return v1alpha1.Recovery{}
	}
	return *status.Recovery
}

func (o *Observer) seeStatus(s *site, before, status *v1alpha1.AddOnPinStatus) {
	r, recovery := s.current(), recoveryOf(status)
	s.log("hub: %s %s, current %s, recovery %q: %.200s", status.State, status.Reason, status.CurrentVersion, recovery.State, status.Message)
	if status.CurrentVersion != "" && !s.ran[status.CurrentVersion] {
		o.violate(StatusIsTrue, s.String(), "currentVersion is %s, which never ran fully", status.CurrentVersion)
	}
	if status.State == v1alpha1.StatePending {
		o.seeWait(s, r, status)
	}
	sameRequest := before.ObservedGeneration == status.ObservedGeneration
	if status.State == v1alpha1.StateSucceeded && (before.State != status.State || !sameRequest) {
		o.seeSuccess(s, r, status)
	}
	if recovery.State == recoveryOf(before).State {
		return
	}
	switch recovery.State {
	case v1alpha1.StateSucceeded:
		o.sights[Recoveries]++
		if !r.outlived && s.applied().version != recovery.ToVersion {
			o.violate(StatusIsTrue, s.String(), "it is said to have recovered to %s, and has %s", recovery.ToVersion, s.applied())
		}
	case v1alpha1.StateFailed:
		o.sights[FailedRecoveries]++
	default:
	}
}

func (o *Observer) seeSuccess(s *site, r *request, status *v1alpha1.AddOnPinStatus) {
	o.sights[Successes]++
	switch {
	case !r.ran:
		o.violate(StatusIsTrue, s.String(), "%s is said to have succeeded, and has not been fully rolled out since it was asked for", r.content)
	case status.CurrentVersion != r.version:
		o.violate(StatusIsTrue, s.String(), "%s is said to have succeeded, and currentVersion is %s", r.content, status.CurrentVersion)
	case r.outlived:
		// A restored hub may pass on a report that was true at the snapshot.
	case s.applied() != r.content:
		o.violate(StatusIsTrue, s.String(), "%s is said to have succeeded, and the cluster has %s", r.content, s.applied())
	default:
		s.confirmed, s.fallbacks, s.open = true, []content{r.content}, slices.Index(s.requests, r)
	}
}

func (o *Observer) seeWait(s *site, r *request, status *v1alpha1.AddOnPinStatus) {
	o.sights[Waits]++
	if status.Reason == "" || status.Message == "" {
		o.violate(WaitExplainsItself, s.String(), "it is Pending with the reason %q and the message %q", status.Reason, status.Message)
	}
	switch status.Reason {
	case v1alpha1.ReasonDiverged:
		o.sights[DivergedWaits]++
		if !strings.Contains(status.Message, "retry") {
			o.violate(WaitExplainsItself, s.String(), "it has diverged, and does not say what to do: %s", status.Message)
		}
	case v1alpha1.ReasonExcluded:
		o.sights[FrozenWaits]++
		// Every freeze of a storm has an end.
		if !strings.Contains(status.Message, v1alpha1.FreezePrefix+s.cluster) || status.MayStartAt == nil {
			o.violate(WaitExplainsItself, s.String(), "it does not name its freeze, or has no mayStartAt: %s", status.Message)
		}
		// Each has its own end too, which tells it from one that the hub has yet to see lifted.
		if freeze := o.freezes[s.cluster]; freeze != nil && !r.outlived && freeze.Spec.MaintenanceExclusions[0].EndTime.Equal(status.MayStartAt) {
			r.frozen = true
		}
	default:
	}
}

func (o *Observer) seeFreeze(cluster string, freeze *v1alpha1.MaintenanceSchedule) {
	o.freezes[cluster] = freeze
	for _, s := range o.sites {
		if s.cluster == cluster && freeze == nil {
			s.log("hub: the freeze is lifted")
			for _, r := range s.requests {
				r.frozen = false
			}
		}
	}
}

func (o *Observer) seeRollout(name string, rollout *v1alpha1.AddOnRollout) {
	if rollout == nil {
		delete(o.rollouts, name)
		return
	}
	o.rollouts[name] = rollout
	if status := rollout.Status; status.State != "" && status.State != v1alpha1.RolloutFinished && (status.Reason == "" || status.Message == "") {
		o.violate(WaitExplainsItself, name, "it is %s with the reason %q and the message %q", status.State, status.Reason, status.Message)
	}
}
