package e2e

import (
	"maps"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/lock"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

func agentLease(t *testing.T, cluster string) *coordinationv1.Lease {
	t.Helper()
	return get[coordinationv1.Lease](t, hub(), cluster, v1alpha1.AgentName)
}

// awaitRememberedRenewal waits until a cluster's lock counts a renewal that the hub has yet to get.
func awaitRememberedRenewal(t *testing.T, cluster string) {
	t.Helper()
	before := v1alpha1.Renewals(agentLease(t, cluster).Annotations)
	awaitObject(t, spoke(cluster), v1alpha1.DefaultNamespace, lock.Name, func(l *coordinationv1.Lease) error {
		return differs("the lock counts a new renewal", v1alpha1.Renewals(l.Annotations) > before, true)
	})
}

func TestLongARolloutFromASnapshotMovesNoFurtherCluster(t *testing.T) {
	for name, c := range map[string]struct{ agentRestarts, noLease bool }{
		"the agent runs on":         {},
		"the agent restarts":        {agentRestarts: true},
		"the snapshot has no Lease": {noLease: true},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAddOn(t)
			p := a.installed(steady)
			a.publish("1.1.0")
			rollout := a.rollout("1.1.0", v1alpha1.Wave{Name: "all", Approval: v1alpha1.ApprovalManual})
			must(t, hub().Create(t.Context(), rollout))
			awaitRollout(t, rollout, v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForApproval)
			snapshot, err := fleet.SnapshotHub(t.Context())
			must(t, err)
			if c.noLease {
				maps.DeleteFunc(snapshot, func(key string, _ []byte) bool {
					return strings.HasSuffix(key, "/leases/"+steady+"/"+v1alpha1.AgentName)
				})
			}
			pinion(t, "rollout", "abort", rollout.Name).ok()
			awaitRememberedRenewal(t, steady)

			// A restore takes longer than the hub's leader keeps its Lease.
			must(t, fleet.Kill(sandbox.Hub))
			if c.agentRestarts {
				must(t, fleet.Kill(steady))
			}
			must(t, fleet.RestoreHub(t.Context(), snapshot))
			must(t, fleet.StartProcess(t.Context(), sandbox.Hub))
			pinion(t, "rollout", "approve", rollout.Name) // it is refused if the rollout has ended already
			if c.agentRestarts {
				must(t, fleet.StartProcess(t.Context(), steady))
			}
			awaitObject(t, hub(), "", rollout.Name, func(r *v1alpha1.AddOnRollout) error {
				return lacks(asJSON(t, r.Status), "the hub had been set back")
			})
			equal(t, "desiredVersion", p.get().Spec.DesiredVersion, "1.0.0")
		})
	}
}

func TestARestartOfTheAgentIsNoSetBack(t *testing.T) {
	for name, meanwhile := range map[string]string{
		"straight after itself":              `{}`,
		"after an agent that does not count": `{"` + v1alpha1.RenewalsAnnotation + `": null}`,
	} {
		t.Run(name, func(t *testing.T) {
			awaitRememberedRenewal(t, steady)
			must(t, fleet.Kill(steady))
			before := agentLease(t, steady)
			must(t, hub().Patch(t.Context(), before.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": `+meanwhile+`}}`))))
			must(t, fleet.StartProcess(t.Context(), steady))
			heartbeats(t, steady, 2)
			after := agentLease(t, steady)
			equal(t, "the set-back", after.Annotations[v1alpha1.SetBackAnnotation], before.Annotations[v1alpha1.SetBackAnnotation])
			equal(t, "the count has risen", v1alpha1.Renewals(after.Annotations) > v1alpha1.Renewals(before.Annotations), true)
		})
	}
}
