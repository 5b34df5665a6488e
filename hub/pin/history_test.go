package pin

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
)

func TestAnEndIsStampedOnceOnTheHubsClock(t *testing.T) {
	w := newWorld().pins("1.1.0").ends(v1alpha1.StateInProgress)
	latest := func() v1alpha1.HistoryEntry { return w.Pin.Status.History[0] }
	if latest().RecordedAt != nil {
		t.Fatal("a running request has a stamp")
	}

	attempt := &w.Order.Status.Attempts[0]
	attempt.CompletedAt = new(metav1.NewTime(w.now.AddDate(0, 0, -3)))
	attempt.Recovery = &v1alpha1.Recovery{ToVersion: "1.0.0", State: v1alpha1.StateInProgress}
	failedAt := w.ends(v1alpha1.StateFailed).now
	failed := latest()
	if !failed.RecordedAt.Time.Equal(failedAt) || failed.Message != "the agent's words" || failed.Recovery.RecordedAt != nil {
		t.Fatalf("after a failure at %s the entry is %+v", failedAt, failed)
	}

	attempt.Recovery.Message = "0 of 1 replicas ready"
	w.reconcile()
	if diff := cmp.Diff(failed, latest()); diff != "" {
		t.Errorf("the recovery's progress changed the entry:\n%s", diff)
	}

	attempt.Recovery.State = v1alpha1.StateSucceeded
	recoveredAt := w.reconcile().now
	w.now = w.now.Add(time.Hour)
	kept := w.pins("1.2.0").ends(v1alpha1.StateSucceeded).Pin.Status.History[1]
	if !kept.RecordedAt.Time.Equal(failedAt) || !kept.Recovery.RecordedAt.Time.Equal(recoveredAt) {
		t.Errorf("the stamps are %s and %s, want %s and %s", kept.RecordedAt, kept.Recovery.RecordedAt, failedAt, recoveredAt)
	}
}

func TestAnEntryWithoutAStampIsLeftAlone(t *testing.T) {
	w := newWorld()
	w.Pin.Status.History[0].RecordedAt = nil
	before := *w.Pin.Status.DeepCopy()
	if diff := cmp.Diff(before, w.reconcile().Pin.Status); diff != "" {
		t.Errorf("a settled pin changed:\n%s", diff)
	}
}

func TestASuccessSaysIfItsAgentIgnoredStableFor(t *testing.T) {
	for name, c := range map[string]struct {
		agent     v1alpha1.Version
		stableFor time.Duration
		want      bool
	}{
		"an agent of 0.1.0":         {"0.1.0", time.Minute, true},
		"nothing to wait for":       {"0.1.0", 0, false},
		"an agent that waits":       {"0.2.0", time.Minute, false},
		"a prerelease of that one":  {"0.2.0-rc.1", time.Minute, false},
		"an agent without a number": {"", time.Minute, false},
	} {
		w := newWorld()
		w.agent.Version, w.StableFor = c.agent, c.stableFor
		ordered := w.pins("1.1.0").ends(v1alpha1.StateSucceeded).Order.Spec.Attempt
		// What the step's own agent did stays true under another.
		for _, w.agent.Version = range []v1alpha1.Version{c.agent, "0.2.0", "0.1.0"} {
			status := w.reconcile().Pin.Status
			ready := conditions.Get(status.Conditions, v1alpha1.ConditionReady)
			for _, text := range []string{status.Message, status.History[0].Message, ready.Message} {
				if strings.Contains(text, "stayed so for 1m0s: the agent was at 0.1.0") != c.want {
					t.Errorf("%s, and then %q: the status says %q", name, w.agent.Version, text)
				}
			}
			if ready.Status != metav1.ConditionTrue || w.Order.Spec.Attempt != ordered {
				t.Errorf("%s: Ready is %s, and the attempt went from %s to %s", name, ready.Status, ordered, w.Order.Spec.Attempt)
			}
		}
	}
}

func TestARequestKeepsTheRevisionThatItWasMadeWith(t *testing.T) {
	var s snapshot
	s.Pin = &v1alpha1.AddOnPin{Spec: v1alpha1.AddOnPinSpec{Profile: &v1alpha1.PinProfile{Name: "stores", Revision: 7}}}
	status := v1alpha1.AddOnPinStatus{State: v1alpha1.StateFailed, Message: "it timed out"}
	for range 2 {
		updateHistory(&status, s, &v1alpha1.AddOnOrderSpec{Attempt: "a"}, time.Time{})
		s.Pin.Spec.Profile.Revision++
	}
	const want = "with revision 7 of the profile stores: it timed out"
	if got := noticesFor(&v1alpha1.AddOnPinStatus{}, &status); len(got) != 1 || got[0].text != want {
		t.Errorf("got %v, want %q", got, want)
	}
}
