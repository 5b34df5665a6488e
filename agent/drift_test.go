package agent

import (
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
)

func reportedDrift(s *snapshot) { s.drifted = true }
func repairOrder(s *snapshot)   { s.order.Repair = true }
func upgradedByHand(s *snapshot) {
	s.installed, s.drifted = &delivery.Installed{Revision: "2", Version: "2.0.0", Values: values.Values{"extra": true}}, true
}

func TestDriftIsUndoneAndNeverAdopted(t *testing.T) {
	for name, c := range map[string]struct {
		given    snapshot
		move     strategy
		refusal  v1alpha1.Reason
		lastGood v1alpha1.Version
	}{
		"a repair of objects":           {given("1.1.0", repairOrder), restore, "", "1.1.0"},
		"a retry while they drift":      {given("1.1.0", reportedDrift), restore, "", "1.1.0"},
		"a retry while they do not":     {given("1.1.0"), verify, "", "1.1.0"},
		"a repair of the release":       {given("1.1.0", upgradedByHand, repairOrder), apply, "", "1.1.0"},
		"a retry while it drifts":       {given("1.1.0", upgradedByHand), apply, "", "1.1.0"},
		"a repair of an inexact chart":  {given("1.1.0", upgradedByHand, repairOrder, func(s *snapshot) { s.installed.Version = "" }), apply, "", "1.1.0"},
		"a repair of nothing":           {given("1.1.0", repairOrder, func(s *snapshot) { s.installed = nil }), apply, "", ""},
		"a pin that is edited to match": {given("2.0.0", upgradedByHand, sameValues), verify, "", "2.0.0"},
		"a repair from a backup":        {given("1.1.0", upgradedByHand, repairOrder, olderPin), apply, v1alpha1.ReasonDiverged, "2.0.0"},
	} {
		s := c.given
		adopt(&s.record, s)
		var refusal v1alpha1.Reason
		if r := s.refusal(noon); r != nil {
			refusal = r.Reason
		}
		if got := s.strategy(s.reapply()); got != c.move || refusal != c.refusal || s.record.CurrentVersion() != c.lastGood {
			t.Errorf("%s: got move %d, refusal %q and last good %q", name, got, refusal, s.record.CurrentVersion())
		}
	}
}

func TestReleaseDrift(t *testing.T) {
	gone := func(s *snapshot) { s.installed = nil }
	forgotten := func(s *snapshot) { s.record.Revision, s.record.LastGood = "", nil }
	for name, c := range map[string]struct {
		changes []change
		want    string
		intact  bool
	}{
		"as a success left it":  {nil, "", true},
		"as a failure left it":  {[]change{halfApplied}, "", false},
		"upgraded":              {[]change{upgradedByHand}, "now has 2.0.0", false},
		"after a failed repair": {[]change{upgradedByHand, func(s *snapshot) { s.record.Revision = "" }}, "now has 2.0.0", false},
		"uninstalled":           {[]change{gone}, "uninstalled by hand", false},
		"while a repair waits":  {[]change{gone, forgotten}, "uninstalled by hand", false},
		"uninstalled by Pinion": {[]change{gone, forgotten, func(s *snapshot) { s.record.Attempts[0].Reason = v1alpha1.ReasonUninstalled }}, "", false},
	} {
		s := given("1.1.0", append([]change{func(s *snapshot) {
			s.record.Site, s.record.Attempts = s.order.Site(), []v1alpha1.Attempt{{State: v1alpha1.StateSucceeded}}
		}}, c.changes...)...)
		if got, intact := releaseDrift(s.record, s.installed); intact != c.intact || (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, intact %t", name, got, intact)
		}
	}
}
