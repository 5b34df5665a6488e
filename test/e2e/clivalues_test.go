package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func valuesFile(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "values.yaml")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestPublishCarriesSettingsOver(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	publish := func(version string, args ...string) result {
		return pinion(t, append([]string{"publish", p.chartDir(version), "--to", fleet.Registry()}, args...)...)
	}
	publish("1.0.0", "-f", valuesFile(t, "greeting: fleet\n")).ok()
	carried := publish("1.1.0").ok()
	says(t, carried.stdout+carried.stderr, "Carried over from 1.0.0")
	publish("1.2.0", "--fresh").ok()

	p.create("1.1.0").succeeds(v1alpha1.OperationInstall)
	says(t, p.appliedValues(), `"greeting":"fleet"`)
	plan := pinion(t, "plan", p.name+"@1.2.0", "--cluster", steady).ok(`"fleet" -> "hello"`)
	says(t, plan.stderr, "drops values", "greeting")
}

func TestPublishReplacesNoTagUnasked(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	publish := func(addOn, dir string, args ...string) result {
		return pinion(t, append([]string{"publish", dir, "--addon", addOn, "--to", fleet.Registry()}, args...)...)
	}
	digest := func(addOn string) v1alpha1.Digest {
		return get[v1alpha1.AddOnRelease](t, hub(), "", addOn+"-1.0.0").Spec.Helm.Digest
	}
	publish(a.name, a.chartDir("1.0.0")).ok("Pushed")
	publish(a.name+"-other", a.chartDir("1.0.0", broken)).fails("other content", "templates/workload.yaml", "--overwrite")
	publish(a.name+"-same", a.chartDir("1.0.0")).ok("Found")
	equal(t, "the digest of the same content", digest(a.name+"-same"), digest(a.name))
	publish(a.name+"-other", a.chartDir("1.0.0", broken), "--overwrite").ok("Pushed")
}

func TestPublishTellsANewRepositoryFromOneThatItMayNotRead(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	var created, readable atomic.Bool
	a.setRegistry(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && (!created.Load() || !readable.Load()) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		repositories.registry.ServeHTTP(w, r)
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") {
			created.Store(true)
		}
	})
	readable.Store(true)
	pinion(t, "publish", a.chartDir("1.0.0"), "--to", fleet.Registry()).ok("Pushed")

	readable.Store(false)
	pinion(t, "publish", a.chartDir("1.0.0", broken), "--addon", a.name+"-other", "--to", fleet.Registry()).fails("may push", "--overwrite")
	readable.Store(true)
	pinion(t, "publish", a.chartDir("1.0.0"), "--addon", a.name+"-same", "--to", fleet.Registry()).ok("Found")
}

func TestPublishingAgainReplacesNoTagThatHasMoved(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	publish := []string{"publish", a.chartDir("1.0.0"), "--to", fleet.Registry()}
	pinion(t, publish...).ok("Pushed")
	a.push("1.0.0", a.archive("1.0.0", broken))
	// The registry collects the manifest that has lost its tag.
	lost := get[v1alpha1.AddOnRelease](t, hub(), "", a.name+"-1.0.0").Spec.Helm.Digest
	repositories.registry.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodDelete, "/v2/charts/"+a.name+"/manifests/"+string(lost), nil))

	pinion(t, publish...).fails("other content", "--overwrite")
	pinion(t, append(publish, "--overwrite")...).ok("pushed its chart again")
}

