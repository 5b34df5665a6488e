package rollout

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/instant"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// leasePoll is how soon a soak that has run its time looks again for the agent's word.
const leasePoll = time.Second

func soakOf(wave v1alpha1.Wave) time.Duration {
	if wave.Soak == nil {
		return 0
	}
	return wave.Soak.Duration
}

// judge finds the standing of a cluster that has started, or had no need to.
func (m *member) judge(soak time.Duration, now time.Time) {
	m.standing = succeeded
	if len(m.moves) > 0 {
		// A write was lost halfway through its claims.
		m.standing = inProgress
		defer func() { m.busy = m.busy || m.standing == inProgress }()
	}
	for _, moves := range [][]move{m.claimed, m.there} {
		for _, one := range moves {
			s, why, wake := one.judge(len(m.claimed), soak, m.lastHeard, now)
			m.wake = instant.Sooner(m.wake, wake)
			m.busy = m.busy || (len(m.claimed) > 0 && (s == inProgress || one.pin.Status.Recovery.Running()))
			if rank := [...]int{succeeded: 0, leftOut: 1, inProgress: 2, failed: 3}; rank[s] > rank[m.standing] {
				m.set(s, why)
			}
		}
	}
}

// judge finds the standing of one pin, on a cluster where so many are to change.
func (m move) judge(changes int, soak time.Duration, lastHeard, now time.Time) (standing, *policy.Refusal, time.Time) {
	pin, status := m.pin, &m.pin.Status
	var since time.Time
	if m.claim != nil && changes > 0 {
		since = m.claim.At.Time
	}
	timeout := policy.Timeout(&pin.Spec)
	fail := func(reason v1alpha1.Reason, text string) *policy.Refusal {
		return &policy.Refusal{Reason: reason, Message: m.addOn + ": " + text}
	}
	failAt := func(t time.Time, reason v1alpha1.Reason, text string) (standing, *policy.Refusal, time.Time) {
		if now.Before(t) {
			return inProgress, nil, t
		}
		return failed, fail(reason, text), time.Time{}
	}
	// A soak is on the hub's clock, and starts again after any illness, silence or unknown health.
	soakEnd := func(readySince metav1.Time) time.Time { return instant.Later(since, readySince.Time).Add(soak) }
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	lastSeen := cmp.Or(status.LastSeenAt, &metav1.Time{}).Time

	switch {
	case pin.DeletionTimestamp != nil || !version.Same(pin.Spec.DesiredVersion, m.to):
		return leftOut, fail(v1alpha1.ReasonSuperseded, "someone else has edited or deleted the pin"), time.Time{}
	case changes > 0 && m.claim != nil && m.claim.CatchUp && (!pin.Current() || !status.State.Final()):
		return leftOut, fail(v1alpha1.ReasonAgentSilent, fmt.Sprintf("pinned to %s for the cluster's return", m.to)), time.Time{}
	case !pin.Current() || ready == nil:
		return inProgress, nil, time.Time{}
	case status.State == v1alpha1.StateFailed:
		return failed, fail(status.Reason, status.Message), time.Time{}
	case pin.Unreachable() && changes == 0:
		return leftOut, fail(v1alpha1.ReasonAgentSilent, "it had the version already, but is silent, and so vouches for nothing"), time.Time{}
	case pin.Unreachable() && status.State == v1alpha1.StateSucceeded && status.WasReadySince != nil &&
		(soak == 0 || !lastSeen.Before(soakEnd(*status.WasReadySince))):
		return succeeded, nil, time.Time{}
	case pin.Unreachable():
		return failAt(instant.Later(since, lastSeen).Add(timeout), v1alpha1.ReasonAgentSilent, "the cluster fell silent after it started; the upgrade may have cut it off")
	case status.WaitingSince != nil:
		// It may wait for each of the cluster's other changes.
		return failAt(instant.Later(since, status.WaitingSince.Time).Add(time.Duration(changes)*timeout), status.Reason, status.Message)
	case status.State != v1alpha1.StateSucceeded:
		return inProgress, nil, time.Time{}
	case ready.Reason == string(v1alpha1.ReasonHealthUnknown) && changes == 0:
		return leftOut, fail(v1alpha1.ReasonHealthUnknown, "it had the version already, but its health is unknown, and so it vouches for nothing"), time.Time{}
	case ready.Status == metav1.ConditionUnknown:
		return failAt(instant.Later(since, ready.LastTransitionTime.Time).Add(timeout), v1alpha1.ReasonHealthUnknown, "its health has stayed unknown: "+ready.Message)
	case ready.Status == metav1.ConditionFalse:
		return failed, fail(v1alpha1.Reason(ready.Reason), ready.Message), time.Time{}
	}
	// The hub takes minutes to call an agent silent, so only a word from after the soak shows that it was not.
	if end := soakEnd(ready.LastTransitionTime); soak > 0 && (now.Before(end) || lastHeard.Before(end)) {
		return inProgress, nil, instant.Later(end, now.Add(leasePoll))
	}
	return succeeded, nil, time.Time{}
}
