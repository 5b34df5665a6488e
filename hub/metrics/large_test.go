package metrics

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestAFleetThatFailsEverywhereHasTheSeriesOfOneCluster(t *testing.T) {
	failing := func(clusters int) *collector {
		c, _ := newLeader("hello")
		for i := range clusters {
			name := fmt.Sprintf("%063d", i)
			c.pins.observe(newPin(name, failed, recovery(v1alpha1.StateFailed), func(p *v1alpha1.AddOnPin) { p.Status.Message = name + strings.Repeat("é", 2048) }), noon)
		}
		return c
	}
	c := failing(5000)
	expect(t, c, "pinion_clusters", `{addon="hello",state="Failed",version="1.0.0"} 5000`)
	expect(t, c, "pinion_pins_recovery_failed", `{addon="hello"} 5000`)
	series := scrape(t, c, "pinion_")
	if one := scrape(t, failing(1), "pinion_"); len(series) != len(one) || strings.Contains(strings.Join(series, ""), "é") {
		t.Errorf("one cluster has %d series, and 5,000 have %d: %.2000q", len(one), len(series), strings.Join(series, "\n"))
	}
}