func TestASecretValueStaysOnItsCluster(t *testing.T) {
	t.Parallel()
	p, password := newAddOn(t).installed(steady), rand.Text()
	pin := []string{"pin", p.name, "1.0.0", "--cluster", steady, "--wait"}
	fromHelm := valuesFile(t, "greeting: hi\nauth: {password: "+password+"}\n")
	pinion(t, append(pin, "-f", fromHelm)...).fails("auth.password", "--secrets-to")
	pinion(t, append(pin, "-f", fromHelm, "--secrets-to", steady)...).ok()
	says(t, p.appliedValues(), password, `"greeting":"hi"`)
	p.keptSecret(password)

	pinion(t, append(pin, "--unset", "greeting")...).ok()
	equal(t, "the pin's values", p.get().Spec.Values, nil)
	says(t, p.appliedValues(), password, `"greeting":"hello"`)

	// One that has got into a pin all the same goes no further.
	token := rand.Text()
	p.edit(values(`{"auth": {"token": "` + token + `"}}`))
	dir := filepath.Join(t.TempDir(), "fleet")
	pinion(t, "export", dir, "--addon", p.name).fails("auth.token", "nothing was written")
	checked := pinion(t, "validate", valuesFile(t, kubectl(t, "get", "addonpin", p.name, "-n", steady, "-o", "yaml").ok().stdout))
	says(t, checked.stdout+checked.stderr, "auth.token")

	p.succeeds(v1alpha1.OperationReconfigure)
	pinion(t, append(pin, "--secrets-to", steady)...).ok()
	says(t, p.appliedValues(), token)
	equal(t, "the pin still has the token", strings.Contains(asJSON(t, p.get()), token), false)
}

func TestNoCommandPutsASecretOnTheHub(t *testing.T) {
	t.Parallel()
	p, password := newAddOn(t).installed(steady), rand.Text()
	file := valuesFile(t, "auth: {password: "+password+"}\n")
	pin := func(args ...string) result {
		return pinion(t, append([]string{"pin", p.name, "1.0.0", "--cluster", steady}, args...)...)
	}
	publish := func(version string, args ...string) result {
		return pinion(t, append([]string{"publish", p.chartDir(version), "--to", fleet.Registry()}, args...)...)
	}
	for _, refusal := range []result{
		pin("--set", "auth.password="+password), pin("--set-string", "auth.password="+password), pin("-f", file),
		publish("1.1.0", "-f", file), publish("1.1.0", "-f", file, "--dry-run"),
	} {
		refusal.fails("auth.password", "--secrets-to", "--not-secret")
		equal(t, "whether the refusal quotes it", strings.Contains(refusal.stdout+refusal.stderr, password), false)
	}
	equal(t, "the pin's values", p.get().Spec.Values, nil)
	kubectl(t, "get", "addonrelease", p.name+"-1.1.0").fails("not found")

	// A wrong guess has a way through, which later releases inherit.
	equal(t, "the warnings", pin("--set", "lexer.token=word", "--not-secret", "lexer.token").ok().stderr, "")
	publish("1.1.0", "-f", file, "--not-secret", "auth.password").ok()
	publish("1.2.0").ok("Carried over")

	// What the hub holds already goes on working, and is copied no further.
	kubectl(t, "annotate", "addonrelease", p.name+"-1.2.0", v1alpha1.NotSecretAnnotation+"-").ok()
	publish("1.2.0", "-f", file).ok("already published")
	publish("1.3.0").fails("auth.password")
	p.edit(values(`{"auth": {"password": 1234}}`))
	says(t, pin("--set", "greeting=hi,auth.password=1234").ok().stderr, "auth.password", "look like secrets")
	pin("--set", "auth.password=5678").fails("auth.password")
}

