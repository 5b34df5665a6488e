package e2e

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// uninstalled waits until the pin is gone, and checks that the add-on is.
func (p pin) uninstalled() {
	p.t.Helper()
	p.gone()
	equal(p.t, "revisions", p.revisions(), nil)
	awaitGone[appsv1.Deployment](p.t, spoke(p.cluster), p.name, p.name)
	awaitGone[corev1.ConfigMap](p.t, spoke(p.cluster), p.name, p.name)
}

// agentless registers a cluster that has no agent, under the add-on's name.
func (a *addOn) agentless() pin {
	a.t.Helper()
	must(a.t, hub().Create(a.t.Context(), &corev1.Namespace{ObjectMeta: named("", a.name)}))
	must(a.t, hub().Create(a.t.Context(), &clusterv1.ManagedCluster{ObjectMeta: named("", a.name)}))
	return a.on(a.name)
}

func TestDeletingPinLeavesAddOnRunning(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	untouched := p.mark()
	p.delete().gone()
	awaitGone[addonv1beta1.ManagedClusterAddOn](t, hub(), steady, p.name)
	heartbeats(t, steady, 2)
	untouched()

	s := p.create("1.0.0").reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonUpToDate)
	equal(t, "operation", s.Operation, v1alpha1.OperationInstall)
	untouched()
}

func TestDeletingOrderChangesNothing(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	untouched, before := p.mark(), p.get().Status
	order := get[v1alpha1.AddOnOrder](t, hub(), steady, p.name)
	must(t, hub().Delete(t.Context(), order))

	awaitObject(t, hub(), steady, p.name, func(again *v1alpha1.AddOnOrder) error {
		return differs("the new order's report", again.Status.Attempts, order.Status.Attempts)
	})
	equal(t, "history", p.succeeds(v1alpha1.OperationInstall).History, before.History)
	untouched()
}

func TestUninstallPolicyHoldsPinUntilAddOnIsGone(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady, gatedHook("pre-delete"))
	s := p.edit(onDelete(v1alpha1.DeletionUninstall)).delete().works(v1alpha1.ReasonWaitingForHooks)
	equal(t, "operation", s.Operation, v1alpha1.OperationUninstall)
	p.runs("1.0.0")
	p.openGate()
	p.uninstalled()
}

func TestFinalizerIsReleasedWithoutAnAgent(t *testing.T) {
	t.Parallel()
	for name, release := range map[string]func(pin){
		"policy becomes Keep": func(p pin) { p.edit(onDelete(v1alpha1.DeletionKeep)) },
		"cluster is deleted": func(p pin) {
			must(p.t, hub().Delete(p.t.Context(), &clusterv1.ManagedCluster{ObjectMeta: named("", p.cluster)}))
		},
		"namespace is deleted": func(p pin) {
			must(p.t, hub().Delete(p.t.Context(), &corev1.Namespace{ObjectMeta: named("", p.cluster)}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newAddOn(t).agentless()
			p.publish("1.0.0")
			p.create("1.0.0", onDelete(v1alpha1.DeletionUninstall)).waits(v1alpha1.ReasonWaitingForAgent)
			equal(t, "operation", p.delete().waits(v1alpha1.ReasonWaitingForAgent).Operation, v1alpha1.OperationUninstall)
			release(p)
			p.gone()
		})
	}
}

func TestDeletingClusterNamespaceOrdersNoUninstall(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).agentless()
	p.publish("1.0.0")
	p.create("1.0.0", onDelete(v1alpha1.DeletionUninstall)).waits(v1alpha1.ReasonWaitingForAgent)
	must(t, hub().Delete(t.Context(), &corev1.Namespace{ObjectMeta: named("", p.cluster)}))
	p.gone()

	sightings, _ := p.trail.read()
	for _, s := range sightings {
		if s.Status.Operation == v1alpha1.OperationUninstall {
			t.Fatalf("an uninstall was ordered: %s", describe(s.AddOnPin))
		}
	}
}
