package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
)

func TestAProfileIsAdmittedRevertedAndKeepsItsReleases(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	file := func(version, more string) string {
		return manifestOf("AddOnProfile", "name: "+a.name, "clusters: {matchers: [{value: nowhere}]}, addOns: [{name: %s, version: %s, %s}]", a.name, version, more)
	}
	awaitRevision := func(number int64) *v1alpha1.AddOnProfile {
		t.Helper()
		return awaitObject(t, hub(), "", a.name, func(p *v1alpha1.AddOnProfile) error { return differs("revision", p.Status.Revision, number) })
	}
	releases := a.releaseFile("1.0.0", "") + a.releaseFile("1.1.0", "")
	apply(t, releases).ok()
	t.Cleanup(func() {
		must(t, client.IgnoreNotFound(hub().Delete(context.Background(), &v1alpha1.AddOnProfile{ObjectMeta: metav1.ObjectMeta{Name: a.name}})))
	})

	apply(t, manifestOf("AddOnRollout", "name: "+a.name, "profile: %s", a.name)).fails("spec.profile", "there is no AddOnProfile")
	apply(t, file("1.10", "")).fails("spec.addOns[0].version", "cannot tell 1.10 from 1.1")
	doubtful := apply(t, file("1.0.0", `values: {a: "{{ .Cluster.Name }}", password: hunter2}, secrets: [{name: absent}]`), "--dry-run=server").ok()
	says(t, doubtful.stderr, "write ${{ cluster.name }}", "look like secrets: password", "absent does not exist")
	if strings.Contains(doubtful.stderr, "hunter2") {
		t.Errorf("a warning quotes the secret: %s", doubtful.stderr)
	}

	apply(t, file("1.0.0", "values: {a: 1, b: 2}")).ok()
	awaitRevision(1)
	kubectl(t, "delete", "addonrelease", a.name+"-1.0.0").fails("in use in 1 profile: " + a.name)
	kubectl(t, "patch", "addonrelease", a.name+"-1.0.0", "--type=merge", "-p", `{"spec":{"deprecated":true}}`).ok()

	// Once a tool has taken the profile over, a value goes with its line, though kubectl set it first.
	argoApplies(t, file("1.0.0", "values: {a: 1, b: 2}"))
	awaitObject(t, hub(), "", a.name, func(p *v1alpha1.AddOnProfile) error {
		return differs("shared fields", len(gitops.ExclusiveFields(p)), 0)
	})
	argoApplies(t, file("1.1.0", "values: {a: 1}"))
	must(t, differs("values", string(awaitRevision(2).Spec.AddOns[0].Values.Raw), `{"a":1}`))

	// The tool prunes the release before it applies the revert, which may go back to a deprecated version.
	newer := a.releaseFile("1.1.0", "")
	argoApplies(t, newer)
	awaitFinalizers(t, newer)
	says(t, kubectl(t, "delete", "addonrelease", a.name+"-1.1.0", "--wait=false").ok().stderr, "goes once")
	awaitObject(t, hub(), "", a.name+"-1.1.0", func(r *v1alpha1.AddOnRelease) error {
		return lacks(condition(r.Status.Conditions, v1alpha1.ConditionReady).Message, "goes once")
	})
	argoApplies(t, file("1.0.0", "values: {a: 1}"))
	kubectl(t, "wait", "--for=delete", "addonrelease", a.name+"-1.1.0").ok()
}

func TestAProfileIsExportedInPlaceOfItsPinsUntilItIsGone(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	a.publish("1.0.0")
	p := a.on(steady)
	t.Cleanup(func() {
		must(t, client.IgnoreNotFound(hub().Delete(context.Background(), &v1alpha1.AddOnProfile{ObjectMeta: metav1.ObjectMeta{Name: a.name}})))
	})
	apply(t, manifestOf("AddOnProfile", "name: "+a.name, `clusters: {matchers: [{value: %s}]}, rollout: {},
  addOns: [{name: %s, version: 1.0.0, waive: [WaitingForTurn], values: {where: "${{ cluster.name }}"}}]`, steady, a.name), "--server-side").ok()
	awaitObject(t, hub(), "", a.name, func(p *v1alpha1.AddOnProfile) error { return differs("current", p.Status.Clusters.Current, 1) })

	// Each export is valid, and is what the hub has.
	export := func(phrases ...string) (dir, warnings string) {
		t.Helper()
		dir = t.TempDir()
		warnings = pinion(t, "export", dir, "--addon", a.name).ok(phrases...).stderr
		pinion(t, "validate", "--strict", dir).ok()
		kubectl(t, "diff", "--server-side", "-k", dir).ok()
		return dir, warnings
	}
	_, warnings := export("1 profile, 1 release, 0 pins", "pins that their profile makes: "+steady+"/"+p.name)
	must(t, differs("warnings", warnings, ""))

	kubectl(t, "delete", "addonprofile", a.name).ok()
	dir, warnings := export("0 profiles, 1 release, 1 pin")
	says(t, warnings, "what a profile gave")
	text, err := os.ReadFile(filepath.Join(dir, "clusters", steady, a.name+".yaml"))
	must(t, err)
	says(t, string(text), "where: "+steady)
}
