package e2e

import (
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestCommandLinePlansUpgradesAndUndoes(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0")
	target := p.name + "@1.1.0"
	pinion(t, "upgrade", target).fails("no clusters are selected")
	pinion(t, "upgrade", p.name+"@9.9.9", "--cluster", steady).fails("9.9.9", "1.1.0")
	pinion(t, "upgrade", target, "--cluster", steady, "--name", p.name, "--dry-run").ok("kind: AddOnRollout")

	untouched := p.mark()
	pinion(t, "plan", target, "--cluster", steady).ok("The first hop of "+p.name+" on edge-1:", "Deployment").
		table("CLUSTER WAVE ADD-ON HOPS", "edge-1 all "+p.name+" 1.0.0 -> 1.1.0")
	untouched()
	if listed := pinion(t, "rollout", "status").ok().stdout; strings.Contains(listed, target) {
		t.Errorf("a dry run left its rollout behind:\n%s", listed)
	}

	must(t, hub().Patch(t.Context(), p.awaitCounts(v1alpha1.ClusterCounts{Total: 1, Succeeded: 1}), merge(`{"spec": {"recommended": [{"version": "1.1.0"}]}}`)))
	recommended := []string{"upgrade", "--recommended", p.name, "--cluster", steady, "--name", p.name, "--wait"}
	pinion(t, recommended...).ok("[####################]  1 of 1 succeeded", "Finished (Success)").
		table("ADD-ON CURRENT RECOMMENDED CLUSTERS", p.name+" 1.0.0 1.1.0 edge-1")
	p.runs("1.1.0")
	pinion(t, recommended...).ok("Nothing to do")
	pinion(t, "rollout", "status", p.name).ok("Requested by admin", "from 1.0.0 on 1 cluster")
	pinion(t, "rollout", "pause", p.name).fails("has finished")

	pinion(t, "rollout", "undo", p.name, "--wait").ok("Finished (Success)")
	p.runs("1.0.0")

	later := p.name + "-later"
	pinion(t, "upgrade", target, "--cluster", steady, "--name", later, "--at", "2099-03-10 07:00 +01:00").ok("2099-03-10 07:00:00 +01:00")
	pinion(t, "rollout", "pause", later).ok("Paused")
	pinion(t, "rollout", "resume", later).ok("Resumed")
	pinion(t, "rollout", "abort", later).ok("Aborted")
	pinion(t, "rollout", "status", later, "--watch").ok("Finished (Aborted)")
}
