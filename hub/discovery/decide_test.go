package discovery

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func TestDecide(t *testing.T) {
	type versions = []v1alpha1.Version
	var many versions
	for patch := 149; patch >= 0; patch-- {
		many = append(many, v1alpha1.Version(fmt.Sprint("1.0.", patch)))
	}
	for name, tc := range map[string]struct {
		within                 v1alpha1.Range
		listed, existing, want versions
		says                   string
	}{
		"a range":                   {within: "1.x", listed: versions{"2.0.0", "1.1.0", "1.0.0", "0.9.0"}, want: versions{"1.1.0", "1.0.0"}, says: "2 versions in range, up to 1.1.0"},
		"nothing in range":          {within: "3.x", listed: versions{"2.0.0"}, says: "no version in range"},
		"a release in any spelling": {listed: versions{"1.1.0", "1.0.0"}, existing: versions{"v1.1.0"}, want: versions{"1.0.0"}},
		"builds":                    {listed: versions{"1.0.0+a", "1.0.0+A", "1.0.0-a"}, existing: versions{"1.0.0"}, want: versions{"1.0.0+a", "1.0.0+A", "1.0.0-a"}},
		"too many":                  {listed: many, want: many[:100], says: "Only the highest 100"},
		"too many, the next time":   {listed: many, existing: many[:100], says: "Only the highest 100"},
	} {
		t.Run(name, func(t *testing.T) {
			var releases []v1alpha1.AddOnRelease
			for _, v := range tc.existing {
				releases = append(releases, v1alpha1.AddOnRelease{Spec: v1alpha1.AddOnReleaseSpec{AddOn: "hello", Version: v}})
			}
			d := &v1alpha1.Discovery{Versions: tc.within, HelmDelivery: v1alpha1.HelmDelivery{
				ChartSource: v1alpha1.ChartSource{Chart: "oci://registry.example/hello"}, Namespace: "greetings",
				HelmOptions: v1alpha1.HelmOptions{PostHooks: v1alpha1.PostHooksAfterApply, SkipSchemaValidation: true},
			}}
			missing, report := decide(d, tc.listed, policy.NewReleaseSet("hello", releases))
			var got versions
			names := map[string]bool{}
			for _, r := range missing {
				got = append(got, r.Spec.Version)
				if names[r.Name] || len(validation.IsDNS1123Subdomain(r.Name)) > 0 {
					t.Errorf("the name %q is taken or invalid", r.Name)
				}
				names[r.Name] = true
				if errs := policy.CheckRelease(r); len(errs) > 0 || *r.Spec.Helm != d.HelmDelivery || r.Labels[v1alpha1.DiscoveredLabel] != "true" {
					t.Errorf("got the release %+v with the faults %v", r, errs)
				}
			}
			if !slices.Equal(got, tc.want) || !strings.Contains(report.Message, tc.says) {
				t.Errorf("got %v and %q, want %v and %q", got, report.Message, tc.want, tc.says)
			}
		})
	}
}
