package presence

import (
	"reflect"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestSilenceIsMeasuredOnTheHubsClock(t *testing.T) {
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	tracker := &Tracker{silenceAfter: time.Minute, agents: map[string]*agent{}, changed: map[string]struct{}{}}
	lease := func(version string, renewed time.Time) *coordinationv1.Lease {
		return &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "edge-1", ResourceVersion: version},
			Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(renewed))},
		}
	}
	check := func(when time.Duration, want Presence, overdue int) {
		t.Helper()
		if got, late := tracker.Of("edge-1"), tracker.overdue(start.Add(when)); !reflect.DeepEqual(got, want) || len(late) != overdue {
			t.Errorf("after %s: %+v, overdue %v", when, got, late)
		}
	}

	yesterday := start.Add(-24 * time.Hour)
	tracker.observe(lease("1", yesterday), true, start)
	check(59*time.Second, Presence{Verdict: Undecided, LastSeen: yesterday}, 0)
	check(61*time.Second, Presence{Verdict: Undecided, LastSeen: yesterday}, 1)

	// The spoke's clock is a year ahead, and the same Lease is listed again later.
	heard := start.Add(30 * time.Second)
	tracker.observe(lease("2", start.AddDate(1, 0, 0)), false, heard)
	tracker.observe(lease("2", start.AddDate(1, 0, 0)), false, heard.Add(50*time.Second))
	check(89*time.Second, Presence{Verdict: Heard, LastSeen: heard}, 0)
	check(91*time.Second, Presence{Verdict: Heard, LastSeen: heard}, 1)
}

func TestASetBackIsTimedOnTheHubsClock(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, skew := range []time.Duration{-48 * time.Hour, 0, 48 * time.Hour} {
		tracker := &Tracker{silenceAfter: time.Minute, agents: map[string]*agent{}, changed: map[string]struct{}{}}
		tracker.observe(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "edge-1", ResourceVersion: "1", Annotations: map[string]string{
				v1alpha1.SetBackAnnotation: now.Add(skew - time.Hour).Format(time.RFC3339),
			}},
			Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(now.Add(skew)))},
		}, false, now)
		if got := tracker.Of("edge-1").SetBackAt; !got.Equal(now.Add(-time.Hour)) {
			t.Errorf("with a clock that is off by %s: %s", skew, got)
		}
	}
}
