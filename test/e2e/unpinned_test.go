package e2e

import (
	"slices"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestAnAddOnThatRunsUnpinnedIsShownAndCanBeRemoved(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("0.9.0")
	p.delete().gone()
	listed := func(want bool) {
		t.Helper()
		awaitObject(t, hub(), steady, v1alpha1.AgentName, func(agent *v1alpha1.AddOnPin) error {
			return differs("listed", slices.Contains(agent.Status.Unpinned, v1alpha1.UnpinnedAddOn{AddOn: p.name, Version: "1.0.0"}), want)
		})
	}
	listed(true)
	pinion(t, "status", p.name).ok("unpinned", "1.0.0")
	pinion(t, "versions", p.name).ok("unpinned")

	untouched := p.mark()
	plan := pinion(t, "plan", p.name+"@0.9.0", "--install", "--cluster", steady)
	says(t, plan.stdout, string(v1alpha1.ReasonDiverged))
	pinion(t, "upgrade", p.name+"@0.9.0", "--install", "--cluster", steady, "--wait").exited(1)
	untouched()

	pinion(t, "uninstall", p.name, "--cluster", steady, "--wait").ok()
	p.uninstalled()
	listed(false)
}
