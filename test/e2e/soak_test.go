package e2e

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/agent/lock"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// soaking returns a rollout of 1.1.0 whose canary has succeeded and soaks, and that canary.
func soaking(t *testing.T, soak time.Duration) (rollout *v1alpha1.AddOnRollout, canary, next pin) {
	t.Helper()
	a := newAddOn(t)
	canary, next = a.installed(remote), a.on(steady).create("1.0.0")
	next.succeeds(v1alpha1.OperationInstall)
	a.publish("1.1.0")
	wave := waveOf("canary", remote)
	wave.Soak = &metav1.Duration{Duration: soak}
	rollout = a.rollout("1.1.0", wave, v1alpha1.Wave{Name: "rest"})
	must(t, hub().Create(t.Context(), rollout))
	canary.await("upgraded", func(s status) bool { return s.CurrentVersion == "1.1.0" })
	return rollout, canary, next
}

func TestLongNothingPassesWhileTheAPIServerHangs(t *testing.T) {
	// The agent notices when its lock runs out, before the soak would end.
	soak := lock.DefaultTiming.Valid + 8*time.Second
	rollout, canary, next := soaking(t, soak)
	stabilizing := newAddOn(t).on(remote)
	stabilizing.publish("1.0.0")
	stabilizing.create("1.0.0", stableFor(soak)).works(v1alpha1.ReasonStabilizing)
	resume, err := fleet.PauseAPIServer(remote)
	must(t, err)
	defer func() { must(t, resume()) }()
	soakEnd := time.Now().Add(soak)

	s := canary.is(v1alpha1.ConditionReady, metav1.ConditionUnknown)
	equal(t, "the reason", condition(s.Conditions, v1alpha1.ConditionAvailable).Reason, string(v1alpha1.ReasonHealthUnknown))
	for time.Now().Before(soakEnd) {
		heartbeats(t, remote, 2)
	}
	equal(t, "the next wave's version", next.get().Spec.DesiredVersion, "1.0.0")
	awaitRollout(t, rollout, v1alpha1.RolloutRunning, v1alpha1.ReasonRollingOut)
	must(t, resume())
	canary.is(v1alpha1.ConditionReady, metav1.ConditionTrue)
	stabilizing.works(v1alpha1.ReasonStabilizing, "Earlier: the cluster's API server does not answer")
}
