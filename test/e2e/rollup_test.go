package e2e

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// awaitMirror waits until the ManagedClusterAddOn has these conditions.
func (p pin) awaitMirror(available, degraded metav1.ConditionStatus) *addonv1beta1.ManagedClusterAddOn {
	p.t.Helper()
	return awaitObject(p.t, hub(), p.cluster, p.name, func(m *addonv1beta1.ManagedClusterAddOn) error {
		return differs("the ManagedClusterAddOn's Available and Degraded", []metav1.ConditionStatus{
			condition(m.Status.Conditions, addonv1beta1.ManagedClusterAddOnConditionAvailable).Status,
			condition(m.Status.Conditions, addonv1beta1.ManagedClusterAddOnConditionDegraded).Status,
		}, []metav1.ConditionStatus{available, degraded})
	})
}

func (p pin) events() []corev1.Event {
	p.t.Helper()
	var list corev1.EventList
	must(p.t, hub().List(p.t.Context(), &list, client.InNamespace(p.cluster), client.MatchingFields{"involvedObject.name": p.name}))
	return list.Items
}

func (p pin) awaitEvent(kind, reason string, phrases ...string) {
	p.t.Helper()
	eventually(p.t, func() error {
		var seen []string
		for _, e := range p.events() {
			if e.Type == kind && e.Reason == reason && lacks(e.Message, phrases...) == nil {
				return nil
			}
			seen = append(seen, fmt.Sprint(e.Type, " ", e.Reason, ": ", e.Message))
		}
		return fmt.Errorf("no Event is %s %s %q among %q", kind, reason, phrases, seen)
	})
}

func TestHealthyUpgradeDoesNotTouchManagedClusterAddOn(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newAddOn(t).installed(steady, workload(kind))
			get[addonv1beta1.ClusterManagementAddOn](t, hub(), "", p.name)
			before := p.awaitMirror(metav1.ConditionTrue, metav1.ConditionFalse)
			equal(t, "relatedObjects", before.Status.RelatedObjects,
				[]addonv1beta1.ObjectReference{{Group: v1alpha1.GroupName, Resource: "addonpins", Namespace: steady, Name: p.name}})

			p.publish("1.1.0", workload(kind))
			p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationUpgrade)
			heartbeats(t, steady, 1)
			equal(t, "the ManagedClusterAddOn", p.awaitMirror(metav1.ConditionTrue, metav1.ConditionFalse), before)
		})
	}
}

func TestOnlyOwnManagedClusterAddOnIsDeleted(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	theirs := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: named(steady, p.name)}
	must(t, hub().Create(t.Context(), theirs))
	p.installed(steady).awaitMirror(metav1.ConditionTrue, metav1.ConditionFalse)
	p.delete().gone()
	equal(t, "UID", p.awaitMirror("", "").UID, theirs.UID)
}

func TestFailureShowsWhereverPeopleLook(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	release := p.publish("1.1.0", failingHook("post-upgrade"))
	p.edit(desired("1.1.0")).fails(v1alpha1.ReasonHookFailed)

	p.awaitEvent(corev1.EventTypeNormal, "InstallSucceeded", "1.0.0")
	p.awaitEvent(corev1.EventTypeWarning, "UpgradeFailed", p.name+"-post-upgrade")
	p.awaitEvent(corev1.EventTypeNormal, "RecoverySucceeded", "1.0.0")
	p.awaitMirror(metav1.ConditionTrue, metav1.ConditionTrue)
	catalog := p.awaitCounts(v1alpha1.ClusterCounts{Total: 1, Failed: 1})
	says(t, condition(catalog.Status.Conditions, v1alpha1.ConditionStalled).Message, steady)

	kubectl(t, "get", "addonpins", "-A", "--field-selector", "metadata.name="+p.name).ok().table(
		"NAMESPACE NAME DESIRED CURRENT OPERATION STATE REACHABLE AGE",
		steady+" "+p.name+" 1.1.0 1.0.0 Upgrade Failed True")
	kubectl(t, "get", "addoncatalog", p.name).ok().table(
		"NAME LATEST CLUSTERS SUCCEEDED IN-PROGRESS PENDING FAILED UNREACHABLE AGE",
		p.name+" 1.1.0 1 0 0 0 1 0")
	kubectl(t, "get", "addonrelease", release.Name).ok("ADD-ON", "VERSION", "True", "Resolved")
	kubectl(t, "get", "pinion", "-n", steady, "-o", "name", "--field-selector", "metadata.name="+p.name).ok("addonpin.", "addonorder.", "addoncatalog.")
	kubectl(t, "explain", "addonpin.spec.desiredVersion").ok("the exact version to run")
}

func TestCatalogCountsEachClusterOnce(t *testing.T) {
	a := newAddOn(t)
	a.publish("1.0.0")
	a.publish("1.1.0")
	a.publish("1.2.0", gated)
	a.publish("2.0.0-rc.1")
	changing := a.on(remote).create("1.0.0")
	a.on(crashing).create("1.0.0", ownSecret)
	a.on(steady).create("1.1.0").succeeds(v1alpha1.OperationInstall)
	changing.succeeds(v1alpha1.OperationInstall)
	changing.edit(desired("1.2.0"))

	catalog := awaitObject(t, hub(), "", a.name, func(c *v1alpha1.AddOnCatalog) error {
		return errors.Join(
			differs("clusters", c.Status.Clusters, v1alpha1.ClusterCounts{Total: 3, Succeeded: 1, InProgress: 1, Pending: 1}),
			differs("versions", c.Status.Versions, []v1alpha1.VersionCount{{Version: "1.0.0", Clusters: 1}, {Version: "1.1.0", Clusters: 1}}))
	})
	equal(t, "latestVersion", catalog.Status.LatestVersion, "1.2.0")
	changing.openGate()
	a.awaitCounts(v1alpha1.ClusterCounts{Total: 3, Succeeded: 2, Pending: 1})
}
