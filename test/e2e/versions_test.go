package e2e

import (
	"fmt"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// manifest returns a pin as a person would write it, with the version and any
// more metadata given as YAML.
func (p pin) manifest(version, metadata string) string {
	return fmt.Sprintf(`
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  namespace: %s
  name: %s
  %s
spec:
  desiredVersion: %s
`, p.cluster, p.name, metadata, version)
}

func TestVersionIsNeverGuessed(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	for _, version := range []string{"1.1.0", "1.10.0", "1.2.3"} {
		p.publish(version)
	}
	for written, phrases := range map[string][]string{
		`1.10`:    {"is a number", "in quotes"},
		`"1.10"`:  {"not a full version", "1.10.0"},
		`latest`:  {"not a version", "exact version"},
		`">=1.0"`: {"is a range", "exact version"},
		`1.9.9`:   {"no release 1.9.9", "Valid versions: 1.10.0, 1.2.3, 1.1.0"},
	} {
		apply(t, p.manifest(written, "")).fails(phrases...)
	}

	apply(t, p.manifest(`"1.2.3 "`, "")).ok()
	installed := p.succeeds(v1alpha1.OperationInstall)
	equal(t, "desiredVersion", installed.DesiredVersion, "1.2.3")
	apply(t, p.manifest(`V1.2.3`, "")).ok("configured")
	equal(t, "history", p.succeeds(v1alpha1.OperationInstall).History, installed.History)
	apply(t, p.manifest(`1.10`, "")).fails("is a number")
}

func TestLeadingVMakesNoDifference(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.push("v1.2.3", p.archive("v1.2.3"))
	p.offer("1.2.3", "")
	installed := p.create("1.2.3").succeeds(v1alpha1.OperationInstall)
	untouched := p.mark()

	equal(t, "history", p.edit(desired("v1.2.3")).succeeds(v1alpha1.OperationInstall).History, installed.History)
	refused(t, hub().Create(t.Context(), p.release("v1.2.3")), "already offers")
	heartbeats(t, steady, 1)
	untouched()
}

func TestAnotherBuildIsAnUpgrade(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	for _, version := range []string{"1.0.0+b", "1.0.0+a"} {
		p.push(version, p.archive(version))
		p.offer(version, "")
	}
	p.create("1.0.0+b").succeeds(v1alpha1.OperationInstall)
	p.edit(desired("1.0.0+a")).succeeds(v1alpha1.OperationUpgrade)
}
