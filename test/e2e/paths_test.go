package e2e

import (
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// rule adds settings, as JSON, to the spec of a release.
func (a *addOn) rule(release *v1alpha1.AddOnRelease, spec string, args ...any) {
	a.t.Helper()
	must(a.t, hub().Patch(a.t.Context(), release, merge(`{"spec": `+spec+`}`, args...)))
	awaitObject(a.t, hub(), "", release.Name, func(r *v1alpha1.AddOnRelease) error {
		return differs("observedGeneration", r.Status.ObservedGeneration, release.Generation)
	})
}

func TestAnUpgradeWalksItsPath(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(pin){
		"pinned straight to the end": func(p pin) {
			says(p.t, pinion(p.t, "pin", p.name, "2.0.0", "--cluster", steady).ok().stderr, "takes 2 hops: 1.10.0, 2.0.0")
		},
		"pinned to both in turn": func(p pin) {
			p.edit(desired("1.10.0")).works(v1alpha1.ReasonWaitingForWorkloads)
			p.edit(desired("2.0.0"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newAddOn(t).installed(steady)
			p.publish("1.10.0", gated)
			p.rule(p.publish("2.0.0"), `{"upgradeFrom": ">=1.10.0"}`)
			start(p)

			s := p.works(v1alpha1.ReasonWaitingForWorkloads)
			equal(t, "step", s.Step, &v1alpha1.Step{FromVersion: "1.0.0", ToVersion: "1.10.0", Remaining: 1})
			refused(t, hub().Delete(t.Context(), p.release("1.10.0")), "is in use")
			p.openGate()
			end := p.succeeds(v1alpha1.OperationUpgrade)
			equal(t, "the request", history(end)[0], "Upgrade 1.0.0>2.0.0 Succeeded")
			equal(t, "startedAt", end.StartedAt, s.StartedAt)
			p.never("at the last hop before the first was healthy", func(s status) bool {
				return s.Step != nil && s.Step.ToVersion == "2.0.0" && s.CurrentVersion != "1.10.0"
			})
		})
	}
}

func TestANewPinIsPlannedFromWhatRuns(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.rule(p.publish("2.0.0"), `{"upgradeFrom": ">=1.10.0"}`)
	refused(t, p.tryEdit(hub(), desired("2.0.0")), "no chain of releases leads there from 1.0.0")
	untouched := p.mark()

	p.delete().gone()
	s := p.create("2.0.0").waits(v1alpha1.ReasonNoUpgradePath)
	equal(t, "finding", s.Findings.Items[0].Name, v1alpha1.CheckNoUpgradePath)
	untouched()

	p.publish("1.10.0")
	equal(t, "the request", history(p.succeeds(v1alpha1.OperationUpgrade))[0], "Upgrade 1.0.0>2.0.0 Succeeded")
}

func TestAdmissionRefusesWhatCanNeverWork(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	release := p.publish("1.1.0")
	refused(t, hub().Patch(t.Context(), release, merge(`{"spec": {"rollbackTo": ">=one"}}`)), "spec.rollbackTo", "position 1")
	p.rule(release, `{"kubernetesVersion": "<1.20"}`)
	refused(t, p.tryEdit(hub(), desired("1.1.0")), "needs Kubernetes <1.20")

	p.publish("1.2.0")
	catalog := awaitObject(t, hub(), "", p.name, func(*v1alpha1.AddOnCatalog) error { return nil })
	refused(t, hub().Patch(t.Context(), catalog, merge(`{"spec": {"hubVersion": "1.1"}}`)), "spec.hubVersion", "1.1.0")
	must(t, hub().Patch(t.Context(), catalog, merge(`{"spec": {"hubVersion": "1.1.0"}}`)))
	eventually(t, func() error {
		err := p.tryEdit(client.NewDryRunClient(hub()), desired("1.2.0"))
		return lacks(fmt.Sprint(err), "newer than the add-on's hub controller")
	})
}

func TestAnOverriddenImageMustBeRestated(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0")
	p.rule(p.publish("1.1.0"), `{"valueMigrations": [{"from": "size", "to": "replicas"}]}`)
	p.create("1.0.0", values(`{"sidecar": {"tag": "7"}, "size": 2}`)).succeeds(v1alpha1.OperationInstall)

	refused(t, p.tryEdit(hub(), desired("1.1.0")), "overrides sidecar.tag", "valuesFor: 1.1.0")
	pinion(t, "pin", p.name, "1.1.0", "--cluster", steady, "--values-for", "1.1.0", "--wait").ok("succeeded")
	equal(t, "pods after the migration", len(p.pods()), 2)
}

func TestRequirementsHoldBothWays(t *testing.T) {
	t.Parallel()
	base, app := newAddOn(t).on(steady), newAddOn(t).on(steady)
	first := base.publish("1.0.0")
	base.publish("2.0.0")
	app.rule(app.publish("1.0.0"), `{"requires": [{"addOn": %q, "version": "1.x"}]}`, base.name)
	refused(t, hub().Patch(t.Context(), first, merge(`{"spec": {"requires": [{"addOn": %q}]}}`, app.name)), "is a cycle")

	app.create("1.0.0").waits(v1alpha1.ReasonRequirementNotMet, base.name, "is not pinned")
	base.create("1.0.0").succeeds(v1alpha1.OperationInstall)
	app.succeeds(v1alpha1.OperationInstall)

	base.edit(desired("2.0.0")).waits(v1alpha1.ReasonRequiredByAnother, app.name)
	base.edit(onDelete(v1alpha1.DeletionUninstall)).delete().waits(v1alpha1.ReasonRequiredByAnother, app.name)
	base.runs("1.0.0")
	app.delete().gone()
	base.gone()
}

func TestAnInstallWaitsForAnUpgrade(t *testing.T) {
	t.Parallel()
	upgrading, newcomer := newAddOn(t).installed(steady), newAddOn(t).on(steady)
	// A pod that cannot be scheduled is in trouble, and would hold nobody up.
	upgrading.publish("1.1.0", func(r *recipe) { r.tag = "slowpull" })
	newcomer.publish("1.0.0")
	upgrading.edit(desired("1.1.0")).works(v1alpha1.ReasonWaitingForWorkloads)

	newcomer.create("1.0.0", func(p *v1alpha1.AddOnPin) { p.Spec.Waive = nil }).waits(v1alpha1.ReasonWaitingForTurn, "being upgraded")
	upgrading.edit(desired("1.0.0"))
	newcomer.succeeds(v1alpha1.OperationInstall)
}