func TestAdmissionNamesASecretAndNeverQuotesIt(t *testing.T) {
	t.Parallel()
	a, password := newAddOn(t), rand.Text()
	a.publish("1.0.0")
	secret := "values: {auth: {password: " + password + "}}"
	for kind, rest := range map[string]string{
		"AddOnPin":     fmt.Sprintf(`name: %s, namespace: %s}, spec: {desiredVersion: 1.0.0, %s}`, a.name, steady, secret),
		"AddOnRelease": fmt.Sprintf(`name: %[1]s-2.0.0}, spec: {addOn: %[1]s, version: 2.0.0, helm: {chart: "%s/%[1]s", %[3]s}}`, a.name, fleet.Registry(), secret),
		"AddOnCatalog": fmt.Sprintf(`name: %[1]s-more}, spec: {discover: {chart: "%s/%[1]s", %[3]s}}`, a.name, fleet.Registry(), secret),
	} {
		warnings := func(notSecret string) string {
			return apply(t, fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {annotations: {%s: %q}, %s}`,
				v1alpha1.GroupVersion, kind, v1alpha1.NotSecretAnnotation, notSecret, rest), "--dry-run=server").ok().stderr
		}
		warned := warnings("another")
		says(t, warned, kind, "auth.password", "--secrets-to")
		equal(t, "whether the warning quotes it", strings.Contains(warned, password), false)
		equal(t, "the warnings for one that is declared", warnings("auth.password"), "")
	}
}

func TestARequirementIsSaidBeforehand(t *testing.T) {
	t.Parallel()
	base, user := newAddOn(t), newAddOn(t).on(steady)
	base.publish("1.0.0")
	user.rule(user.publish("1.0.0"), `{"requires": [{"addOn": %q}]}`, base.name)
	equal(t, "kstatus", kstatus(user.create("1.0.0").waits(v1alpha1.ReasonRequirementNotMet)), []string{v1alpha1.ConditionStalled})
	required := base.on(steady).create("1.0.0")
	user.succeeds(v1alpha1.OperationInstall)

	uninstall := []string{"uninstall", base.name, "--cluster", steady}
	pinion(t, append(uninstall, "--dry-run")...).fails(user.name, "--when-unused")
	pinion(t, uninstall...).fails(user.name, "--when-unused")
	equal(t, "deletionTimestamp", required.get().DeletionTimestamp, nil)
	says(t, pinion(t, append(uninstall, "--when-unused")...).ok().stderr, "waits until nothing does")
	required.waits(v1alpha1.ReasonRequiredByAnother)
	pinion(t, "uninstall", user.name, "--cluster", steady).ok()
	required.gone()
}

func TestAWindowIsAnnouncedAndItsAbsenceToo(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	a.publish("1.0.0")
	opens := time.Now().UTC().AddDate(0, 0, 2).Truncate(24 * time.Hour).Add(time.Hour)
	made := apply(t, fmt.Sprintf(`
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: MaintenanceSchedule
metadata: {name: %[1]s}
spec:
  addOns: [%[1]s]
  clusters: {matchers: [{value: %[2]s}]}
  timeZone: America/New_York
  maintenanceWindows: [{name: night, startTime: %[3]q, endTime: %[4]q}]`, a.name, steady, opens.Format(time.RFC3339), opens.Add(time.Hour).Format(time.RFC3339))).ok()
	t.Cleanup(func() {
		must(t, hub().Delete(context.Background(), &v1alpha1.MaintenanceSchedule{ObjectMeta: named("", a.name)}))
	})
	zone, err := time.LoadLocation("America/New_York")
	must(t, err)
	says(t, made.stderr, opens.In(zone).Format("2006-01-02 15:04"), "America/New_York")

	a.on(steady).create("1.0.0")
	a.on(remote).create("1.0.0").succeeds(v1alpha1.OperationInstall)
	warning := "no maintenance window covers " + remote + ", so " + a.name
	says(t, pinion(t, "status", a.name).stderr, warning)

	a.publish("1.1.0")
	for _, command := range [][]string{{"plan"}, {"upgrade", "--dry-run=server"}} {
		warnings := func(clusters ...string) string {
			return pinion(t, append(command, a.name+"@1.1.0", "--cluster", strings.Join(clusters, ","))...).ok().stderr
		}
		says(t, warnings(steady, remote), warning)
		equal(t, "whether "+command[0]+" warns of a cluster that it leaves alone", strings.Contains(warnings(steady), "no maintenance window"), false)
	}
}
