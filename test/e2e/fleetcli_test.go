package e2e

import (
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestLongCommandLineRollsOutAProfile(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	a.publish("1.0.0")
	g := newGroup(t, a, map[string]string{steady: "dev", crashing: "prod"})
	manifest := strings.ReplaceAll(`apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnProfile
metadata: {name: NAME}
spec:
  clusters: {labelSelector: {matchExpressions: [{key: NAME, operator: Exists}]}}
  addOns:
  - name: NAME
    version: "1.0.0"
    values: {greeting: "to ${{ cluster.name }}"}
    secrets: [{name: NAME}]
    overrides: [{name: prod, clusters: {labelSelector: {matchLabels: {NAME: prod}}}, values: {size: 2}}]
`, "NAME", a.name)
	secret := a.secret(hub(), map[string]string{"values.yaml": "token: first-s3cret"})
	run(t, strings.Replace(manifest, "overrides", "overides", 1), "pinion", "plan", "-f", "-").fails(":11:", "Did you mean overrides?")
	run(t, manifest, "pinion", "plan", "-f", "-").ok("none -> 1.0.0", "Install", "The first hop of "+a.name)
	upgrade := func(args ...string) result {
		return pinion(t, append([]string{"upgrade", "--profile", a.name}, args...)...)
	}
	upgrade().fails("unknown profile")

	apply(t, manifest).ok()
	upgrade("--cluster", remote).fails("edge-3 is not among")
	upgrade("--at", "48h", "--name", a.name+"-later").ok("revision 1 of the profile")
	upgrade().ok("Rollout "+a.name+"-later is bringing revision 1", "already")
	pinion(t, "status", a.name).ok("2 missing", "edge-1, edge-2: "+a.name+" of the profile")
	pinion(t, "rollout", "abort", a.name+"-later").ok()
	upgrade("--wait").ok("Finished (Success)")
	upgrade().ok("Nothing to do")
	pinion(t, "status", "-l", a.name+"=prod").ok(a.name+" (current)", "revision 1: 1 current.")
	shown := pinion(t, "values", a.name, "--cluster", crashing).ok("Not shown: values.yaml in the profile's Secret " + a.name)
	shown.table("PATH VALUE LAYER", `greeting "to edge-2" profile `+a.name, "replicas 1 chart", "size 2 override prod")

	// A Secret that has only just changed is a new revision. The wave of dev, which needs an approval, has no selected cluster.
	must(t, hub().Patch(t.Context(), secret, merge(`{"stringData": {"values.yaml": "token: second-s3cret"}}`)))
	upgrade("--cluster", steady, "--wait").ok("revision 2 of the profile", "Finished (Success)")
	must(t, hub().Patch(t.Context(), &v1alpha1.AddOnProfile{ObjectMeta: named("", g.name)},
		merge(`{"spec": {"rollout": {"waves": [{"name": "dev", "approval": "Manual", "clusters": {"matchers": [{"value": %q}]}}, {"name": "prod"}]}}}`, steady)))
	upgrade("--cluster", crashing, "--reset", "--wait").ok("are left out: dev", "Finished (Success)")
	says(t, a.on(crashing).appliedValues(), "second-s3cret")
	for _, r := range g.rollouts() {
		if r.Status.State != v1alpha1.RolloutFinished {
			pinion(t, "rollout", "abort", r.Name).ok()
		}
	}

	says(t, pinion(t, "rollback", a.name, "--cluster", steady, "--wait").ok().stderr, "It will differ", "--reset")
	says(t, pinion(t, "uninstall", a.name, "--cluster", crashing, "--wait").ok().stderr, "It stays removed")
	pinion(t, "info", steady).ok("Profile " + a.name + ", revision 2: differing.")
	upgrade("--reset", "--max-failures", "1").fails("give --yes", "approvals of its own waves")
	pinion(t, "plan", "--profile", a.name, "--reset", "--install", "--max-concurrency", "2").ok("Reconfigure", "Install")
}

func TestLongCommandLineChangesASelection(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	a.publish("1.0.0")
	a.publish("1.1.0")
	newGroup(t, a, map[string]string{steady: "dev", crashing: "prod", remote: "prod"})
	selected := func(args ...string) result { return pinion(t, append(args, "-l", a.name)...) }

	pinion(t, "pin", a.name, "1.0.0", "-l", a.name+"=dev").fails("give --yes", "on 1 cluster at once: edge-1")
	pinion(t, "pin", a.name, "1.0.0", "-l", a.name+"=none", "--yes").fails("matches no cluster")
	equal(t, "pins", len(a.pins()), 0)
	pinion(t, "pin", a.name, "1.0.0", "-l", a.name, "--cluster", steady+","+crashing, "--yes", "--wait").ok("edge-2: Install of 1.0.0 succeeded")

	selected("upgrade", a.name, "--set", "a=b", "--git-url", "https://git.invalid/fleet").fails("AddOnProfile")
	selected("plan", a.name, "--set", "greeting=hi").ok("Reconfigure", "The first hop of "+a.name+" on edge-1, edge-2:")
	selected("upgrade", a.name+"@1.1.0", "--set", "greeting=hi", "--max-concurrency", "2", "--name", a.name, "--wait").ok("Finished (Success)")
	pinion(t, "rollout", "status", a.name).ok("It sets greeting in the pins of")
	pinion(t, "values", a.name, "--cluster", steady, "--skip-chart").ok().table("PATH VALUE LAYER", `greeting "hi" pin`)

	// The third cluster has nothing to go back to, which stops neither of the others.
	a.on(remote).create("1.1.0").succeeds(v1alpha1.OperationInstall)
	selected("rollback", a.name).fails("missing --from")
	back := selected("rollback", a.name, "--from", "1.1.0", "--wait").fails("edge-3: the hub knows of no other version", "not changed on 1 of 3 clusters")
	says(t, back.stdout, "edge-1: Rollback to 1.0.0 succeeded", "edge-2: Rollback to 1.0.0 succeeded")
	says(t, a.on(crashing).appliedValues(), `"greeting":"hello"`)
	pinion(t, "rollback", a.name, "--from", "1.1.0", "-l", a.name+"=dev").ok("Nothing to do", "They have 1.0.0")

	selected("uninstall", a.name).fails("give --yes", "from 3 clusters")
	selected("uninstall", a.name, "--canary", steady, "--name", a.name+"-gone", "--yes", "--wait").ok("uninstall of "+a.name, "3 of 3 clusters without")
	equal(t, "pins", len(a.pins()), 0)
	selected("uninstall", a.name).ok("Nothing to do")
	pinion(t, "rollout", "undo", a.name+"-gone").fails("install again")
}
