package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestAFailedWaveIsUndoneThroughGitAfterItsWindowHasClosed(t *testing.T) {
	t.Parallel()
	g := newAddOn(t).inGit(steady, crashing)
	second := v1alpha1.Wave{Name: "second", Approval: v1alpha1.ApprovalManual}
	canary := waveOf("canary", steady)
	canary.OnFailure = v1alpha1.WaveFailureUndo
	rollout := g.start(g.HTTPSURL, direct, canary, second)
	awaitRollout(t, rollout, v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForApproval)
	g.moved(steady)

	// The canary falls ill after its wave has passed.
	g.window(time.Hour, 2*time.Hour)
	must(t, spoke(steady).Patch(t.Context(), &appsv1.Deployment{ObjectMeta: named(g.name, g.name)},
		client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": %q}]`, image("1.1.0-broken")))))
	undo := &v1alpha1.AddOnRollout{ObjectMeta: named("", awaitRollout(t, rollout, v1alpha1.RolloutFinished, v1alpha1.ReasonTooManyFailures).UndoneBy)}
	t.Cleanup(func() { must(t, client.IgnoreNotFound(hub().Delete(context.Background(), undo))) })
	equal(t, "the undo's outcome", awaitRollout(t, undo, v1alpha1.RolloutFinished, v1alpha1.ReasonCompleted).Outcome, v1alpha1.OutcomeSuccess)
	g.moved()
	g.on(steady).runs("1.0.0")
}

// It freezes a cluster, and so runs alone.
func TestAFixOvertakesARolloutThatWaitsAndAFreezeAndEveryActorIsOnRecord(t *testing.T) {
	app, other := newAddOn(t), newAddOn(t)
	pins, others := app.everywhere(), other.everywhere()
	users := app.fleetAdmins("ada", "bob", "cy")
	planner, manager, onCall := users[0], users[1], users[2]
	app.publish("1.1.0")
	app.publish("1.1.1")
	other.publish("1.1.0")

	// The monthly rollout has passed dev, and waits for a window.
	monthly := app.rollout("1.1.0", waveOf("dev", steady), waveOf("staging", crashing), waveOf("prod", remote))
	monthly.Spec.Targets = append(monthly.Spec.Targets, v1alpha1.RolloutTarget{AddOn: other.name, Version: "1.1.0"})
	monthly.Spec.Waves[1].Approval = v1alpha1.ApprovalManual
	must(t, actAs(planner).Create(t.Context(), monthly))
	awaitRollout(t, monthly, v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForApproval)
	app.window(time.Hour, 2*time.Hour)
	other.window(time.Hour, 2*time.Hour)
	pinion(t, "rollout", "approve", monthly.Name, "--as", manager).ok()
	awaitRollout(t, monthly, v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForClusters)
	t.Cleanup(func() {
		must(t, client.IgnoreNotFound(hub().Delete(context.Background(), &v1alpha1.MaintenanceSchedule{ObjectMeta: named("", v1alpha1.FreezePrefix+remote)})))
	})
	pinion(t, "freeze", remote, "--as", manager).ok()
	others[2].edit(values(`{"greeting": "unrelated"}`)).waits(v1alpha1.ReasonExcluded)
	untouched := others[2].mark()

	fix := app.rollout("1.1.1")
	arguments := []string{app.name + "@1.1.1", "--cluster", strings.Join(fleet.Clusters(), ","), "--canary", steady, "--as", onCall}
	pinion(t, append([]string{"plan"}, arguments...)...).ok("after rollout " + monthly.Name)
	pinion(t, append([]string{"upgrade", "--override", "CVE-2027-1", "--until", "1h", "--name", fix.Name, "--wait"}, arguments...)...).ok("3 of 3 clusters")
	dev, prod := pins[0].succeeds(v1alpha1.OperationUpgrade), pins[2].succeeds(v1alpha1.OperationUpgrade)
	if prod.CurrentVersion != "1.1.1" || prod.StartedAt.Before(dev.CompletedAt) {
		t.Errorf("prod runs %s since %s, and dev had it at %s", prod.CurrentVersion, prod.StartedAt, dev.CompletedAt)
	}
	untouched()

	pinion(t, "unfreeze", remote, "--as", planner).ok()
	other.window(-time.Hour, time.Hour)
	equal(t, "the monthly rollout", awaitRollout(t, monthly, v1alpha1.RolloutFinished, v1alpha1.ReasonCompleted).Outcome, v1alpha1.OutcomePartial)
	pins[2].runs("1.1.1")
	others[2].runs("1.1.0")

	eventually(t, func() error {
		return lacks(strings.Join(slices.Concat(audited(t, "AddOnRollout", app.name), audited(t, "MaintenanceSchedule", v1alpha1.FreezePrefix+remote)), "\n"),
			"ada Created", "bob Approved", "bob Froze", "cy Created", "cy Overrode", "ada Unfroze")
	})
	pinion(t, "audit", app.name, "--cluster", remote).ok("CVE-2027-1")
}
