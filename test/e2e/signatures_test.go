package e2e

import (
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/signtest"
)

func (a *addOn) awaitSignatures(reason v1alpha1.Reason, phrases ...string) {
	a.t.Helper()
	awaitObject(a.t, hub(), "", a.name, func(c *v1alpha1.AddOnCatalog) error {
		got := condition(c.Status.Conditions, v1alpha1.ConditionSignaturesReady)
		return errors.Join(differs("the reason of SignaturesReady", got.Reason, string(reason)), lacks(got.Message, phrases...))
	})
}

func TestLongSignersGuardNewVersionsAndMoveNothing(t *testing.T) {
	t.Parallel()
	key, next := signtest.NewKey(t), signtest.NewKey(t)
	p := newAddOn(t).installed(steady)
	untouched := p.mark()
	refused(t, p.automate(`{"signatures": [{}]}`), "exactly one of publicKey")
	refused(t, p.automate(`{"signatures": [{"keyless": {"issuer": "a", "subjectPattern": "(", "trustedRoot": {"secretRef": {"name": "b"}}}}]}`), "subjectPattern")

	// What runs is flagged, and stays.
	must(t, p.automate(`{"signatures": [{"publicKey": {"secretRef": {"name": %q}}}]}`, p.name))
	p.awaitRelease(p.name+"-1.0.0", v1alpha1.ReasonSignerUnusable)
	secret := p.secret(hub(), map[string]string{"cosign.pub": string(key.Public)})
	equal(t, "Stalled", condition(p.awaitRelease(p.name+"-1.0.0", v1alpha1.ReasonNotSigned).Status.Conditions, v1alpha1.ConditionStalled).Status, metav1.ConditionTrue)
	p.awaitSignatures(v1alpha1.ReasonRunsUntrusted, steady)
	equal(t, "Ready", condition(p.is(v1alpha1.ConditionUntrusted, metav1.ConditionTrue).Conditions, v1alpha1.ConditionReady).Status, metav1.ConditionTrue)

	// No route leads to an unsigned release.
	release := p.publish("1.1.0")
	p.awaitRelease(release.Name, v1alpha1.ReasonNotSigned)
	eventually(t, func() error {
		return lacks(fmt.Sprint(hub().Patch(t.Context(), p.get(), merge(`{"spec": {"desiredVersion": "1.1.0"}}`), client.DryRunAll)), release.Name, "no signature")
	})
	rollout := &v1alpha1.AddOnRollout{ObjectMeta: named("", p.name), Spec: v1alpha1.AddOnRolloutSpec{Targets: []v1alpha1.RolloutTarget{{AddOn: p.name, Version: "1.1.0"}}}}
	rollout.Spec.Clusters.Matchers = []v1alpha1.Matcher{{Value: steady}}
	must(t, hub().Create(t.Context(), rollout))
	awaitObject(t, hub(), "", p.name, func(r *v1alpha1.AddOnRollout) error {
		return errors.Join(differs("the state", r.Status.State, v1alpha1.RolloutFinished), lacks(asJSON(t, r.Status), string(v1alpha1.ReasonNotSigned)))
	})
	untouched()

	// A late signature is picked up.
	key.Sign(signtest.Reference(p.source().Chart, release.Spec.Helm.Digest), signtest.Bundle)
	p.awaitRelease(release.Name, v1alpha1.ReasonResolved)
	pinion(t, "versions", p.name).ok("SIGNER", "key "+p.name+"/cosign.pub", "NotSigned")
	p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationUpgrade)
	p.awaitSignatures(v1alpha1.ReasonInForce)
	equal(t, "Untrusted", condition(p.get().Status.Conditions, v1alpha1.ConditionUntrusted).Reason, "")

	// A key that is replaced takes its verdicts along, and the way back stays open.
	untouched = p.mark()
	must(t, hub().Patch(t.Context(), secret, merge(`{"stringData": {"cosign.pub": %q}}`, next.Public)))
	p.awaitRelease(release.Name, v1alpha1.ReasonUntrustedSignature)
	p.is(v1alpha1.ConditionUntrusted, metav1.ConditionTrue)
	untouched()
	pinion(t, "rollback", p.name, "--cluster", steady, "--wait").ok()
	p.runs("1.0.0")
	refused(t, p.tryEdit(hub(), desired("1.1.0")), "no trusted signature")

	// Automatic upgrades and recommendations take the highest version that is signed.
	next.Sign(signtest.Reference(p.source().Chart, p.push("1.0.1", p.archive("1.0.1"))), signtest.Tag)
	p.push("1.0.2", p.archive("1.0.2"))
	must(t, p.automate(`{"discover": {"chart": %q}, "autoUpgrade": {"level": "Patch", "rollout": {"clusters": {"matchers": [{"value": %q}]}}}}`, p.source().Chart, steady))
	p.await("runs 1.0.1", func(s status) bool { return s.CurrentVersion == "1.0.1" })
	p.awaitRelease(p.name+"-1.0.2", v1alpha1.ReasonNotSigned)
	awaitObject(t, hub(), "", p.name, func(c *v1alpha1.AddOnCatalog) error {
		return errors.Join(differs("recommended", c.Status.Recommended, []v1alpha1.Recommendation{{Version: "1.0.1"}}), differs("latestVersion", c.Status.LatestVersion, "1.0.1"))
	})

	must(t, p.automate(`{"signatures": null, "autoUpgrade": null}`))
	equal(t, "the verdict", p.awaitRelease(release.Name, v1alpha1.ReasonResolved).Status.Signature, nil)
}
