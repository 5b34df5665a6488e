package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// everywhere installs 1.0.0 on each spoke.
func (a *addOn) everywhere() (pins []pin) {
	a.publish("1.0.0")
	for _, cluster := range fleet.Clusters() {
		pins = append(pins, a.on(cluster).create("1.0.0"))
	}
	for _, p := range pins {
		p.succeeds(v1alpha1.OperationInstall)
	}
	return pins
}

func waveOf(name, cluster string) v1alpha1.Wave {
	return v1alpha1.Wave{Name: name, Clusters: &v1alpha1.ClusterSelector{Matchers: []v1alpha1.Matcher{{Value: cluster}}}}
}

// rollout returns one of the spokes that has not been created, and deletes it after the test.
func (a *addOn) rollout(version v1alpha1.Version, waves ...v1alpha1.Wave) *v1alpha1.AddOnRollout {
	rollout := &v1alpha1.AddOnRollout{ObjectMeta: named("", fmt.Sprint(a.name, "-", addOnCount.Add(1))), Spec: v1alpha1.AddOnRolloutSpec{
		Targets: []v1alpha1.RolloutTarget{{AddOn: a.name, Version: version}},
		RolloutTemplate: v1alpha1.RolloutTemplate{
			Clusters: v1alpha1.ClusterSelector{Matchers: []v1alpha1.Matcher{{Value: "edge-[1-3]", IsRegex: true}}}, Waves: waves,
		},
	}}
	a.t.Cleanup(func() { must(a.t, client.IgnoreNotFound(hub().Delete(context.Background(), rollout))) })
	return rollout
}

func awaitRollout(t *testing.T, rollout *v1alpha1.AddOnRollout, state v1alpha1.RolloutState, reason v1alpha1.Reason) v1alpha1.AddOnRolloutStatus {
	t.Helper()
	return awaitObject(t, hub(), "", rollout.Name, func(r *v1alpha1.AddOnRollout) error {
		if r.Status.State != state || r.Status.Reason != reason {
			return fmt.Errorf("the rollout is %s", asJSON(t, r.Status))
		}
		return nil
	}).Status
}

func TestThreeWavesRunInOrderAcrossAHubRestart(t *testing.T) {
	const soak = 4 * time.Second
	a := newAddOn(t)
	pins := a.everywhere()
	a.publish("1.1.0")
	canary := waveOf("canary", steady)
	canary.Soak, canary.MaxConcurrency = &metav1.Duration{Duration: soak}, new(intstr.FromInt(1))
	rollout := a.rollout("1.1.0", canary, waveOf("second", crashing), v1alpha1.Wave{Name: "rest", Approval: v1alpha1.ApprovalManual})
	must(t, hub().Create(t.Context(), rollout))

	upgraded := func(s status) bool { return s.CurrentVersion == "1.1.0" }
	first := pins[0].await("upgraded", upgraded)
	must(t, fleet.Kill(sandbox.Hub))
	must(t, fleet.StartProcess(t.Context(), sandbox.Hub))
	if second := pins[1].await("upgraded", upgraded); second.StartedAt.Sub(first.CompletedAt.Time) < soak {
		t.Errorf("the second wave started at %s, and the canary had succeeded at %s", second.StartedAt, first.CompletedAt)
	}
	awaitRollout(t, rollout, v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForApproval)
	pins[2].runs("1.0.0")

	refused(t, hub().Patch(t.Context(), rollout, merge(`{"spec": {"partialOK": true}}`)), "only paused, aborted and approvedWaves")
	must(t, hub().Patch(t.Context(), rollout, merge(`{"spec": {"approvedWaves": ["rest"]}}`)))
	record := awaitRollout(t, rollout, v1alpha1.RolloutFinished, v1alpha1.ReasonCompleted)
	equal(t, "the record", []any{record.Outcome, record.RequestedBy, record.Clusters, record.FromVersions}, []any{
		v1alpha1.OutcomeSuccess, "admin", v1alpha1.RolloutCounts{Total: 3, Succeeded: 3}, []v1alpha1.FromVersion{{AddOn: a.name, Version: "1.0.0", Clusters: 3}},
	})
	equal(t, "requestedBy", pins[2].succeeds(v1alpha1.OperationUpgrade).History[0].RequestedBy, "AddOnRollout "+rollout.Name)
	awaitGone[v1alpha1.AddOnOrder](t, hub(), steady, fmt.Sprintf("%s.%.8s", a.name, rollout.UID))
}

