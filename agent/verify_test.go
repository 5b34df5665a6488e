package agent

import (
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/metric"
	"github.com/pinion-fleet/pinion/internal/values"
)

func TestWhichAttemptsAreVerified(t *testing.T) {
	unverified := func(s *snapshot) { halfApplied(s); s.installed.Condition = delivery.Complete }
	for name, c := range map[string]struct {
		given snapshot
		want  bool
	}{
		"an upgrade":                           {given("1.2.0"), true},
		"a first install":                      {given("1.2.0", recordLost, func(s *snapshot) { s.installed = nil }), true},
		"other values":                         {given("1.1.0", func(s *snapshot) { s.values = values.Values{"a": "b"} }), true},
		"a retry of what was left in place":    {given("1.2.0", unverified), true},
		"a new pin that finds that":            {given("1.2.0", unverified, otherPin), true},
		"an upgrade of someone else's work":    {given("1.2.0", byHand, sameValues), true},
		"not an adoption that changes nothing": {given("1.1.0", byHand, sameValues), false},
		"nor what is in place":                 {given("1.1.0"), false},
		"nor the way back from a failure":      {given("1.1.0", unverified), false},
		"nor a repair":                         {given("1.1.0", func(s *snapshot) { s.order.Repair = true }), false},
		"nor an uninstall":                     {given("", func(s *snapshot) { s.order.Action = v1alpha1.ActionUninstall }), false},
	} {
		c.given.record = started(c.given)
		if got := c.given.mustVerify(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestTheWorstMetricDecides(t *testing.T) {
	metrics := v1alpha1.Metrics{{Name: "errors", Max: new(0.01)}, {Name: "traffic", Min: new(1.0)}}
	earlier := noon.Add(-time.Minute)
	calm, busy, none := metric.Reading{At: noon}, metric.Reading{At: noon, Value: 5}, metric.Reading{At: noon, Problem: "no data"}
	gap := func(length time.Duration, then metric.Reading) []metric.Reading {
		return []metric.Reading{{At: earlier.Add(-length), Problem: "no data"}, {At: earlier, Problem: "no data"}, then}
	}
	for name, c := range map[string]struct {
		readings [][]metric.Reading
		verdict  v1alpha1.Verdict
		text     string
	}{
		"all within their limits":       {[][]metric.Reading{{calm}, {busy}}, v1alpha1.VerdictPassing, ""},
		"one with no value holds":       {[][]metric.Reading{{calm}, {none}}, v1alpha1.VerdictUnknown, "the metric traffic has no value: no data"},
		"a gap that has closed":         {[][]metric.Reading{{calm}, {{At: earlier, Problem: "no data"}, busy}}, v1alpha1.VerdictPassing, ""},
		"one just short of the timeout": {[][]metric.Reading{{calm}, gap(10*time.Minute-time.Second, busy)}, v1alpha1.VerdictPassing, ""},
		"one as long as the timeout holds": {[][]metric.Reading{{calm}, gap(10*time.Minute, busy)}, v1alpha1.VerdictUnknown,
			"for 10m0s or more of the stable time, the metric traffic has no value: no data"},
		"and hides no failure": {[][]metric.Reading{{calm}, gap(time.Hour, calm)}, v1alpha1.VerdictFailing,
			"the metric traffic was 0 at 2027-01-01T12:00:00Z, and must be at least 1"},
		"a peak that has passed does not wait for the other": {[][]metric.Reading{{{At: earlier, Value: 0.5}, calm}, {none}}, v1alpha1.VerdictFailing,
			"the metric errors was 0.5 at 2027-01-01T11:59:00Z, and must be at most 0.01"},
	} {
		if verdict, text := judgeMetrics(metrics, c.readings, 10*time.Minute); verdict != c.verdict || text != c.text {
			t.Errorf("%s: got %s, %q", name, verdict, text)
		}
	}
}

func TestWhatOCMDeliversWhileTheAgentIsDownAfterItsClaimIsVerified(t *testing.T) {
	claimedFrom := func(from v1alpha1.Version) change {
		return func(s *snapshot) {
			s.order.Helm, s.order.Configs = nil, []v1alpha1.ConfigReference{{}}
			s.record.Site = s.order.Site()
			s.installed = &delivery.Installed{Revision: "2", Version: "1.2.0"}
			s.claim = &v1alpha1.Attempt{ID: s.order.Attempt, FromVersion: from}
		}
	}
	for name, c := range map[string]struct {
		given    snapshot
		verified bool
		lastGood v1alpha1.Version
		reason   v1alpha1.Reason
	}{
		"an upgrade":      {given("1.2.0", claimedFrom("1.1.0")), true, "1.1.0", v1alpha1.ReasonRolledOut},
		"an install":      {given("1.2.0", recordLost, claimedFrom("")), true, "", v1alpha1.ReasonRolledOut},
		"not an adoption": {given("1.2.0", recordLost, claimedFrom("1.2.0")), false, "1.2.0", v1alpha1.ReasonAdopted},
	} {
		s := c.given
		adopt(&s.record, s)
		s.record, s.claim = started(s), nil // the runner has only the record
		if verified, good := s.mustVerify(), s.record.CurrentVersion(); verified != c.verified || good != c.lastGood {
			t.Errorf("%s: verified: %t, with %q as last good", name, verified, good)
		}
		finish(&s.record, outcome{installed: s.installed}, noon)
		if got := s.record.Attempts[0].Reason; got != c.reason {
			t.Errorf("%s: it succeeds as %s", name, got)
		}
	}
}
