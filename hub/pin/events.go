package pin

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/audit"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
)

// notice is a Kubernetes Event.
type notice struct {
	kind, reason, text string
}

// noticesFor returns the Events that a change of status deserves: outcomes, and
// whatever needs a person. Progress is in the status alone, as an Event is a
// write too, and so is a rollout's success, of which the rollout is the record.
func noticesFor(before, after *v1alpha1.AddOnPinStatus) []notice {
	var notices []notice
	add := func(good bool, reason, text string) {
		kind := corev1.EventTypeWarning
		if good {
			kind = corev1.EventTypeNormal
		}
		notices = append(notices, notice{kind: kind, reason: reason, text: message.Cap(text)})
	}

	sameRequest := latestAttempt(before) == latestAttempt(after)
	switch {
	case sameRequest && before.State == after.State && before.Reason == after.Reason:
	case after.State == v1alpha1.StateSucceeded && len(after.History) > 0 && strings.HasPrefix(after.History[0].RequestedBy, v1alpha1.RolloutRequester):
	case after.State.Final():
		text := after.Message
		if len(after.History) > 0 && after.History[0].Profile != nil {
			text = fmt.Sprintf("with %s: %s", after.History[0].Profile, text)
		}
		if len(after.History) > 0 {
			text = strings.Join(append(audit.Circumstances(after.History[0].Changed, after.History[0].Override), text), "; ")
		}
		add(after.State == v1alpha1.StateSucceeded, string(after.Operation)+string(after.State), text)
	case after.State == v1alpha1.StatePending && pinstate.NeedsPerson(after.Reason):
		add(false, string(after.Reason), after.Message)
	}

	if r := after.Recovery; r != nil && r.State.Final() && (!sameRequest || before.Recovery == nil || before.Recovery.State != r.State) {
		text := fmt.Sprintf("rolled back to %s", r.ToVersion)
		if r.State != v1alpha1.StateSucceeded {
			text = fmt.Sprintf("could not roll back to %s: %s", r.ToVersion, r.Message)
		}
		add(r.State == v1alpha1.StateSucceeded, "Recovery"+string(r.State), text)
	}

	for _, kind := range []string{v1alpha1.ConditionReachable, v1alpha1.ConditionAvailable} {
		if meta.IsStatusConditionTrue(before.Conditions, kind) && meta.IsStatusConditionFalse(after.Conditions, kind) && after.State.Final() {
			lost := meta.FindStatusCondition(after.Conditions, kind)
			add(false, lost.Reason, lost.Message)
		}
	}
	return notices
}

func latestAttempt(status *v1alpha1.AddOnPinStatus) v1alpha1.AttemptID {
	if len(status.History) == 0 {
		return ""
	}
	return status.History[0].Attempt
}
