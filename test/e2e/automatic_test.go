package e2e

import (
	"context"
	"errors"
	"net/http"
	"testing"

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
		return differs("spentVersions", c.Status.SpentVersions, []v1alpha1.SpentVersion{{Version: "1.0.1", Cause: v1alpha1.SpentStarted, Rollout: name}})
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
