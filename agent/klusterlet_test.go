package agent

import (
	"testing"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/record"
)

func TestWhetherAKlusterletHasAWayBack(t *testing.T) {
	complete := &delivery.Installed{Revision: "2", Condition: delivery.Complete}
	for name, c := range map[string]struct {
		s    snapshot
		want bool
	}{
		"no Helm release":            {snapshot{}, false},
		"someone's healthy release":  {snapshot{installed: complete}, true},
		"an unhealthy one":           {snapshot{installed: complete, unhealthy: true}, false},
		"an unfinished one":          {snapshot{installed: &delivery.Installed{Revision: "2", Condition: delivery.Busy}}, false},
		"one that a step waits for":  {snapshot{installed: complete, record: record.Record{Step: &record.Step{Adopting: true, Base: "2"}}}, false},
		"an adoption that failed":    {snapshot{installed: complete, record: record.Record{Revision: "2"}}, false},
		"an earlier, good revision":  {snapshot{installed: complete, unhealthy: true, record: record.Record{LastGood: &record.Good{Revision: "1"}}}, true},
		"a history that was deleted": {snapshot{record: record.Record{LastGood: &record.Good{Revision: "1"}}}, false},
	} {
		if got := c.s.hasWayBack(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
