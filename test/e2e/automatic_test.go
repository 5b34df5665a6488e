package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// automate merges settings into the add-on's catalog, and removes them when the test ends.
func (a *addOn) automate(format string, args ...any) error {
	catalog := &v1alpha1.AddOnCatalog{ObjectMeta: named("", a.name)}
	must(a.t, client.IgnoreAlreadyExists(hub().Create(a.t.Context(), catalog.DeepCopy())))
	a.t.Cleanup(func() { must(a.t, hub().Patch(context.Background(), catalog, merge(`{"spec": null}`))) })
	return hub().Patch(a.t.Context(), catalog, merge(`{"spec": `+format+`}`, args...))
}

func (a *addOn) awaitDiscovery(reason v1alpha1.Reason, phrases ...string) {
	a.t.Helper()
	awaitObject(a.t, hub(), "", a.name, func(c *v1alpha1.AddOnCatalog) error {
		got := condition(c.Status.Conditions, v1alpha1.ConditionDiscoveryReady)
		return errors.Join(differs("the reason of DiscoveryReady", got.Reason, string(reason)), lacks(got.Message, phrases...))
	})
}

func TestADiscoveredPatchIsRolledOutOnce(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	for _, v := range []string{"1.0.0", "1.1.0", "2.0.0"} {
		p.push(v, p.archive(v))
	}
	refused(t, p.automate(`{"discover": {"chart": %q, "versions": "one", "interval": "1s"}}`, p.source().Chart),
		"spec.discover.versions", "from 5s to 24h")

	// A 429 would keep the hub from the registry for every test.
	p.setRegistry(answer(http.StatusServiceUnavailable, "1"))
	must(t, p.automate(`{
		"discover": {"chart": %q, "versions": "1.x", "interval": "5s"},
		"autoUpgrade": {"level": "Patch", "rollout": {"clusters": {"matchers": [{"value": %q}]}}}
	}`, p.source().Chart, steady))
	p.awaitDiscovery(v1alpha1.ReasonRegistryUnavailable, "503")
	p.setRegistry(nil)
	p.awaitDiscovery(v1alpha1.ReasonListed, "2 versions in range, up to 1.1.0")
	equal(t, "the label", p.awaitRelease(p.name+"-1.0.0", v1alpha1.ReasonResolved).Labels[v1alpha1.DiscoveredLabel], "true")
	p.create("1.0.0").succeeds(v1alpha1.OperationInstall)

	p.push("1.0.1", p.archive("1.0.1"))
	name := "auto-" + p.name + "-1.0.1"
	rollout := awaitObject(t, hub(), "", name, func(r *v1alpha1.AddOnRollout) error {
		return differs("the rollout's outcome", r.Status.Outcome, v1alpha1.OutcomeSuccess)
	})
	equal(t, "currentVersion", p.succeeds(v1alpha1.OperationUpgrade).CurrentVersion, "1.0.1")
	awaitObject(t, hub(), "", p.name, func(c *v1alpha1.AddOnCatalog) error {
		return differs("spentVersions", c.Status.SpentVersions, []v1alpha1.SpentVersion{{Version: "1.0.1", Cause: v1alpha1.SpentStarted, Rollout: name, Proven: true}})
	})

	// Neither losing the record nor going back by hand brings the version on again.
	must(t, hub().Delete(t.Context(), rollout))
	awaitGone[v1alpha1.AddOnRollout](t, hub(), "", name)
	p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
	heartbeats(t, steady, 1)
	var automatic v1alpha1.AddOnRolloutList
	must(t, hub().List(t.Context(), &automatic, client.HasLabels{v1alpha1.AutomaticLabel}))
	for _, r := range automatic.Items {
		if r.Spec.Profile == "" && r.Spec.Targets[0].AddOn == p.name {
			t.Errorf("there is a further rollout, %s", r.Name)
		}
	}
}

func TestLongAClusterCatchesUpToAProvenVersionThatSuitsIt(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	push := func(version, kubeVersion string) {
		a.push(version, a.archive(version, file("Chart.yaml", fmt.Sprintf(`{apiVersion: v2, name: %s, version: %s, appVersion: app-%[2]s, kubeVersion: %q}`, a.name, version, kubeVersion))))
	}
	recommends := func(want ...v1alpha1.Recommendation) {
		t.Helper()
		awaitObject(t, hub(), "", a.name, func(c *v1alpha1.AddOnCatalog) error { return differs("recommended", c.Status.Recommended, want) })
	}
	pins := a.everywhere()
	first, held, late := pins[0], pins[1], pins[2]
	held.edit(func(p *v1alpha1.AddOnPin) { p.Spec.Hold = &v1alpha1.Hold{Reason: "busy"} })
	late.edit(onDelete(v1alpha1.DeletionUninstall)).delete().gone()

	// No cluster can run the highest version, so the one below it is rolled out, and recommended to all.
	push("1.0.1", ">=1.21.0-0")
	push("1.0.2", ">= 1.99.0-0")
	must(t, a.automate(`{"discover": {"chart": %q}, "autoUpgrade": {"level": "Patch", "rollout": {"clusters": {"all": true}}}}`, a.source().Chart))
	proof := awaitObject(t, hub(), "", "auto-"+a.name+"-1.0.1", func(r *v1alpha1.AddOnRollout) error {
		return differs("the outcome", r.Status.Outcome, v1alpha1.OutcomePartial)
	})
	first.runs("1.0.1")
	release := get[v1alpha1.AddOnRelease](t, hub(), "", a.name+"-1.0.1").Status
	equal(t, "what the chart says", []string{string(release.KubernetesVersion), release.Contents.AppVersion}, []string{">=1.21.0-0", "app-1.0.1"})
	recommends(v1alpha1.Recommendation{KubernetesVersion: ">= 1.99.0-0", Version: "1.0.2"},
		v1alpha1.Recommendation{KubernetesVersion: ">=1.21.0-0", Version: "1.0.1"}, v1alpha1.Recommendation{Version: "1.0.0"})
	pinion(t, "plan", "--recommended", a.name).ok("1.0.1")

	// The proof outlives its rollout.
	awaitObject(t, hub(), "", a.name, func(c *v1alpha1.AddOnCatalog) error {
		return differs("spentVersions", c.Status.SpentVersions, []v1alpha1.SpentVersion{{Version: "1.0.1", Cause: v1alpha1.SpentStarted, Rollout: proof.Name, Proven: true}})
	})
	must(t, hub().Delete(t.Context(), proof))
	first.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
	catchesUp := func(p pin, number string) {
		t.Helper()
		r := awaitObject(t, hub(), "", "catch-up-"+a.name+"-1.0.1-"+number, func(r *v1alpha1.AddOnRollout) error {
			return differs("the outcome", r.Status.Outcome, v1alpha1.OutcomeSuccess)
		})
		equal(t, "its clusters", r.Spec.Clusters.Matchers, []v1alpha1.Matcher{{Value: p.cluster}})
		p.runs("1.0.1")
	}
	catchesUp(late.create("1.0.0"), "1")
	catchesUp(held.edit(func(p *v1alpha1.AddOnPin) { p.Spec.Hold.Until = new(metav1.Now()) }), "2")
	first.runs("1.0.0")
}
