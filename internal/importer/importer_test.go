package importer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func TestVersionHints(t *testing.T) {
	for config, want := range map[string]string{
		`metadata: {name: hello-v1.2.0}`:                                            "1.2.0",
		`metadata: {name: hello-1.2.0-rc.1}`:                                        "1.2.0-rc.1",
		`metadata: {name: hello-1.2.0-arm64}`:                                       "",
		`metadata: {name: hello-1.2.0, labels: {app.kubernetes.io/version: 1.3.0}}`: "1.2.0 1.3.0",
		`{metadata: {name: hello-1.2.0}, spec: {image: "proxy:0.4.0"}}`:             "1.2.0",
		`spec: {customizedVariables: [{name: PINION_VERSION, value: 1.2.0}]}`:       "1.2.0",
		`spec: [{image: "host:5000/a:v1.2.0@sha256:0"}, {image: "b:1.2.0"}]`:        "1.2.0",
		`spec: [{image: "a:1.2.0"}, {image: "proxy:0.4.0"}]`:                        "0.4.0 1.2.0",
		`spec: [{image: "a:latest"}, {image: "proxy:0.4.0"}]`:                       "",
	} {
		var o unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(config), &o.Object); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(versionHints([]*unstructured.Unstructured{&o}), " "); got != want {
			t.Errorf("%s: got %q, want %q", config, got, want)
		}
	}
}

func TestImportPlan(t *testing.T) {
	template := func(name string) v1alpha1.ConfigReference {
		return ocmconfig.Reference(v1alpha1.ConfigTemplate, "", name)
	}
	releases := policy.NewReleaseSet("hello", []v1alpha1.AddOnRelease{{
		ObjectMeta: metav1.ObjectMeta{Name: "first"},
		Spec:       v1alpha1.AddOnReleaseSpec{AddOn: "hello", Version: "0.1.0", Configs: []v1alpha1.ConfigReference{template("old")}},
	}})
	// Each cluster, from c0 on, runs one of the templates.
	for name, c := range map[string]struct{ templates, stated, pinned, want, problem string }{
		"one release serves many":     {templates: "t-1.0.0 t-1.0.0 old", want: "hello-1.0.0 c0=1.0.0 c1=1.0.0 c2=0.1.0"},
		"a flag wins":                 {templates: "t-1.0.0", stated: "t-1.0.0=2.0.0", want: "hello-2.0.0 c0=2.0.0"},
		"a pinned cluster is skipped": {templates: "stable old", pinned: "c0", want: "c1=0.1.0"},
		"no version":                  {templates: "stable stable old", problem: "c0, c1: the AddOnTemplate stable names no version: give --version stable=VERSION"},
		"a version twice":             {templates: "a-1.0.0 b-1.0.0", problem: "the release hello-1.0.0 has that version with other content"},
		"a version that is taken":     {templates: "t-0.1.0", problem: "the release first has that version"},
		"a flag against a release":    {templates: "old", stated: "old=3.0.0", problem: "is 0.1.0 already"},
		"a mistyped flag":             {templates: "old", stated: "odl=0.1.0", problem: "--version odl: no cluster runs that config: use one of old"},
		"a template that is gone":     {templates: "gone", problem: "no longer exists"},
	} {
		fleet := Fleet{releases: releases, clusters: map[string]ocmconfig.State{}, configs: map[v1alpha1.ConfigReference]*unstructured.Unstructured{}}
		for i, name := range strings.Fields(c.templates) {
			hashes := fmt.Sprintf(`{"addontemplates.addon.open-cluster-management.io//%s": "abc"}`, name)
			work := workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{workv1.ManifestConfigSpecHashAnnotationKey: hashes}}}
			fleet.clusters[fmt.Sprint("c", i)] = ocmconfig.State{Works: []workv1.ManifestWork{work}}
			if name != "gone" {
				fleet.configs[template(name)] = &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": name}}}
			}
		}
		if c.pinned != "" {
			fleet.pins = []v1alpha1.AddOnPin{{ObjectMeta: metav1.ObjectMeta{Namespace: c.pinned}}}
		}
		stated := StatedVersions{}
		if config, v, ok := strings.Cut(c.stated, "="); ok {
			stated[config] = v1alpha1.Version(v)
		}
		plan, err := fleet.Plan(stated)
		var got []string
		for _, release := range plan.Releases {
			got = append(got, release.Name)
		}
		for _, pin := range plan.Pins {
			got = append(got, fmt.Sprint(pin.Namespace, "=", pin.Spec.DesiredVersion))
		}
		if !slices.Equal(got, strings.Fields(c.want)) || (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%s: got %v and %v", name, got, err)
		}
	}
}
