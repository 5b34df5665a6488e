package chart

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"sigs.k8s.io/yaml"
)

var plain = Options{Name: "logs", Version: "1.0.0"}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

type configMapObject struct {
	Metadata struct{ Name string }
	Data     map[string]string
}

// installed renders and splits a package as Helm does, and returns each object's data by name.
func installed(t *testing.T, p *Package) map[string]map[string]string {
	t.Helper()
	rendered, err := new(engine.Engine).RenderWithContext(t.Context(), p.Chart, map[string]any{})
	must(t, err)
	_, manifests, err := releaseutil.SortManifests(rendered, nil, releaseutil.InstallOrder)
	must(t, err)
	objects := map[string]map[string]string{}
	for _, m := range manifests {
		var o configMapObject
		must(t, yaml.Unmarshal([]byte(m.Content), &o))
		objects[o.Metadata.Name] = o.Data
	}
	return objects
}

func TestManifestsAreInstalledVerbatim(t *testing.T) {
	want := map[string]string{
		"template": "{{ $labels.pod }} {{", "phrase": "<no value>", "separator": "a\n---\nb\n", "indented": "  a\n\tb \n\n",
		"on": "yes", "number": "1e3", "time": "12:30", "empty": "", "unicode": "é 😀 \u0085\u2028\x7f", "<<": "a/b",
	}
	data, err := json.Marshal(want)
	must(t, err)
	got := installed(t, pack(t, folder(t, map[string]string{
		"a.json": `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"json"},"data":` + string(data) + "}",
		"b.yaml": configMap("block") + "data:\n  kept: |+\n    {{ .x }}\n\n  last: |\n    a\n    ---\n",
	}), plain))
	if diff := cmp.Diff(map[string]map[string]string{"json": want, "block": {"kept": "{{ .x }}\n\n", "last": "a\n---\n"}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestManifestsAsPeopleKeepThem(t *testing.T) {
	p := pack(t, folder(t, map[string]string{
		"windows.YML":        "\uFEFFapiVersion: v1\r\nkind: ConfigMap\r\nmetadata:\r\n  name: a\r\n",
		"sub/_several.yaml":  "---\n# Nothing.\n---\n" + configMap("b") + "...\n--- # Next.\n" + configMap("c"),
		"list.json":          `{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"d"}}]}`,
		"README.md":          "{{ not yaml",
		"tsconfig.json":      "{ // Not YAML: either.\n]",
		"values.yaml":        "replicas: 2\n",
		"kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
		".git/x.yaml":        configMap("hidden"),
		"._windows.yml":      "\x00\x05",
	}), plain)
	if diff := cmp.Diff([]string{"a", "b", "c", "d"}, slices.Sorted(maps.Keys(installed(t, p)))); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"kustomization.yaml", "tsconfig.json", "values.yaml"}, p.Skipped); diff != "" {
		t.Error(diff)
	}
}

func TestCRDsComeBeforeTheRest(t *testing.T) {
	const crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: logs.example.com\n"
	mixed := pack(t, folder(t, map[string]string{"all.yaml": configMap("a") + "---\n" + crd}), plain)
	if crds, rest := len(mixed.Chart.CRDObjects()), len(installed(t, mixed)); crds != 1 || rest != 1 {
		t.Errorf("got %d files in crds/ and %d rendered objects", crds, rest)
	}
	if alone := pack(t, folder(t, map[string]string{"crd.yaml": crd}), plain); len(installed(t, alone)) != 1 {
		t.Error("a folder of CRDs renders nothing")
	}
}

func TestManifestRefusals(t *testing.T) {
	for want, content := range map[string]map[string]string{
		"no Kubernetes object":                       {"README.md": ""},
		"a.yaml: line 1 cannot be read as YAML":      {"a.yaml": "apiVersion: [\n"},
		"a.json is not valid JSON":                   {"a.json": "// Ours.\n" + `{"apiVersion":"v1","kind":"A"}`},
		`mapping key "apiVersion" already defined`:   {"a.yaml": configMap("a") + configMap("b")},
		"a.yaml line 6 is not a Kubernetes object":   {"a.yaml": configMap("a") + "---\nfoo: bar\n"},
		"a.yaml line 1 is not a Kubernetes object":   {"a.yaml": "apiversion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"},
		"is in both a.yaml line 1 and b.yaml line 1": {"a.yaml": configMap("a"), "b.yaml": configMap("a")},
		"hello/Chart.yaml belongs to a chart":        {"hello/Chart.yaml": helloChart, "hello/templates/a.yaml": ""},
	} {
		_, err := Pack(folder(t, content), plain)
		wantError(t, err, want)
	}
	_, err := Pack(folder(t, map[string]string{"a.yaml": configMap("a")}), Options{Name: "logs"})
	wantError(t, err, ErrVersionNeeded.Error())
}
