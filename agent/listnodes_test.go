package agent

import (
	"testing"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/attempt"
)

func TestAPodsVersionIsGivenOnlyIfItIsCertain(t *testing.T) {
	var (
		walked     = v1alpha1.Attempt{Nodes: &v1alpha1.NodeProgress{Total: 3}}
		recovering = v1alpha1.Attempt{Nodes: walked.Nodes, Recovery: &v1alpha1.Recovery{}}
		succeeded  = v1alpha1.Attempt{State: v1alpha1.StateSucceeded}
		failed     = v1alpha1.Attempt{State: v1alpha1.StateFailed}
	)
	for name, test := range map[string]struct {
		attempts           attempt.History
		revision           delivery.Revision
		installed          v1alpha1.Version
		ended, walking     bool
		upToDate, outdated v1alpha1.Version
	}{
		"settled":                     {attempts: attempt.History{succeeded}, revision: "1", installed: "1.0.0", ended: true, upToDate: "1.0.0"},
		"during a pre-upgrade hook":   {attempts: attempt.History{{}, succeeded}, revision: "2", installed: "2.0.0"},
		"during the walk":             {attempts: attempt.History{walked, succeeded}, revision: "2", installed: "2.0.0", upToDate: "2.0.0", outdated: "1.0.0"},
		"held after a failure":        {attempts: attempt.History{walked}, revision: "2", installed: "2.0.0", ended: true, upToDate: "2.0.0", outdated: "1.0.0"},
		"after an unfinished upgrade": {attempts: attempt.History{walked, failed}, revision: "3", installed: "3.0.0", upToDate: "3.0.0"},
		"before the walk back":        {attempts: attempt.History{recovering}, revision: "3", installed: "1.0.0"},
		"during the walk back":        {attempts: attempt.History{recovering}, revision: "3", installed: "1.0.0", walking: true, upToDate: "1.0.0", outdated: "2.0.0"},
		"upgraded by someone else":    {attempts: attempt.History{walked}, revision: "9", installed: "5.0.0", ended: true},
	} {
		r := record.Record{Revision: "2", LastGood: &record.Good{Revision: "1", Version: "1.0.0"}, Attempts: test.attempts}
		if !test.ended {
			r.Step = &record.Step{Order: v1alpha1.AddOnOrderSpec{Version: "2.0.0"}}
		}
		upToDate, outdated := podVersions(r, &delivery.Installed{Revision: test.revision, Version: test.installed}, test.walking)
		if upToDate != test.upToDate || outdated != test.outdated {
			t.Errorf("%s: got %q and %q", name, upToDate, outdated)
		}
	}
}
