//go:build linux

package ocm

import (
	"bufio"
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

func TestImportRestartsNothingAndEndsTheDefaultsReign(t *testing.T) {
	t.Parallel()
	a := newAddOn(t, "adopted")
	pinned, free := a.on(edge).enable().awaitRunning(plain), a.on(other)
	untouched, delivered := pinned.mark(), pinned.delivered()

	timed(t, "import and adoption", func() {
		says(t, run(t, "", "pinion", "import", a.name), "adopted-1.0.0", edge)
		equal(t, "the reason", pinned.succeeds(plain).Reason, v1alpha1.ReasonAdopted)
	})
	untouched()

	free.enable().awaitRunning(plain)
	a.setDefault(withCRD)
	free.awaitRunning(withCRD)
	untouched()
	equal(t, "versions delivered", delivered(), []string{plain})
}

func TestFirstPinRollsBackToWhatItFound(t *testing.T) {
	t.Parallel()
	s := newAddOn(t, "found").offered().on(other).enable().awaitRunning(plain)
	s.pinWithin(crashing, crashTimeout).recovers(plain)
}

const placement = `
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: {namespace: default, name: global}
spec: {clusterSet: global}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {namespace: default, name: placed}
spec:
  predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {placed: "true"}}}}]
`

func TestRecreatedAddOnComesBackPinned(t *testing.T) {
	t.Parallel()
	s := newAddOn(t, "placed").offered().on(edge)
	place := func(value string) {
		must(t, hub().Patch(t.Context(), &clusterv1.ManagedCluster{ObjectMeta: named("", edge)}, merge(`{"metadata": {"labels": {"placed": %q}}}`, value)))
	}
	apply(t, sandbox.Hub, placement)
	must(t, hub().Patch(t.Context(), &addonv1beta1.ClusterManagementAddOn{ObjectMeta: named("", s.name)},
		merge(`{"spec": {"installStrategy": {"type": "Placements", "placements": [{"namespace": "default", "name": "placed"}]}}}`)))
	place("true")
	s.awaitRunning(plain).pin(withCRD).succeeds(withCRD)
	kept := s.writeNote()

	place("false")
	awaitGone(t, hub(), &addonv1beta1.ManagedClusterAddOn{ObjectMeta: s.meta()})
	awaitGone(t, hub(), &workv1.ManifestWork{ObjectMeta: named(edge, s.workName())})
	s.status(func(s status) bool { return meta.IsStatusConditionFalse(s.Conditions, v1alpha1.ConditionAvailable) })
	kept()

	delivered := s.delivered()
	timed(t, "return", func() {
		place("true")
		s.awaitRunning(withCRD).status(func(s status) bool { return meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionAvailable) })
	})
	equal(t, "versions delivered", delivered(), []string{withCRD})
	s.pin(plain).succeeds(plain)
	kept()
}

func TestUninstallKeepsData(t *testing.T) {
	t.Parallel()
	s := newAddOn(t, "removed").offered().on(other)
	s.pin(withCRD).succeeds(withCRD)
	kept := s.writeNote()
	run(t, "", "pinion", "uninstall", s.name, "--cluster", s.cluster)
	awaitGone(t, hub(), &v1alpha1.AddOnPin{ObjectMeta: s.meta()})
	awaitGone(t, s.spoke(), &appsv1.Deployment{ObjectMeta: named(s.name, s.name)})
	kept()
}

// TestSettledAddOnCausesNoWrites counts requests, since a write that admission
// undoes changes no resource version. It runs alone.
func TestSettledAddOnCausesNoWrites(t *testing.T) {
	s := newAddOn(t, "settled").offered().on(edge).enable().awaitRunning(plain)
	s.pin(withCRD).succeeds(withCRD)
	// OCM's last word follows its first poll of the Deployment.
	await(t, hub(), edge, s.name, func(addOn *addonv1beta1.ManagedClusterAddOn) error {
		return differs("Available", meta.IsStatusConditionTrue(addOn.Status.Conditions, addonv1beta1.ManagedClusterAddOnConditionAvailable), true)
	})
	// Six heartbeats outlast that poll's interval. A fight leaves no such span quiet.
	eventually(t, func() error {
		before := writes(t)
		heartbeats(t, 6)
		return differs("write requests", writes(t), before)
	})
}

// writes returns the hub API server's counts of writes to add-ons' objects.
func writes(t *testing.T) (counts []string) {
	t.Helper()
	c, err := kubernetes.NewForConfig(fleet.Config(sandbox.Hub))
	must(t, err)
	metrics, err := c.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	must(t, err)
	for lines := bufio.NewScanner(bytes.NewReader(metrics)); lines.Scan(); {
		has := func(label string, values ...string) bool {
			return slices.ContainsFunc(values, func(v string) bool { return strings.Contains(lines.Text(), fmt.Sprintf("%s=%q", label, v)) })
		}
		if strings.HasPrefix(lines.Text(), "apiserver_request_total{") &&
			has("group", workv1.GroupName, addonv1beta1.GroupName, v1alpha1.GroupName) && has("verb", "POST", "PUT", "PATCH", "APPLY", "DELETE") {
			counts = append(counts, lines.Text())
		}
	}
	if len(counts) == 0 {
		t.Fatal("the API server's metrics show no writes at all")
	}
	return counts
}

// heartbeats waits until the agent has renewed its Lease n times.
func heartbeats(t *testing.T, n int) {
	t.Helper()
	seen := map[string]bool{}
	await(t, hub(), edge, v1alpha1.AgentName, func(lease *coordinationv1.Lease) error {
		seen[lease.ResourceVersion] = true
		return differs("heartbeats", min(len(seen)-1, n), n)
	})
}
