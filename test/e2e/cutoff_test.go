package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestSpokeCutOff(t *testing.T) {
	t.Parallel()
	share(t, func() error { return fleet.Cut(remote) }, func() error { return fleet.Mend(remote) },
		map[string]func(*testing.T, outage){
			"silence is not success":         silenceIsNotSuccess,
			"agent verifies alone":           agentVerifiesAlone,
			"agent rolls back alone":         agentRollsBackAlone,
			"agent takes back a patch alone": agentTakesBackAPatchAlone,
			"agent finishes upgrade alone":   agentFinishesAlone,
			"stale order is never acted on":  staleOrderIsNotActedOn,
		})
}

func silenceIsNotSuccess(t *testing.T, o outage) {
	p := newAddOn(t).on(remote)
	p.publish("1.0.0")
	for _, cluster := range fleet.Clusters() {
		p.on(cluster).create("1.0.0")
	}
	p.awaitCounts(v1alpha1.ClusterCounts{Total: 3, Succeeded: 3})
	before := p.get().Status
	heard := time.Now().Truncate(time.Second)
	heartbeats(t, remote, 1)

	o.begin()
	cut := time.Now()
	silent := p.is(v1alpha1.ConditionReachable, metav1.ConditionFalse)
	// On a busy machine the hub may see the last heartbeat a little late.
	if seen := silent.LastSeenAt; seen == nil || seen.Time.Before(heard) || seen.After(cut.Add(5*time.Second)) {
		t.Fatalf("lastSeenAt is %v, want it between %s and %s", seen, heard, cut)
	}
	equal(t, "kstatus", kstatus(silent), []string{})
	equal(t, "currentVersion", silent.CurrentVersion, "1.0.0")
	equal(t, "state", silent.State, v1alpha1.StateSucceeded)
	equal(t, "history", silent.History, before.History)
	catalog := p.awaitCounts(v1alpha1.ClusterCounts{Total: 3, Succeeded: 2, Unreachable: 1})
	equal(t, "versions", catalog.Status.Versions, []v1alpha1.VersionCount{{Version: "1.0.0", Clusters: 3}})
	p.awaitMirror(metav1.ConditionUnknown, metav1.ConditionFalse)
	p.awaitEvent(corev1.EventTypeWarning, string(v1alpha1.ReasonAgentSilent))
	eventually(t, func() error {
		return lacks(pinion(t, "status", p.name).ok().stdout, "2 succeeded, 1 unreachable", "last seen "+silent.LastSeenAt.UTC().Format(time.RFC3339))
	})
	pinion(t, "info", remote).ok("not at its targets")

	o.end()
	equal(t, "lastSeenAt", p.is(v1alpha1.ConditionReady, metav1.ConditionTrue).LastSeenAt, nil)
	p.awaitCounts(v1alpha1.ClusterCounts{Total: 3, Succeeded: 3})
}

// awaitRevisions waits until the Helm release's revisions are these.
func (p pin) awaitRevisions(want ...string) {
	p.t.Helper()
	eventually(p.t, func() error { return differs("revisions", p.revisions(), want) })
}

func agentTakesBackAPatchAlone(t *testing.T, o outage) {
	p := newAddOn(t).installed(remote, failingHook("post-upgrade"), file("crds/note.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}"))
	gate := patchOf("Deployment", "spec: {template: {spec: {nodeSelector: {"+gateLabel+p.name+": open}}}}")
	p.edit(patched(gate, patchOf("ConfigMap", "data: {patched: here}"))).works(v1alpha1.ReasonWaitingForWorkloads)
	equal(t, "the bundled object", p.field("configmap", "note", "{.data.patched}"), "here")

	p.setRegistry(hangUp)
	o.begin()
	p.openGate()
	p.awaitRevisions("1 superseded", "2 failed", "3 deployed")
	equal(t, "the node selector", p.field("deployment", p.name, "{.spec.template.spec.nodeSelector.*}"), "")
	equal(t, "the bundled object", p.field("configmap", "note", "{.data.patched}"), "")

	o.end()
	p.recovered(p.fails(v1alpha1.ReasonHookFailed), "1.0.0")
	equal(t, "requests to the registry", len(p.registryRequests()), 0)
}

func agentRollsBackAlone(t *testing.T, o outage) {
	p := newAddOn(t).installed(remote)
	p.publish("1.1.0", gated, failingHook("post-upgrade"))
	started := p.edit(desired("1.1.0")).works(v1alpha1.ReasonWaitingForWorkloads)

	p.setRegistry(hangUp)
	o.begin()
	p.openGate()
	p.awaitRevisions("1 superseded", "2 failed", "3 deployed")
	p.runs("1.0.0")
	equal(t, "the state that the hub knows", p.is(v1alpha1.ConditionReachable, metav1.ConditionFalse).State, v1alpha1.StateInProgress)

	o.end()
	s := p.fails(v1alpha1.ReasonHookFailed)
	p.recovered(s, "1.0.0")
	equal(t, "startedAt", s.StartedAt, started.StartedAt)
	equal(t, "requests to the registry", len(p.registryRequests()), 0)
}

func agentFinishesAlone(t *testing.T, o outage) {
	p := newAddOn(t).installed(remote)
	p.publish("1.1.0", gated, hook("post-upgrade"))
	p.edit(desired("1.1.0")).works(v1alpha1.ReasonWaitingForWorkloads)

	o.begin()
	p.openGate()
	p.awaitRevisions("1 superseded", "2 deployed")
	o.end()
	p.succeeds(v1alpha1.OperationUpgrade)
}

// The agent has 1.1.0's order when it is cut off, and gets its chart only then.
func staleOrderIsNotActedOn(t *testing.T, o outage) {
	p := newAddOn(t).installed(remote)
	p.publish("1.1.0")
	p.publish("1.2.0")
	untouched := p.mark()
	p.setRegistry(hangUp)
	p.edit(desired("1.1.0")).waits(v1alpha1.ReasonRegistryUnavailable)

	o.begin()
	p.setRegistry(nil)
	p.edit(desired("1.2.0")).waits(v1alpha1.ReasonWaitingForAgent, "silent")
	eventually(t, func() error { return differs("the chart was pulled", len(p.registryRequests()) > 0, true) })
	untouched()

	o.end()
	s := p.succeeds(v1alpha1.OperationUpgrade)
	equal(t, "history", history(s), []string{"Upgrade 1.0.0>1.2.0 Succeeded", "Upgrade 1.0.0>1.1.0 Superseded", "Install >1.0.0 Succeeded"})
	equal(t, "revisions", p.revisions(), []string{"1 superseded", "2 deployed"})
}
