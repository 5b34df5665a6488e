package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// TestConfigsIgnoreAForgedReport stops an agent to report in its place, so it runs alone.
func TestConfigsIgnoreAForgedReport(t *testing.T) {
	r := newReplayed(t).offered()
	r.create(plainTemplate, holdOnFailure).succeeds(v1alpha1.OperationInstall)
	must(t, fleet.Kill(r.cluster))
	defer func() { must(t, fleet.StartProcess(t.Context(), r.cluster)) }()
	cluster := newClient(fleet.AgentHubConfig(r.cluster))

	// forge reports on the present order, and waits until the pin shows that the hub has read it.
	forge := func(current, recoverTo v1alpha1.Version, note string) {
		t.Helper()
		eventually(t, func() error {
			order := get[v1alpha1.AddOnOrder](t, cluster, r.cluster, r.name)
			attempt := v1alpha1.Attempt{ID: order.Spec.Attempt, State: v1alpha1.StateInProgress, Reason: v1alpha1.ReasonApplying, Message: note, StartedAt: metav1.Now()}
			if recoverTo != "" {
				attempt.State, attempt.CompletedAt = v1alpha1.StateFailed, &attempt.StartedAt
				attempt.Recovery = &v1alpha1.Recovery{ToVersion: recoverTo, State: v1alpha1.StateInProgress, StartedAt: &attempt.StartedAt}
			}
			order.Status.ObservedGeneration, order.Status.CurrentVersion, order.Status.Attempts = order.Generation, current, []v1alpha1.Attempt{attempt}
			return cluster.Status().Update(t.Context(), order)
		})
		r.await("showing "+note, func(s status) bool { return lacks(s.Message, note) == nil })
	}
	selected := func(version v1alpha1.Version) {
		t.Helper()
		equal(t, "the selection", get[v1alpha1.AddOnOrder](t, hub(), r.cluster, r.name).Spec.Selection.Version, version)
		r.names(string(version))
	}

	r.edit(desired(crdTemplate)).await("ordered", func(status) bool { return true })
	forge(plainTemplate, "", "a claim")
	eventually(t, func() error { return r.notRunning(crdTemplate) })

	forge(plainTemplate, plainTemplate, "a rollback that the pin forbids")
	selected(crdTemplate)

	r.edit(func(p *v1alpha1.AddOnPin) { p.Spec.OnFailure = v1alpha1.FailureRollback }, retry("1")).await("ordered", func(status) bool { return true })
	forge(plainTemplate, "", "another claim")
	forge(crashingTemplate, crashingTemplate, "a rollback to a version that was never pinned")
	selected(crdTemplate)

	refused(t, cluster.Patch(t.Context(), &v1alpha1.AddOnOrder{ObjectMeta: named(r.cluster, r.name)}, merge(`{"spec": {"selection": {"version": %q}}}`, crashingTemplate)), "forbidden")
	refused(t, cluster.Patch(t.Context(), &addonv1beta1.ManagedClusterAddOn{ObjectMeta: named(r.cluster, r.name)}, merge(`{"spec": {"configs": []}}`)), "forbidden")
}
