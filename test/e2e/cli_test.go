package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestCommandLineManagesTheFleet(t *testing.T) {
	p := newAddOn(t).on(steady)
	publish := func(version string, options ...chartOption) result {
		return pinion(t, "publish", p.chartDir(version, options...), "--to", fleet.Registry())
	}
	publish("1.0.0").ok("Published " + p.name + " 1.0.0")
	publish("1.1.0").ok()
	publish("1.2.0", failingHook("pre-upgrade")).ok()

	pinion(t, "pin", p.name, "1.0.0", "--cluster", strings.Join(fleet.Clusters(), ","), "--wait").ok(
		"edge-1: Install of 1.0.0 succeeded", "edge-2: Install of 1.0.0 succeeded", "edge-3: Install of 1.0.0 succeeded")
	bystander := p.on("edge-2").mark()
	pinion(t, "pin", p.name, "1.1.0", "--cluster", steady, "--wait").ok("Upgrade to 1.1.0 succeeded")
	p.runs("1.1.0")
	pinion(t, "info", steady).ok("edge-1 is at its targets")
	pinion(t, "versions", p.name).ok().table("VERSION STATUS RUNNING PINNED", "1.2.0 Ready 0 0", "1.1.0 Ready 1 1", "1.0.0 Ready 2 2")

	failed := pinion(t, "pin", p.name, "1.2.0", "--cluster", steady, "--wait").fails("did not succeed on edge-1")
	says(t, failed.stdout, "Upgrade to 1.2.0 failed", p.name+"-pre-upgrade", "Rolled back to 1.1.0")
	pinion(t, "retry", p.name, "--cluster", steady, "--wait").fails("did not succeed on edge-1")
	pinion(t, "status").ok("6 pins: 5 succeeded, 1 failed").table(
		"CLUSTER "+strings.ToUpper(p.name)+" PINION-AGENT", "edge-1 1.1.0 -> 1.2.0 (Failed)", "edge-2 1.0.0", "edge-3 1.0.0")

	// One add-on that is at its target does not make the cluster so.
	newAddOn(t).installed(steady)
	pinion(t, "info", steady).ok("edge-1 is not at its targets: see " + p.name + ".")

	pinion(t, "rollback", p.name, "--cluster", steady, "--wait").ok("Rollback to 1.1.0 succeeded")
	pinion(t, "rollback", p.name, "--cluster", steady, "--wait").ok("was a rollback, so it stays pinned to 1.1.0")
	pinion(t, "pin", p.name, "1.0.0", "--cluster", steady, "--wait").ok("Rollback to 1.0.0 succeeded")
	p.runs("1.0.0")
	pinion(t, "history", p.name, "--cluster", steady).ok("admin").table(
		"OPERATION FROM TO STATE",
		"Rollback 1.1.0 1.0.0 Succeeded", "Rollback 1.1.0 1.1.0 Succeeded",
		"Upgrade 1.1.0 1.2.0 Failed", "Upgrade 1.1.0 1.2.0 Failed",
		"Upgrade 1.0.0 1.1.0 Succeeded", "Install")
	pinion(t, "info", steady, "-o", "json").ok(`"atTargets": true`)

	pinion(t, "uninstall", p.name, "--cluster", steady, "--wait").ok("Uninstalled")
	p.uninstalled()
	bystander()
}

func TestPublishIsIdempotent(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	pinion(t, "publish", a.chartDir("1.0.0"), "--to", fleet.Registry()).ok("Published")
	// The hub's last write of a new release is its contents.
	before := awaitObject(t, hub(), "", a.release("1.0.0").Name, func(r *v1alpha1.AddOnRelease) error {
		return differs("whether its contents are known", r.Status.Contents != nil, true)
	})

	pinion(t, "publish", a.chartDir("1.0.0"), "--to", fleet.Registry()).ok("nothing changed")
	pinion(t, "publish", a.chartDir("1.0.0", broken), "--to", fleet.Registry()).fails("other content", "templates/workload.yaml")
	equal(t, "the release", a.awaitRelease(before.Name, v1alpha1.ReasonResolved), before)
}

func TestPlainManifestsArePublishedAsTheyAre(t *testing.T) {
	t.Parallel()
	p, dir := newAddOn(t).on(steady), t.TempDir()
	const text = "{{ not a template }}"
	manifest := fmt.Appendf(nil, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: plain}\ndata: {text: %q}\n", text)
	must(t, os.WriteFile(filepath.Join(dir, "config.yaml"), manifest, 0o600))

	pinion(t, "publish", dir, "--addon", p.name, "--version", "1.0.0", "--to", fleet.Registry()).ok()
	pinion(t, "pin", p.name, "1.0.0", "--cluster", steady, "--wait").ok()
	equal(t, "text", get[corev1.ConfigMap](t, spoke(steady), p.name, "plain").Data["text"], text)
}

func TestCommandLineNamesTheMistake(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0")
	before := p.get().Spec
	corrupt := filepath.Join(t.TempDir(), "chart.tgz")
	must(t, os.WriteFile(corrupt, p.archive("1.2.0")[:100], 0o600))

	for line, phrases := range map[string][]string{
		"pin ADDON 9.9.9 --cluster edge-1":         {"no release 9.9.9", "Valid versions: 1.1.0, 1.0.0"},
		"pin ADDON 1.1 --cluster edge-1":           {"not a full version", "1.1.0"},
		"pin ADDON 1.1.0 --cluster edge-1,edge-9":  {`unknown cluster "edge-9"`},
		"pin ADDON 1.1.0":                          {"missing --cluster"},
		"pin misspelt 1.1.0 --cluster edge-1":      {`unknown add-on "misspelt"`},
		"versions misspelt":                        {`unknown add-on "misspelt"`},
		"status misspelt":                          {`unknown add-on "misspelt"`},
		"info edge-9":                              {`unknown cluster "edge-9"`},
		"retry ADDON --cluster edge-2":             {"edge-2 has no pin"},
		"rollback ADDON --cluster edge-1":          {"no other version"},
		"publish no-such-folder --to REGISTRY":     {"no-such-folder"},
		"publish " + corrupt + " --to REGISTRY":    {"cut short"},
		"pin ADDON 1.1.0 --cluster edge-1 -f none": {"none"},
	} {
		line = strings.NewReplacer("ADDON", p.name, "REGISTRY", fleet.Registry()).Replace(line)
		equal(t, "the output of "+line, pinion(t, strings.Fields(line)...).fails(phrases...).stdout, "")
	}
	pinion(t, "pin", p.name, "1.1.0", "--cluster", steady, "--dry-run").ok("dry run")
	equal(t, "the pin", p.get().Spec, before)
}

func TestWaitEndsWhenOnlyAPersonCanHelp(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.offer("1.0.0", "")
	stalled := pinion(t, "pin", p.name, "1.0.0", "--cluster", steady, "--wait").fails("did not succeed")
	says(t, stalled.stdout, "no tag 1.0.0")
}
