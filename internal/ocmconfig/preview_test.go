package ocmconfig

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestAPreviewHasOnlyWhatTheChecksNeed(t *testing.T) {
	edited := func(manifest string) string { return strings.Replace(manifest, "{", `{"spec": {"new": 1}, `, 1) }
	set := func(policy string) string {
		return fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": %[1]q, "whenScaled": %[1]q}}}`, policy)
	}
	for name, c := range map[string]struct {
		installed, next     []string
		forDiff, notApplied bool
		want                string
	}{
		"a first install":              {next: []string{deployment, crd}, want: "DC//"},
		"an unchanged CRD is left out": {installed: []string{deployment, crd, claim}, next: []string{edited(deployment), crd, claim}, want: "D/P/D"},
		"a changed CRD goes once":      {installed: []string{crd, claim}, next: []string{edited(crd)}, want: "C//P"},
		"and twice for a diff":         {installed: []string{crd, claim}, next: []string{edited(crd)}, forDiff: true, want: "C//CP"},
		"a work that is not applied":   {installed: []string{deployment}, next: []string{deployment}, notApplied: true, want: "D//D"},
		"the hub's own edit of a work": {installed: []string{set("Retain")}, next: []string{set("Delete")}, want: "/S/"},
	} {
		t.Run(name, func(t *testing.T) {
			work := workOf(refs{one}, c.installed...)
			if c.notApplied {
				work.Generation++
			}
			in := PreviewInput{Objects: decoded[[]*unstructured.Unstructured](t, "["+strings.Join(c.next, ",")+"]"), Works: []workv1.ManifestWork{work}, ForDiff: c.forDiff}
			data, errEncode := in.Preview().Encode()
			p, errDecode := DecodePreview(data)
			if errEncode != nil || errDecode != nil {
				t.Fatal(errEncode, errDecode)
			}
			initials := func(objects []*unstructured.Unstructured) (text string) {
				for _, o := range objects {
					text += o.GetKind()[:1]
				}
				return text
			}
			if got := initials(p.Changed) + "/" + initials(p.Unchanged) + "/" + initials(p.Replaced); got != c.want {
				t.Errorf("the kinds changed/unchanged/replaced are %s, want %s", got, c.want)
			}
		})
	}
}

