package publish

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
	"github.com/pinion-fleet/pinion/test/pintest"
)

const exampleChart = "../../examples/hello"

func TestPrepareNamesTheMistake(t *testing.T) {
	for phrase, options := range map[string]Options{
		"--to is not an OCI address": {To: "https://registry.example/charts"},
		"cannot name an add-on":      {To: "oci://registry.example/charts", AddOn: "Hello"},
		"not a full version":         {To: "oci://registry.example/charts", Version: "1.2"},
	} {
		if _, err := Prepare(exampleChart, options); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want an error that says %q", err, phrase)
		}
	}
}

func TestAReleaseInheritsWhatWasNotGiven(t *testing.T) {
	releases := policy.NewReleaseSet("hello", pintest.Typed[v1alpha1.AddOnRelease](t, `spec: {addOn: hello, version: 1.0.0, upgradeFrom: 0.9.x,
		helm: {chart: "oci://registry.example/charts/hello", namespace: demo, secretRef: {name: pull}, values: {color: red}}}`))
	const notTheRange = `upgradeFrom ("0.9.x" excludes 1.0.0).`
	for name, tc := range map[string]struct {
		options   Options
		namespace string
		notes     []string
	}{
		"nothing given": {Options{}, "demo", []string{
			"Carried over from 1.0.0: helm.namespace, helm.secretRef, helm.values. --fresh carries nothing over.",
			"Not carried over from 1.0.0: " + notTheRange,
		}},
		"empty settings win too": {Options{Settings: Settings{Namespace: new(""), Secret: new(""), Values: &values.Values{}}}, "", []string{
			"Not carried over from 1.0.0: the values color (--values lacks them); " + notTheRange,
		}},
		"another registry": {Options{To: "oci://other.example/charts"}, "demo", []string{
			"Carried over from 1.0.0: helm.namespace, helm.values. --fresh carries nothing over.",
			"Not carried over from 1.0.0: helm.secretRef (it was for another registry: see --secret); " + notTheRange,
		}},
		"a fresh release":          {Options{Fresh: true}, "", nil},
		"the same version again":   {Options{Version: "1.0.0"}, "demo", nil},
		"a version below the rest": {Options{Version: "0.1.0"}, "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			tc.options.To = cmp.Or(tc.options.To, "oci://registry.example/charts")
			tc.options.Version = cmp.Or(tc.options.Version, "1.1.0")
			p, err := Prepare(exampleChart, tc.options)
			if err != nil {
				t.Fatal(err)
			}
			notes, err := p.inherit(releases)
			if namespace := p.Release.Spec.Helm.Namespace; err != nil || namespace != tc.namespace || !slices.Equal(notes, tc.notes) {
				t.Errorf("got the namespace %q, the notes %q and %v", namespace, notes, err)
			}
		})
	}
}

func TestOnlyHelmOptionsThatDifferAreSet(t *testing.T) {
	options := v1alpha1.HelmDelivery{HelmOptions: v1alpha1.HelmOptions{SkipSchemaValidation: true}}
	changes := setHelmOptions(&options, &v1alpha1.HelmDelivery{HelmOptions: v1alpha1.HelmOptions{PostHooks: v1alpha1.PostHooksAfterReady}})
	if options.HelmOptions != (v1alpha1.HelmOptions{}) || !slices.Equal(changes, []string{"set helm.skipSchemaValidation to false"}) {
		t.Errorf("got %+v and %q", options, changes)
	}
}

func TestDistributionCarriesOverOnlyWithItsSecret(t *testing.T) {
	releases := policy.NewReleaseSet("hello", pintest.Typed[v1alpha1.AddOnRelease](t, `spec: {addOn: hello, version: 0.0.1,
		helm: {chart: "oci://registry.example/charts/hello", secretRef: {name: pull, distribute: true}}}`))
	for name, tc := range map[string]struct {
		options     Options
		distributes bool
	}{
		"nothing given":        {Options{}, true},
		"the same Secret":      {Options{Settings: Settings{Secret: new("pull")}}, true},
		"switched off":         {Options{Settings: Settings{DistributeSecret: new(false)}}, false},
		"another Secret":       {Options{Settings: Settings{Secret: new("other")}}, false},
		"another, switched on": {Options{Settings: Settings{Secret: new("other"), DistributeSecret: new(true)}}, true},
		"for another registry": {Options{To: "oci://other.example/charts", Settings: Settings{Secret: new("pull")}}, false},
	} {
		tc.options.To = cmp.Or(tc.options.To, "oci://registry.example/charts")
		p, err := Prepare(exampleChart, tc.options)
		if err == nil {
			_, err = p.inherit(releases)
		}
		if err != nil || p.Release.Spec.Helm.DistributesSecret() != tc.distributes {
			t.Errorf("%s: got %+v, %v", name, p.Release.Spec.Helm.SecretRef, err)
		}
	}
}

func TestReleaseNamesAreValidAndDistinct(t *testing.T) {
	if name := version.ObjectName("hello", "1.2.3-rc.1"); name != "hello-1.2.3-rc.1" {
		t.Errorf("got %s", name)
	}
	seen := map[string]bool{}
	for _, v := range []v1alpha1.Version{"1.0.0-a", "1.0.0+a", "1.0.0+A", "1.0.0-A", "1.0.0-a-", "1.0.0--.-+-"} {
		name := version.ObjectName("hello", v)
		if problems := validation.IsDNS1123Subdomain(name); seen[name] || len(problems) > 0 {
			t.Errorf("%s gives %s: repeated or invalid: %v", v, name, problems)
		}
		seen[name] = true
	}
}
