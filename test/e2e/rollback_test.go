package e2e

import (
	"strconv"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func (p pin) rollBack(phrases ...string) {
	p.t.Helper()
	pinion(p.t, "rollback", p.name, "--cluster", p.cluster, "--wait").ok(phrases...)
}

func TestRollbackRestoresAWholeTargetOnce(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0")
	p.publish("2.0.0", file("templates/pool.yaml", `{{ if .Values.bad }}{{ fail "a bad value" }}{{ end }}`))
	p.create("1.0.0", values(`{"greeting": "old"}`)).succeeds(v1alpha1.OperationInstall)
	p.edit(desired("2.0.0"), values(`{"greeting": "new"}`)).succeeds(v1alpha1.OperationUpgrade)

	// A bad value costs no version.
	p.edit(values(`{"greeting": "new", "bad": true}`)).fails(v1alpha1.ReasonRenderFailed)
	p.rollBack("stays pinned to 2.0.0, restoring values.bad")
	untouched := p.mark()
	p.rollBack("was a rollback")
	untouched()
	p.runs("2.0.0")

	p.edit(desired("1.0.0"), values(`{"greeting": "old"}`)).succeeds(v1alpha1.OperationRollback)
	p.edit(desired("2.0.0"), values(`{"greeting": "new"}`)).succeeds(v1alpha1.OperationUpgrade)
	p.rollBack("back to 1.0.0", "values.greeting")
	says(t, p.appliedValues(), `"greeting":"old"`)
	untouched = p.mark()
	p.rollBack("was a rollback")
	untouched()
	p.runs("1.0.0")
}

func TestAnAutomaticUpgradeLeavesARollbackAlone(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.0.1")
	p.edit(desired("1.0.1")).succeeds(v1alpha1.OperationUpgrade)
	must(t, p.automate(`{"autoUpgrade": {"level": "Patch", "rollout": {"clusters": {"matchers": [{"value": %q}]}}}}`, steady))
	p.rollBack("back to 1.0.0")
	heartbeats(t, steady, 2)
	equal(t, "desiredVersion", p.get().Spec.DesiredVersion, "1.0.0")

	// A later patch may be the fix.
	p.publish("1.0.2")
	p.await("upgraded", func(s status) bool { return s.CurrentVersion == "1.0.2" })
	equal(t, "history", history(p.get().Status)[:2], []string{"Upgrade 1.0.0>1.0.2 Succeeded", "Rollback 1.0.1>1.0.0 Succeeded"})
}

// upgrade runs a rollout of the pin's cluster alone, under the add-on's name.
func (p pin) upgrade(version string) result {
	p.t.Helper()
	return pinion(p.t, "upgrade", p.name+"@"+version, "--cluster", p.cluster, "--name", p.name, "--wait")
}

func TestAnUndoSurvivesARetry(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0", failingHook("pre-upgrade"))
	p.upgrade("1.1.0").fails("Failure")
	p.edit(retry("again")).fails(v1alpha1.ReasonHookFailed)
	pinion(t, "rollout", "undo", p.name, "--wait").ok("Finished (Success)")
	equal(t, "desiredVersion", p.get().Spec.DesiredVersion, "1.0.0")
}

func TestAnUndoTakesBackALaterValueToo(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0")
	p.publish("1.2.0")
	p.upgrade("1.1.0").ok()
	pinion(t, "pin", p.name, "1.1.0", "--cluster", steady, "--set", "greeting=later", "--wait").ok()
	pinion(t, "rollout", "undo", p.name, "--wait").ok("Finished (Success)")
	p.runs("1.0.0")
	says(t, p.appliedValues(), `"greeting":"hello"`)

	kubectl(t, "delete", "addonrollout", p.name).ok()
	p.upgrade("1.1.0").ok()
	p.edit(desired("1.2.0")).succeeds(v1alpha1.OperationUpgrade)
	pinion(t, "rollout", "undo", p.name, "--wait").fails("leaves 1 cluster behind: " + steady)
	p.runs("1.2.0")
}

func TestAnUndoKnowsItsRolloutFromAnEarlierOneOfTheSameName(t *testing.T) {
	a := newAddOn(t)
	first, second := a.installed(steady), a.on(remote)
	second.create("1.0.0").succeeds(v1alpha1.OperationInstall)
	a.publish("1.1.0")
	first.upgrade("1.1.0").ok()
	kubectl(t, "delete", "addonrollout", a.name).ok()
	second.upgrade("1.1.0").ok()
	untouched := first.mark()
	pinion(t, "rollout", "undo", a.name, "--wait").ok("Finished (Success)")
	second.runs("1.0.0")
	equal(t, "the first rollout's cluster", first.get().Spec.DesiredVersion, "1.1.0")
	untouched()
}

func TestARolloutObeysTheRulesOfAnEdit(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0", failingHook("pre-install"))
	p.publish("1.1.0")
	p.create("1.0.0", values(`{"image": {"tag": "patched"}}`)).fails(v1alpha1.ReasonHookFailed)
	refused(t, p.tryEdit(hub(), desired("1.1.0")), "image.tag")
	says(t, p.upgrade("1.1.0").fails().stdout, string(v1alpha1.ReasonStaleValues))
	equal(t, "desiredVersion", p.get().Spec.DesiredVersion, "1.0.0")
}

func TestARollbackAfterARetryLowersNoVersion(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0")
	p.publish("1.1.0", file("templates/check.yaml", `{{ if .Values.bad }}{{ fail "a bad value" }}{{ end }}`))
	secret := p.secret(spoke(steady), map[string]string{"values.yaml": "greeting: first"})
	p.create("1.0.0", ownSecret).succeeds(v1alpha1.OperationInstall)
	p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationUpgrade)
	for token, content := range []string{"bad: true", "greeting: second"} {
		must(t, spoke(steady).Patch(t.Context(), secret, merge(`{"stringData": {"values.yaml": %q}}`, content)))
		p.edit(retry(strconv.Itoa(token))).await("at an end", ended)
		pinion(t, "rollback", p.name, "--cluster", steady).fails("an edit of the Secret " + p.name)
	}
	equal(t, "desiredVersion", p.get().Spec.DesiredVersion, "1.1.0")
}

func TestAMalformedClaimHoldsItsPinUntilItIsEmptied(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0")
	p.publish("1.1.0")
	p.create("1.0.0").succeeds(v1alpha1.OperationInstall)
	malformed := func(pin *v1alpha1.AddOnPin) {
		pin.Annotations[v1alpha1.ClaimAnnotation] = `{"to": "1.1.0", "stage": "Soon"}`
	}
	p.edit(desired("1.1.0"), malformed).waits(v1alpha1.ReasonInvalidRollout, `cannot be read: unknown stage "Soon"`)
	p.edit(func(pin *v1alpha1.AddOnPin) { pin.SetClaim(nil) }).succeeds(v1alpha1.OperationUpgrade)
}