func TestAPreviewHasTheSecretVariablesThatItsManifestsHave(t *testing.T) {
	r := decoded[Rendering](t, `
Template: {agentSpec: {workload: {manifests: [{apiVersion: v1, kind: ConfigMap, data: {a: "{{API_TOKEN}} {{PASSWORD}} {{LEVEL}}"}}]}}}
Config:
  customizedVariables:
  - {name: API_TOKEN, value: plain<1>}
  - {name: PASSWORD, value: 'with\"quote'}
  - {name: LEVEL, value: verbose}
  - {name: HUB_TOKEN, value: in-no-manifest}`)
	objects, err := r.Objects()
	if err != nil {
		t.Fatal(err)
	}
	got := PreviewInput{Objects: objects, Variables: r.Config.CustomizedVariables}.Preview().Secrets
	if diff := cmp.Diff([]string{"plain<1>", `with"quote`}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheFirstMatchingStrategyCounts(t *testing.T) {
	p := decoded[PreviewInput](t, `ManifestConfigs:
- {resourceIdentifier: {resource: secrets, namespace: "*", name: "*"}}
- {resourceIdentifier: {resource: secrets, namespace: a, name: "key.*"}, updateStrategy: {type: CreateOnly}}
- {resourceIdentifier: {resource: secrets, namespace: a, name: "*"}, updateStrategy: {type: ReadOnly}}`).Preview()
	for key, want := range map[string]workv1.UpdateStrategyType{"a/key.1": "CreateOnly", "a/keys": "ReadOnly", "b/key.1": "Update"} {
		namespace, name, _ := strings.Cut(key, "/")
		if got := p.StrategyOf(schema.GroupResource{Resource: "secrets"}, &metav1.ObjectMeta{Namespace: namespace, Name: name}).Type; got != want {
			t.Errorf("%s: got %s, want %s", key, got, want)
		}
	}
}

func TestWhichConfigsCount(t *testing.T) {
	placed, byDefault := Reference(v1alpha1.ConfigDeployment, "hub", "placed"), Reference(v1alpha1.ConfigDeployment, "hub", "default")
	for name, c := range map[string]struct {
		own, placed, defaults refs
		want                  v1alpha1.ConfigReference
	}{
		"the cluster's own":     {refs{one, settings}, refs{placed}, refs{byDefault}, settings},
		"then the Placement's":  {refs{one}, refs{placed}, refs{byDefault}, placed},
		"then the default":      {nil, nil, refs{byDefault}, byDefault},
		"a kind with no config": {defaults: refs{Reference(v1alpha1.ConfigDeployment, "", addonv1beta1.ReservedNoDefaultConfigName)}},
		"never a placeholder":   {own: refs{Reference(v1alpha1.ConfigDeployment, "edge-1", PlaceholderName)}},
	} {
		s := State{AddOn: &addonv1beta1.ManagedClusterAddOn{}, Management: &addonv1beta1.ClusterManagementAddOn{}}
		s.AddOn.Spec.Configs, s.Management.Spec.DefaultConfigs = configsOf(c.own), configsOf(append(c.defaults, one))
		want := Effective{Template: two, Config: c.want, DefaultTemplate: one, ConfigBefore: c.want}
		if diff := cmp.Diff(want, s.EffectiveAfter(offer.Release("2.0.0"), nil, configsOf(c.placed))); diff != "" {
			t.Error(name, diff)
		}
	}
}

func TestOnlyAFirstInstallWaitsAtCreation(t *testing.T) {
	type world struct {
		addOn *addonv1beta1.ManagedClusterAddOn
		pin   *v1alpha1.AddOnPin
		order *v1alpha1.AddOnOrder
	}
	placeholder := Reference(v1alpha1.ConfigTemplate, "", PlaceholderName)
	for name, c := range map[string]struct {
		edit func(*world)
		want refs
	}{
		"a step that has not started": {func(*world) {}, refs{settings, placeholder}},
		"one that still waits":        {func(w *world) { w.addOn.Spec.Configs = configsOf(refs{settings, placeholder}) }, refs{settings, placeholder}},
		"one that waited, and is now adopted": {func(w *world) {
			w.addOn.Spec.Configs, w.pin.Spec.AdoptFrom = configsOf(refs{settings, placeholder}), "2.0.0"
		}, refs{settings, two}},
		"a pin with no order yet":         {func(w *world) { w.order = nil }, refs{settings, placeholder}},
		"no pin":                          {func(w *world) { w.pin, w.order = nil, nil }, refs{settings}},
		"a version that is not published": {func(w *world) { w.order, w.pin.Spec.DesiredVersion = nil, "9.0.0" }, refs{settings}},
		"a selected version":              {func(w *world) { w.order.Spec.Selection.Version = "1.0.0" }, refs{settings, one}},
		"a pin that has run":              {func(w *world) { w.pin.Status.CurrentVersion = "2.0.0" }, refs{settings, two}},
		"a pin that adopts":               {func(w *world) { w.pin.Spec.AdoptFrom = "2.0.0" }, refs{settings, two}},
		"the hub's own creation":          {func(w *world) { w.addOn.Labels = map[string]string{v1alpha1.CreatedLabel: "true"} }, refs{settings, two}},
	} {
		w := world{&addonv1beta1.ManagedClusterAddOn{}, &v1alpha1.AddOnPin{}, &v1alpha1.AddOnOrder{}}
		w.addOn.Spec.Configs, w.pin.Spec.DesiredVersion, w.order.Spec.Version = configsOf(refs{settings}), "2.0.0", "2.0.0"
		c.edit(&w)
		if diff := cmp.Diff(configsOf(c.want), AtCreation(w.addOn, w.pin, w.order, offer)); diff != "" {
			t.Error(name, diff)
		}
	}
}
