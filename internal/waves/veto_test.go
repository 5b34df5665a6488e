package waves

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func TestAVetoedClusterWaitsInTheForecastAndUnderAnOverride(t *testing.T) {
	w := newWorld(3, singly(named("all"), 0))
	w.Rollout.Spec.Override = &v1alpha1.RolloutOverride{Reason: "CVE", Until: *w.in(24 * time.Hour)}
	w.Clusters[0].Veto, w.Clusters[1].Veto = &v1alpha1.Veto{Reason: "audit"}, &v1alpha1.Veto{Reason: "sale", Until: w.in(time.Hour)}
	w.AddOns = map[string]AddOn{"hello": {Releases: policy.NewReleaseSet("hello", []v1alpha1.AddOnRelease{pintest.Release("1.0.0"), pintest.Release("1.1.0")})}}
	var got []string
	for _, entry := range Forecast(w.Snapshot, w.now) {
		start := "never"
		if entry.ExpectedStart != nil {
			start = entry.ExpectedStart.Sub(w.now).String()
		}
		got = append(got, fmt.Sprint(entry.Cluster, " ", start, " ", entry.Vetoed))
	}
	if want := "c2 0s false, c1 1h0m0s true, c0 never true"; strings.Join(got, ", ") != want {
		t.Errorf("got %v", got)
	}
	d := w.step().succeed(2).decide()
	if len(d.Edits) > 0 || !d.Wake.Equal(w.in(time.Hour).Time) || !strings.Contains(d.Status.Message, "c0 (vetoed until it is lifted: audit)") {
		t.Errorf("got %d edits, a wake at %s and %q", len(d.Edits), d.Wake, d.Status.Message)
	}
	if w.after(time.Hour); w.claim(0) != nil || w.claim(1) == nil {
		t.Errorf("after the lapse: %s", w.summary())
	}
}

func TestAClusterThatIsVetoedAfterItsTurnKeepsNoSlotAndNeverTimesOut(t *testing.T) {
	w := newWorld(2, singly(named("all"), 0)).step().report(0, v1alpha1.StatePending)
	if w.step(); w.claim(1) != nil {
		t.Fatal("the slot is free with no veto")
	}
	w.Clusters[0].Veto, w.pin(0).Status.Reason = &v1alpha1.Veto{Reason: "audit"}, v1alpha1.ReasonVetoed
	if w.step(); w.claim(1) == nil {
		t.Fatal("the vetoed cluster keeps its slot")
	}
	w.succeed(1).silence(0, true).after(48 * time.Hour)
	if s := w.Rollout.Status; s.Reason != v1alpha1.ReasonWaitingForClusters || len(s.Failed) > 0 || !strings.Contains(s.Message, "audit") {
		t.Errorf("got %s: %s", w.summary(), s.Message)
	}
}
