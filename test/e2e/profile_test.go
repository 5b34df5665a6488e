package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// group is a profile that belongs to one test. It selects the clusters that have a label of its name, whose value is their stage.
type group struct {
	t    *testing.T
	name string
}

func newGroup(t *testing.T, a *addOn, stages map[string]string) group {
	g := group{t: t, name: a.name}
	for cluster, stage := range stages {
		g.label(cluster, stage)
	}
	t.Cleanup(func() {
		must(t, client.IgnoreNotFound(hub().Delete(context.Background(), &v1alpha1.AddOnProfile{ObjectMeta: named("", g.name)})))
		for _, r := range g.rollouts() {
			must(t, client.IgnoreNotFound(hub().Delete(context.Background(), &r)))
		}
		for _, cluster := range fleet.Clusters() {
			must(t, hub().Patch(context.Background(), &clusterv1.ManagedCluster{ObjectMeta: named("", cluster)}, merge(`{"metadata": {"labels": {%q: null}}}`, g.name)))
		}
	})
	return g
}

func (g group) label(cluster, stage string) {
	g.t.Helper()
	must(g.t, hub().Patch(g.t.Context(), &clusterv1.ManagedCluster{ObjectMeta: named("", cluster)}, merge(`{"metadata": {"labels": {%q: %q}}}`, g.name, stage)))
}

// write applies the profile with some add-ons, each in YAML's flow style without its braces. LABEL stands for the label. Dev goes first.
func (g group) write(addOns ...string) {
	g.t.Helper()
	apply(g.t, strings.ReplaceAll(`
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnProfile
metadata: {name: LABEL}
spec:
  clusters: {labelSelector: {matchExpressions: [{key: LABEL, operator: Exists}]}}
  addOns: [{waive: [WaitingForTurn], `+strings.Join(addOns, "}, {waive: [WaitingForTurn], ")+`}]
  rollout: {waves: [{name: dev, clusters: {labelSelector: {matchLabels: {LABEL: dev}}}}, {name: prod}]}
`, "LABEL", g.name)).ok()
}

// stands waits until the profile is at a revision, for a reason, and with the notes given as "CLUSTER REASON".
func (g group) stands(revision int64, reason v1alpha1.Reason, notes ...string) *v1alpha1.AddOnProfile {
	g.t.Helper()
	return awaitObject(g.t, hub(), "", g.name, func(p *v1alpha1.AddOnProfile) error {
		got := []string{fmt.Sprint(p.Status.Revision), condition(p.Status.Conditions, v1alpha1.ConditionReady).Reason}
		for _, note := range p.Status.NotCurrent {
			got = append(got, note.Cluster+" "+string(note.Reason))
		}
		if !slices.Equal(got, append([]string{fmt.Sprint(revision), string(reason)}, notes...)) {
			return fmt.Errorf("the profile is %s", asJSON(g.t, p.Status))
		}
		return nil
	})
}

func (g group) rollouts() []v1alpha1.AddOnRollout {
	var list v1alpha1.AddOnRolloutList
	must(g.t, hub().List(context.Background(), &list))
	return slices.DeleteFunc(list.Items, func(r v1alpha1.AddOnRollout) bool { return !strings.Contains(r.Name+r.Spec.Undo, g.name) })
}

