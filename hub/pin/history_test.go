package pin

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestAnEndIsStampedOnceOnTheHubsClock(t *testing.T) {
	w := newWorld().pins("1.1.0").ends(v1alpha1.StateInProgress)
	latest := func() v1alpha1.HistoryEntry { return w.pin.Status.History[0] }
	if latest().RecordedAt != nil {
		t.Fatal("a running request has a stamp")
	}

	attempt := &w.order.Status.Attempts[0]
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
	kept := w.pins("1.2.0").ends(v1alpha1.StateSucceeded).pin.Status.History[1]
	if !kept.RecordedAt.Time.Equal(failedAt) || !kept.Recovery.RecordedAt.Time.Equal(recoveredAt) {
		t.Errorf("the stamps are %s and %s, want %s and %s", kept.RecordedAt, kept.Recovery.RecordedAt, failedAt, recoveredAt)
	}
}

func TestAnEntryWithoutAStampIsLeftAlone(t *testing.T) {
	w := newWorld()
	w.pin.Status.History[0].RecordedAt = nil
	before := *w.pin.Status.DeepCopy()
	if diff := cmp.Diff(before, w.reconcile().pin.Status); diff != "" {
		t.Errorf("a settled pin changed:\n%s", diff)
	}
}
