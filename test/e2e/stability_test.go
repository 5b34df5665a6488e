package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func stableFor(d time.Duration) pinOption {
	return func(p *v1alpha1.AddOnPin) { p.Spec.StableFor = &metav1.Duration{Duration: d} }
}

// recreated stops the old pod before it starts the new one.
var recreated = func(r *recipe) {
	r.files["templates/workload.yaml"] = strings.Replace(r.workloadTemplate(), "spec:\n", "spec:\n  strategy: {type: Recreate}\n", 1)
}

func TestAStepSucceedsOnlyOnceItHasStayedReady(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0")
	s := p.edit(desired("1.1.0"), stableFor(time.Hour), timeout(shortTimeout)).works(v1alpha1.ReasonStabilizing, "1h0m0s")
	equal(t, "currentVersion", s.CurrentVersion, "1.0.0")

	p.onSpoke("delete", "pod", p.awaitPod("1.1.0").Name, "--wait=false")
	equal(t, "troubled", p.works(v1alpha1.ReasonStabilizing, "Earlier").Troubled, true)
	p.edit(stableFor(time.Second)).succeeds(v1alpha1.OperationUpgrade)
	equal(t, "history", history(p.get().Status), []string{"Upgrade 1.0.0>1.1.0 Succeeded", "Install >1.0.0 Succeeded"})
}

func TestALateCrashStopsARolloutAtItsFirstCluster(t *testing.T) {
	a := newAddOn(t)
	pins := a.everywhere()
	a.rule(a.publish("1.1.0"), `{"stableFor": "1h"}`)
	rollout := a.rollout("1.1.0")
	must(t, hub().Create(t.Context(), rollout))

	canary := pins[0]
	canary.await("stabilizing", func(s status) bool { return s.Reason == v1alpha1.ReasonStabilizing })
	canary.onSpoke("set", "image", "pod/"+canary.awaitPod("1.1.0").Name, "app="+image("broken"))
	canary.await("failed", func(s status) bool { return s.State == v1alpha1.StateFailed })
	canary.recovered(canary.edit(stableFor(0)).fails(v1alpha1.ReasonOutage, "from 1 ready pod to 0", "CrashLoopBackOff"), "1.0.0")
	awaitRollout(t, rollout, v1alpha1.RolloutFinished, v1alpha1.ReasonTooManyFailures)
	for _, p := range pins[1:] {
		equal(t, "desiredVersion on "+p.cluster, p.get().Spec.DesiredVersion, "1.0.0")
	}
}

func TestAnOutageDoesNotWaitForTheTimeout(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady, recreated)
	p.publish("1.0.1", broken, recreated)
	p.recovered(p.edit(desired("1.0.1")).fails(v1alpha1.ReasonOutage, "CrashLoopBackOff"), "1.0.0")
}

func TestEditsOfTheLimitsReachARunningStep(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0", gated)
	p.edit(desired("1.1.0")).works(v1alpha1.ReasonWaitingForWorkloads)
	p.edit(holdOnFailure, timeout(shortTimeout))
	s := p.fails(v1alpha1.ReasonTimedOut)
	equal(t, "recovery", s.Recovery, nil)
	equal(t, "history", history(s), []string{"Upgrade 1.0.0>1.1.0 Failed", "Install >1.0.0 Succeeded"})
	p.awaitPod("1.1.0")
}

func TestAnOperatorsWorkloadCounts(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	widget := file("templates/db.yaml", `{apiVersion: "{{ .Release.Name }}.invalid/v1", kind: Widget, metadata: {name: db}, spec: {size: "{{ .Chart.Version }}"} }`)
	p := a.installed(steady, a.crd("crds", "size"), widget)
	uid := kubectl(t, "--context", steady, "-n", p.name, "get", p.crdName(), "db", "-o", "jsonpath={.metadata.uid}").ok().stdout
	apply(t, fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata:
  name: db
  ownerReferences: [{apiVersion: %s.invalid/v1, kind: Widget, name: db, uid: %s, controller: true}]
spec: {selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "db:broken"}]}}}
`, p.name, uid), "--context", steady, "-n", p.name).ok()
	says(t, condition(p.is(v1alpha1.ConditionAvailable, metav1.ConditionFalse).Conditions, v1alpha1.ConditionAvailable).Message, "Deployment "+p.name+"/db")

	p.publish("1.1.0", a.crd("crds", "size"), widget)
	p.edit(desired("1.1.0")).works(v1alpha1.ReasonWaitingForWorkloads, "Deployment "+p.name+"/db", "CrashLoopBackOff")
	p.onSpoke("set", "image", "deployment/db", "db=db:mended")
	p.succeeds(v1alpha1.OperationUpgrade)
}

func TestAHookThatLastsCounts(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0", file("templates/db.yaml", `
apiVersion: apps/v1
kind: Deployment
metadata: {name: db, annotations: {helm.sh/hook: pre-install}}
spec: {selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "db:broken"}]}}}
`))
	p.create("1.0.0").works(v1alpha1.ReasonWaitingForWorkloads, "Deployment "+p.name+"/db", "CrashLoopBackOff")
	p.onSpoke("set", "image", "deployment/db", "db=db:mended")
	p.succeeds(v1alpha1.OperationInstall)
}

func TestADaemonSetIsNotLeftWithoutPodsUnasked(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady, workload("DaemonSet"))
	p.publish("1.1.0", workload("DaemonSet"), gated)
	untouched := p.mark()
	says(t, p.edit(desired("1.1.0")).blocked(), string(v1alpha1.CheckNoPodsLeft))
	untouched()
	p.edit(accept(v1alpha1.CheckNoPodsLeft)).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut, "No pod runs for DaemonSet")
}

func TestACRDThatARollbackLeftUnusableIsNotReady(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	p := a.installed(steady, a.crd("templates", "size"))
	// Only the storage version is served, which spares the cluster's controllers the broken webhook.
	p.publish("2.0.0", a.crd("templates", "size"), failingHook("post-upgrade"), rewritten("  versions:\n", `  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: "{{ .Release.Name }}", name: convert}}}
  versions:
  - {name: v2, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
`), file("templates/convert.yaml", `{apiVersion: v1, kind: Service, metadata: {name: convert}, spec: {ports: [{port: 443}]}}`))
	p.recovered(p.edit(desired("2.0.0")).fails(v1alpha1.ReasonHookFailed), "1.0.0")
	s := p.edit(desired("1.0.0")).await("at an end", ended)
	ready := condition(s.Conditions, v1alpha1.ConditionReady)
	equal(t, "Ready", ready.Status, metav1.ConditionFalse)
	says(t, ready.Message, p.crdName(), "has the schema of 2.0.0", "/convert, does not exist")
}