func TestAProfileRollsOutSettingsAndBringsUpClusters(t *testing.T) {
	t.Parallel()
	app, other := newAddOn(t), newAddOn(t)
	app.publish("1.0.0", file("templates/check.yaml", `{{ if eq .Values.greeting "bad" }}`+"\n"+`
apiVersion: batch/v1
kind: Job
metadata: {name: check, annotations: {helm.sh/hook: post-upgrade}}
spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: check, image: "`+image("broken")+`"}]}}}
{{ end }}`))
	other.publish("1.0.0")
	g := newGroup(t, app, map[string]string{steady: "dev", crashing: "prod"})
	dev, prod, late := app.on(steady), app.on(crashing), app.on(remote)
	write := func(greeting, patches string) {
		t.Helper()
		g.write(`name: `+app.name+`, version: "1.0.0", values: {greeting: "`+greeting+`"}, patches: [`+patches+`],
			overrides: [{name: prod, clusters: {labelSelector: {matchLabels: {LABEL: prod}}}, values: {replicas: "${{ 1 + 1 }}"}}]`,
			`name: `+other.name+`, version: "1.0.0"`)
	}

	write("to ${{ cluster.name }}", "")
	g.stands(1, v1alpha1.ReasonAllCurrent)
	says(t, prod.appliedValues(), `"greeting":"to edge-2"`, `"replicas":2`)
	before := dev.get().Spec.Target()
	otherUntouched, prodUntouched := other.on(steady).mark(), prod.mark()

	// Bad values stop at the canary, and a cluster that joins meanwhile gets the last that passed.
	write("bad", "")
	g.stands(2, v1alpha1.ReasonRolloutFailed, "edge-1 HookFailed", "edge-2 Behind")
	prodUntouched()
	g.label(remote, "prod")
	g.stands(2, v1alpha1.ReasonRolloutFailed, "edge-1 HookFailed", "edge-2 Behind", "edge-3 Behind")
	equal(t, "who asked", late.succeeds(v1alpha1.OperationInstall).History[0].RequestedBy, v1alpha1.ProfileRequester+g.name)
	says(t, late.appliedValues(), `"greeting":"to edge-3"`)

	// The undo of the next revision goes back to what ran, past the one that failed.
	write("hi", `{target: {kind: Deployment}, patch: 'metadata: {labels: {site: "${{ cluster.name }}"}}'}`)
	third := g.stands(3, v1alpha1.ReasonAllCurrent).Status.StartedRollout
	equal(t, "the patched label", get[appsv1.Deployment](t, spoke(crashing), app.name, app.name).Labels["site"], crashing)
	pinion(t, "rollout", "undo", third, "--wait").ok()
	g.stands(3, v1alpha1.ReasonNotAllCurrent, "edge-1 Behind", "edge-2 Behind", "edge-3 Behind")
	equal(t, "the pin after the undo", dev.get().Spec.Target(), before)
	equal(t, "the patched label", get[appsv1.Deployment](t, spoke(crashing), app.name, app.name).Labels["site"], "")
	otherUntouched()

	// What a person removes stays removed, and what runs can be rolled back after the profile has gone.
	other.on(remote).delete().gone()
	write("again", "")
	g.stands(4, v1alpha1.ReasonNotAllCurrent, "edge-3 Removed")
	must(t, hub().Delete(t.Context(), &v1alpha1.AddOnProfile{ObjectMeta: named("", g.name)}))
	pinion(t, "rollback", app.name, "--cluster", crashing, "--wait").ok()
	says(t, prod.appliedValues(), `"greeting":"to edge-2"`)
}

func TestAHubThatHasOnlyTheProfileRestartsNothing(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	a.publish("1.0.0")
	a.publish("1.1.0")
	a.secret(hub(), map[string]string{"values.yaml": "token: first-secret-token"})
	g := newGroup(t, a, map[string]string{steady: "dev", crashing: "prod", remote: "prod"})
	entry := `name: LABEL, version: "1.0.0", values: {greeting: "${{ cluster.name }}"}, secrets: [{name: LABEL}]`
	g.write(entry)
	g.stands(1, v1alpha1.ReasonAllCurrent)

	// Git has neither of these.
	a.on(crashing).edit(desired("1.1.0"), inAnyOrder).succeeds(v1alpha1.OperationUpgrade)
	a.on(remote).edit(values(`{"greeting": "by hand"}`)).succeeds(v1alpha1.OperationReconfigure)
	must(t, hub().Delete(t.Context(), &v1alpha1.AddOnProfile{ObjectMeta: named("", g.name)}))
	var untouched []func()
	for _, cluster := range fleet.Clusters() {
		untouched = append(untouched, a.on(cluster).mark())
		a.on(cluster).delete().gone()
	}
	for _, cluster := range fleet.Clusters() {
		awaitObject(t, hub(), cluster, v1alpha1.AgentName, func(p *v1alpha1.AddOnPin) error {
			return differs("whether it is listed as unpinned", slices.ContainsFunc(p.Status.Unpinned, func(u v1alpha1.UnpinnedAddOn) bool { return u.AddOn == a.name }), true)
		})
	}

	g.write(entry)
	g.stands(1, v1alpha1.ReasonNotAllCurrent, "edge-2 Differing", "edge-3 Diverged")
	for _, check := range untouched {
		check()
	}
}

func TestAProfileTakesAPinOverAndARolloutUninstallsIt(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	a.publish("1.0.0")
	p := a.on(steady).create("1.0.0", inAnyOrder)
	p.succeeds(v1alpha1.OperationInstall)
	untouched, before := p.mark(), p.get().Spec

	// A profile that takes the pin over changes nothing on the cluster, and can still be undone.
	g := newGroup(t, a, map[string]string{steady: "dev"})
	g.write(`name: LABEL, version: "1.0.0"`)
	pinion(t, "rollout", "undo", g.stands(1, v1alpha1.ReasonAllCurrent).Status.StartedRollout, "--wait").ok()
	equal(t, "the pin after the undo", p.get().Spec, before)
	untouched()

	removal := a.rollout("")
	removal.Spec.Targets[0].Uninstall = true
	must(t, hub().Create(t.Context(), removal))
	equal(t, "clusters", awaitRollout(t, removal, v1alpha1.RolloutFinished, v1alpha1.ReasonCompleted).Clusters, v1alpha1.RolloutCounts{Total: 3, Succeeded: 1, LeftOut: 2})
	equal(t, "revisions", p.revisions(), nil)
	g.stands(1, v1alpha1.ReasonNotAllCurrent, "edge-1 Removed")
}