func TestABrokenCanaryOrAFindingStopsTheRollout(t *testing.T) {
	a := newAddOn(t)
	pins := a.everywhere()
	a.publish("1.1.0", failingHook("post-upgrade"))
	a.publish("1.2.0", file("templates/odd.yaml", `{apiVersion: absent.example/v1, kind: Odd, metadata: {name: odd}}`))
	untouched := []func(){pins[1].mark(), pins[2].mark()}

	broken := a.rollout("1.1.0", waveOf("canary", steady), v1alpha1.Wave{Name: "rest"})
	must(t, hub().Create(t.Context(), broken))
	record := awaitRollout(t, broken, v1alpha1.RolloutFinished, v1alpha1.ReasonTooManyFailures)
	equal(t, "the failure", []any{record.Failed[0].Cluster, record.Failed[0].Reason}, []any{steady, v1alpha1.ReasonHookFailed})
	pins[0].runs("1.0.0")

	doomed := a.rollout("1.2.0")
	must(t, hub().Create(t.Context(), doomed))
	says(t, awaitRollout(t, doomed, v1alpha1.RolloutFinished, v1alpha1.ReasonChecksFailed).Failed[0].Message, "APINotServed")
	for _, check := range untouched {
		check()
	}
}

func TestARolloutFollowsAPlacementAndInstalls(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	a.publish("1.0.0")
	rollout := a.rollout("1.0.0")
	rollout.Spec.Clusters, rollout.Spec.Install = v1alpha1.ClusterSelector{LabelSelector: &metav1.LabelSelector{}}, true
	refused(t, hub().Create(t.Context(), rollout), "write all: true")
	rollout.Spec.Clusters = v1alpha1.ClusterSelector{PlacementRef: &v1alpha1.PlacementReference{Namespace: "default", Name: a.name}}
	must(t, hub().Create(t.Context(), rollout))
	says(t, awaitRollout(t, rollout, v1alpha1.RolloutPaused, v1alpha1.ReasonInvalidRollout).Message, "does not exist")

	placement, decision := &clusterv1beta1.Placement{ObjectMeta: named("default", a.name)}, &clusterv1beta1.PlacementDecision{ObjectMeta: named("default", a.name)}
	decision.Labels = map[string]string{clusterv1beta1.PlacementLabel: a.name}
	must(t, hub().Create(t.Context(), decision))
	must(t, hub().Status().Patch(t.Context(), decision, merge(`{"status": {"decisions": [{"clusterName": %q, "reason": ""}]}}`, steady)))
	must(t, hub().Create(t.Context(), placement))
	must(t, hub().Status().Patch(t.Context(), placement, merge(`{"status": {"numberOfSelectedClusters": 1}}`)))

	// The other tests' upgrades on this cluster would go first.
	awaitObject(t, hub(), steady, a.name, func(*v1alpha1.AddOnPin) error { return nil })
	a.on(steady).edit(func(p *v1alpha1.AddOnPin) { p.Spec.Waive = v1alpha1.Waivers{v1alpha1.CheckWaitingForTurn} })
	equal(t, "clusters", awaitRollout(t, rollout, v1alpha1.RolloutFinished, v1alpha1.ReasonCompleted).Clusters, v1alpha1.RolloutCounts{Total: 1, Succeeded: 1})
	a.on(steady).runs("1.0.0")
}
