package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func valuesFile(t *testing.T, content string) string {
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
	a.on(remote).create("1.0.0")
	says(t, pinion(t, "status", a.name).stderr, "no maintenance window covers "+remote)
}
