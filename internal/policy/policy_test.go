package policy_test

import (
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func TestCheckReleaseSources(t *testing.T) {
	for source, want := range map[v1alpha1.ChartSource]string{
		{Chart: "oci://registry.example:5000/charts/hello"}:                     "",
		{Chart: "oci://registry.example/hello:1.0.0"}:                           "no tag",
		{Chart: "oci://registry.example"}:                                       "oci://HOST/PATH/NAME",
		{Chart: "oci://me:hunter2@registry.example/hello"}:                      "secretRef",
		{Chart: "hello", Repository: "https://charts.example/stable"}:           "",
		{Chart: "hello", Repository: "https://me:hunter2@charts.example"}:       "secretRef",
		{Chart: "hello", Repository: "http://charts.example"}:                   "plainHTTP",
		{Chart: "hello", Repository: "http://charts.example", PlainHTTP: true}:  "",
		{Chart: "hello", Repository: "http://[::1%25lo]:8080"}:                  "",
		{Chart: "hello", Repository: "http://127.0.0.1:8080"}:                   "",
		{Chart: "hello", Repository: "oci://registry.example", PlainHTTP: true}: "chart: oci://",
	} {
		r := pintest.Release("1.0.0", func(s *v1alpha1.AddOnReleaseSpec) { s.Helm.ChartSource = source })
		var got string
		if errs := policy.CheckRelease(&r); len(errs) > 0 {
			got = errs.ToAggregate().Error()
		}
		if (want == "") != (got == "") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%+v: got %q, want %q", source, got, want)
		}
	}
}

func TestFaultsHaveAFieldAndAPosition(t *testing.T) {
	r := pintest.Release("1.0.0", func(s *v1alpha1.AddOnReleaseSpec) { s.UpgradeFrom = ">=1.0.0, <two" })
	pin := v1alpha1.AddOnPinSpec{Care: v1alpha1.Care{IngressNodes: "a=b,c in x", Waive: v1alpha1.Waivers{"EmptyDirs"}}}
	got := append(policy.CheckRelease(&r), policy.CheckPin(&pin)...).ToAggregate().Error()
	for _, want := range []string{"spec.upgradeFrom", `"<two" at position 10`, "spec.ingressNodes", "from position 5", "spec.waive[0]", `"EmptyDir"`} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}
