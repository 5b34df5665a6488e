package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// discover has the add-on's catalog list a repository, whose index has these entries for it.
// It returns the count of the index's downloads.
func (a *addOn) discover(entries string, archives map[string][]byte) *atomic.Int32 {
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/index.yaml" {
			downloads.Add(1)
			fmt.Fprintf(w, "apiVersion: v1\nentries:\n  %s:\n%s", a.name, entries)
		}
		_, _ = w.Write(archives[r.URL.Path]) // the client reports what is lost
	}))
	a.t.Cleanup(server.Close)
	must(a.t, hub().Create(a.t.Context(), &v1alpha1.AddOnCatalog{
		ObjectMeta: named("", a.name),
		Spec: v1alpha1.AddOnCatalogSpec{Discover: &v1alpha1.Discovery{HelmDelivery: v1alpha1.HelmDelivery{
			ChartSource: v1alpha1.ChartSource{Repository: server.URL, Chart: a.name},
		}}},
	}))
	return &downloads
}

func TestAnIndexAsRepositoriesPublishIt(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	imageTag := func(tag string) chartOption { return func(r *recipe) { r.tag = tag } }
	p.push("25.09.0", p.archive("25.09.0", imageTag("25.9.0")))
	downloads := p.discover(fmt.Sprintf("  - {version: 25.08.0, urls: [app.tgz], digest: %s}\n  - {version: 25.09.0, urls: ['%s:25.09.0']}\n",
		strings.Repeat("a", 64), p.source().Chart), map[string][]byte{"/app.tgz": p.archive("25.08.0", imageTag("25.8.0"))})
	p.awaitRelease(p.name+"-25.8.0", v1alpha1.ReasonResolved)
	p.awaitRelease(p.name+"-25.9.0", v1alpha1.ReasonResolved)
	equal(t, "the hub's downloads of the index", downloads.Load(), 1)

	equal(t, "the version", p.create("25.08.0").succeeds(v1alpha1.OperationInstall).CurrentVersion, "25.8.0")
	equal(t, "the version", p.edit(desired("25.9.0")).succeeds(v1alpha1.OperationUpgrade).CurrentVersion, "25.9.0")
}

func TestPaddedVersionsInARegistry(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	digest := a.push("25.07.0", a.archive("25.07.0"))
	equal(t, "the digest", a.awaitRelease(a.offer("25.7.0", "").Name, v1alpha1.ReasonResolved).Spec.Helm.Digest, digest)

	publish := []string{"publish", a.chartDir("25.08.0"), "--to", fleet.Registry()}
	pinion(t, publish...).ok(a.name+":25.08.0", "as the release "+a.name+"-25.8.0")
	for _, spelling := range []string{"25.8.0", "v25.08.0"} {
		pinion(t, append(publish, "--version", spelling)...).ok("nothing changed")
	}
	pinion(t, append(publish, "--addon", a.name+"-again")...).ok("Found")
}

func TestPublishSetsAndUpdatesHelmOptions(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	publish := func(version string, args ...string) result {
		return pinion(t, append([]string{"publish", a.chartDir(version), "--to", fleet.Registry()}, args...)...)
	}
	has := func(version string, hooks v1alpha1.PostHooks, skip bool) {
		t.Helper()
		equal(t, "the options of "+version, get[v1alpha1.AddOnRelease](t, hub(), "", a.name+"-"+version).Spec.Helm.HelmOptions,
			v1alpha1.HelmOptions{PostHooks: hooks, SkipSchemaValidation: skip})
	}
	publish("1.0.0", "--post-hooks", "Later").fails("AfterReady, AfterApply")
	publish("1.0.0", "--post-hooks", "AfterApply").ok("Published")
	publish("1.0.0").ok("nothing changed")
	publish("1.0.0", "--skip-schema-validation", "--dry-run=server").ok("skipSchemaValidation: true")
	publish("1.0.0", "--skip-schema-validation", "-n", "other").fails("--namespace")
	has("1.0.0", v1alpha1.PostHooksAfterApply, false)
	publish("1.0.0", "--skip-schema-validation").ok("set helm.skipSchemaValidation to true")
	has("1.0.0", v1alpha1.PostHooksAfterApply, true)

	must(t, hub().Patch(t.Context(), a.release("1.0.0"), merge(`{"spec": {"ignoreDrift": [{"kind": "Deployment", "paths": ["spec.replicas"]}]}}`)))
	publish("1.1.0").ok("helm.postHooks, helm.skipSchemaValidation, ignoreDrift")
	has("1.1.0", v1alpha1.PostHooksAfterApply, true)
	publish("1.1.0", "--post-hooks", "AfterReady", "--skip-schema-validation=false").ok("set helm.postHooks to AfterReady")
	has("1.1.0", v1alpha1.PostHooksAfterReady, false)
}

func TestWholeNumbersReachTheHubAndComeBackExact(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	const fromFile, fromFlag = "9007199254740993", "9007199254740995"
	file := valuesFile(t, "file: "+fromFile+"\n")
	pinion(t, "publish", p.chartDir("1.0.0"), "--to", fleet.Registry(), "-f", file, "-o", "yaml").ok("file: " + fromFile)
	pinion(t, "publish", p.chartDir("1.1.0"), "--to", fleet.Registry(), "-o", "json").ok(`"file": ` + fromFile)
	pinion(t, "publish", p.chartDir("1.0.0"), "--to", fleet.Registry(), "-f", valuesFile(t, "file: 9007199254740992\n")).fails("--values")

	pin := []string{"pin", p.name, "1.0.0", "--cluster", steady, "--wait"}
	pinion(t, append(pin, "-f", file, "--set", "flag="+fromFlag)...).ok()
	pinion(t, append(pin, "--set", "account=123456789012", "-o", "yaml")...).ok("account: 123456789012", "file: "+fromFile, "flag: "+fromFlag)
	pinion(t, "rollback", p.name, "--cluster", steady, "--wait").ok()
	equal(t, "the pin's values", string(p.get().Spec.Values.Raw), `{"file":`+fromFile+`,"flag":`+fromFlag+`}`)
}
