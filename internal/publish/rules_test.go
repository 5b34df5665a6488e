package publish

import (
	"slices"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func TestRequirementsAreReadOrRefused(t *testing.T) {
	got, err := ParseRequirements([]string{"dns.inner", "certs@>=1.14.0 <2.0.0"})
	if want := []v1alpha1.Requirement{{AddOn: "dns.inner"}, {AddOn: "certs", Version: ">=1.14.0 <2.0.0"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := ParseRequirements([]string{""}); got != nil || err != nil {
		t.Errorf("an empty text gives %v, %v", got, err)
	}
	for texts, phrase := range map[string]string{
		"dns,certs": "repeat the flag", "certs>=1": "ADDON@RANGE", "certs@": "ADDON@RANGE", "dns|": "ADDON@RANGE", "dns|dns@1.x": "twice", "certs@new": "--requires certs: ",
	} {
		if _, err := ParseRequirements(strings.Split(texts, "|")); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%s: got %v, want %q", texts, err, phrase)
		}
	}
}

func TestVerificationAndRequirementsCarryOverUnlessGiven(t *testing.T) {
	releases := policy.NewReleaseSet("hello", pintest.Typed[v1alpha1.AddOnRelease](t, `spec: {addOn: hello, version: 0.0.1, requires: [{addOn: dns}],
		helm: {chart: "oci://registry.example/charts/hello"}, verify: {helmTest: true, metrics: [{name: errors}]}}`))
	for name, tc := range map[string]struct {
		given    Settings
		helmTest bool
		requires []v1alpha1.Requirement
		notes    string
	}{
		"nothing given": {Settings{}, true, []v1alpha1.Requirement{{AddOn: "dns"}}, "from 0.0.1: requires, verify.helmTest, verify.metrics. "},
		"both off":      {Settings{HelmTest: new(false), Requires: new([]v1alpha1.Requirement)}, false, nil, "from 0.0.1: verify.metrics. "},
		"another need":  {Settings{Requires: &[]v1alpha1.Requirement{{AddOn: "certs"}}}, true, []v1alpha1.Requirement{{AddOn: "certs"}}, "the requirement dns (--requires lacks it)"},
	} {
		p, err := Prepare(exampleChart, Options{To: "oci://registry.example/charts", Settings: tc.given})
		if err != nil {
			t.Fatal(err)
		}
		notes, err := p.inherit(releases)
		if spec := p.Release.Spec; err != nil || spec.Verify.HelmTest != tc.helmTest || len(spec.Verify.Metrics) != 1 ||
			!slices.Equal(spec.Requires, tc.requires) || !strings.Contains(strings.Join(notes, " "), tc.notes) {
			t.Errorf("%s: got %+v, %q, %v", name, spec, notes, err)
		}
	}
}

func TestAFreeDiskThatIsNoSizeIsRefused(t *testing.T) {
	for _, size := range []v1alpha1.DiskSize{"2", "500m", "2GB", "-1Gi", "0Gi", "1e99"} {
		_, err := Prepare("../../examples/host-program", Options{To: "oci://registry.example/charts", Settings: Settings{MinFreeDisk: &size}})
		if err == nil || !strings.Contains(err.Error(), "--min-free-disk") {
			t.Errorf("%s: got %v", size, err)
		}
	}
}
