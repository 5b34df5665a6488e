package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// overlays returns two clusters over one base, with east's kustomization ending in more.
func overlays(more string, extra files) files {
	f := files{
		"kustomization.yaml":      "resources: [east, west]",
		"base/kustomization.yaml": "resources: [pin.yaml]\nlabels: [{pairs: {tier: edge}}]",
		"base/pin.yaml":           basePin,
		"west/kustomization.yml":  "namespace: west\nresources: [../base]",
		"east/kustomization.yaml": "namespace: east\nresources: [../base/]\n" + more,
	}
	maps.Copy(f, extra)
	return f
}

func indented(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }

const replaceVersion = "- op: replace\n  path: /spec/desiredVersion\n  value: §\n"

func jsonPatch(operation string) string {
	return "patches: [{target: {kind: AddOnPin}, patch: '[" + operation + "]'}]"
}

// built returns the pins that kustomize itself builds.
func built(t *testing.T, fsys fstest.MapFS) map[Key]string {
	t.Helper()
	disk := filesys.MakeFsInMemory()
	for name, file := range fsys {
		if err := disk.WriteFile("/"+name, file.Data); err != nil {
			t.Fatal(err)
		}
	}
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, "/")
	if err != nil {
		t.Fatal(err)
	}
	pins := map[Key]string{}
	for _, r := range resources.Resources() {
		pins[Key{r.GetNamespace(), r.GetName()}], _ = r.GetString("spec.desiredVersion")
	}
	return pins
}

func TestKustomizeAgrees(t *testing.T) {
	patch := files{"east/patch.yaml": patchPin}
	stale := strings.ReplaceAll(patchPin, "§", "0.1.0")
	for name, f := range map[string]files{
		"namespace from the kustomization": {"Kustomization": "namespace: east\nresources: [pin.txt]", "pin.txt": patchPin},
		"outermost namespace wins": {
			"kustomization.yaml": "namespace: east\nresources: [a]", "a/kustomization.yaml": "namespace: inner\nresources: [p.yaml]",
			"a/p.yaml": strings.Replace(eastPin, "east", "own", 1),
		},
		"patch file":            overlays("patches: [{path: patch.yaml}]", patch),
		"patchesStrategicMerge": overlays("patchesStrategicMerge: [patch.yaml]", patch),
		"later patch wins":      overlays("patches: [{path: patch.yaml}]\npatchesStrategicMerge: [stale.yaml]", files{"east/patch.yaml": patchPin, "east/stale.yaml": stale}),
		"target by pattern":     overlays("patches: [{path: patch.yaml, target: {name: 'hel.*'}}]", files{"east/patch.yaml": strings.Replace(patchPin, "hello", "any", 1)}),
		"target by label": overlays("patches: [{path: patch.yaml, target: {labelSelector: tier=edge}}, {path: stale.yaml, target: {labelSelector: tier=core}}]",
			files{"east/patch.yaml": patchPin, "east/stale.yaml": stale}),
		"inline patch":         overlays("patches:\n- patch: |-\n"+indented(patchPin), nil),
		"inline JSON patch":    overlays(strings.ReplaceAll("patches:\n- target: {kind: AddOnPin}\n  patch: | # é\n\n"+indented(replaceVersion), "\n", "\r\n"), nil),
		"patchesJson6902":      overlays("patchesJson6902: [{path: p.yaml, target: {kind: AddOnPin, name: hello, namespace: east}}]", files{"east/p.yaml": replaceVersion}),
		"patch from above":     overlays("", files{"kustomization.yaml": "resources: [east, west]\npatches: [{path: p.yaml}]", "p.yaml": eastPin}),
		"component":            overlays("components: [../next]", files{"next/kustomization.yaml": "kind: Component\npatches: [{path: p.yaml}]", "next/p.yaml": patchPin}),
		"annotations replaced": overlays("patches: [{path: patch.yaml}, {target: {name: hello}, patch: '- {op: add, path: /metadata/annotations, value: {a: b}}'}]", patch),
		"whole spec replaced": overlays("patches: [{path: stale.yaml}, {target: {name: hello}, path: p.yaml}]",
			files{"east/stale.yaml": stale, "east/p.yaml": "- {op: replace, path: /spec, value: {desiredVersion: §}}"}),
		"patch of a cluster that is a base": {
			"kustomization.yaml": "resources: [east]", "west/kustomization.yaml": "namespace: west\nresources: [p.yaml]", "west/p.yaml": basePin,
			"east/kustomization.yaml": "namespace: east\nresources: [../west]\npatches: [{path: p.yaml}]", "east/p.yaml": patchPin,
		},
		"component with a pin": {
			"kustomization.yaml": "namespace: east\ncomponents: [c]", "c/kustomization.yaml": "kind: Component\nresources: [p.yaml]", "c/p.yaml": patchPin,
		},
		"more pins than a batch": manyWithATargetedPatch(),
		"base's only user":       overlays("", files{"base/pin.yaml": patchPin, "west/kustomization.yml": "namespace: west\nresources: [../base]\npatches: [{path: p.yaml}]", "west/p.yaml": stale}),
		"deleted from the rest":  overlays("", files{"base/pin.yaml": patchPin, "west/kustomization.yml": "namespace: west\nresources: [../base]\npatches: [{path: p.yaml}]", "west/p.yaml": stale + "$patch: delete"}),
	} {
		t.Run(name, func(t *testing.T) {
			found := map[Key]string{}
			for key, pin := range read(t, f.at("1.0.0"), ".").Pins() {
				found[key] = string(pin.Version)
			}
			want := built(t, f.at("1.0.0"))
			if diff := cmp.Diff(want, found); diff != "" {
				t.Fatal(diff)
			}
			wantEdit(t, f, ".")
			want[east] = string(upgrade.To)
			if diff := cmp.Diff(want, built(t, f.at(string(upgrade.To)))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestKustomizationAboveTheRootCounts(t *testing.T) {
	f := files{"kustomization.yaml": "namespace: east\nresources: [a/p.yaml, b.yaml]", "a/p.yaml": patchPin, "b.yaml": strings.Replace(basePin, "hello", "other", 1)}
	for _, root := range []string{"a", "./a/", "/a/p.yaml"} {
		wantEdit(t, f, root)
		if pins := read(t, f.at("1.0.0"), root).Pins(); !cmp.Equal(pins, map[Key]Pin{east: {"1.0.0", "a/p.yaml", 6, ""}}) {
			t.Errorf("%s: got %v", root, pins)
		}
	}
}

func TestUnsafePinsAreLeftAlone(t *testing.T) {
	for name, tc := range map[string]struct {
		files         files
		root, problem string
	}{
		"shared base":                  {overlays("", nil), ".", "other pins share"},
		"base shared outside the root": {overlays("", nil), "east", "other pins share"},
		"base shared with a renamer":   {overlays("", files{"west/kustomization.yml": "namePrefix: x-\nnamespace: east\nresources: [../base]"}), ".", "other pins share"},
		"base outside the root":        {overlays("", files{"west/kustomization.yml": ""}), "east", "outside the path"},
		"another cluster as the base": {files{
			"west/kustomization.yaml": "namespace: west\nresources: [p.yaml]", "west/p.yaml": basePin,
			"east/kustomization.yaml": "namespace: east\nresources: [../west]",
		}, ".", "names the cluster west"},
		"patch shared with a remote pin": {overlays("patches: [{path: ../p.yaml, target: {name: hello}}]", files{
			"west/kustomization.yml": "namespace: west\nresources: [example.com/fleet/base]\npatches: [{path: ../p.yaml, target: {name: hello}}]", "p.yaml": patchPin,
		}), ".", "other pins share"},
		"component shared with a remote pin": {overlays("components: [../stage]", files{
			"west/kustomization.yml": "namespace: west\nresources: [example.com/fleet/base]\ncomponents: [../stage]", "stage/p.yaml": patchPin,
			"stage/kustomization.yaml": "kind: Component\npatches: [{path: p.yaml, target: {name: hello}}]",
		}), ".", "other pins share"},
		"patch beside a remote cluster": {overlays("", files{
			"kustomization.yaml": "resources: [east, example.com/fleet/west]\npatches: [{path: p.yaml, target: {name: hello}}]", "p.yaml": patchPin,
			"west/kustomization.yml": "",
		}), ".", "other pins share"},
		"shared patch":              {overlays("", files{"kustomization.yaml": "resources: [east, west]\npatches: [{path: p.yaml, target: {kind: AddOnPin}}]", "p.yaml": patchPin}), ".", "other pins share"},
		"unmatched patch":           {overlays("patches: [{path: p.yaml}]", files{"east/p.yaml": eastPin}), ".", "east/p.yaml:1: kustomize cannot apply this patch: no matches"},
		"quoted patch":              {overlays(`patches: [{target: {name: hello}, patch: "[{op: add, path: /spec/desiredVersion, value: §}]"}]`, nil), ".", "| block"},
		"replacement":               {overlays("replacements: [{targets: [{select: {kind: AddOnPin}, fieldPaths: [spec.desiredVersion]}]}]", nil), ".", "replacement"},
		"transformer":               {overlays("transformers: [t.yaml]", files{"east/t.yaml": "kind: NamespaceTransformer"}), ".", "transformer"},
		"missing patch":             {overlays("patches: [{path: p.yaml}]", nil), ".", "east/kustomization.yaml:3: this patch may change"},
		"templated patch":           {overlays("patches: [{path: p.yaml}]", files{"east/p.yaml": strings.Replace(patchPin, "§", "{{ .v }}", 1)}), ".", "is a template"},
		"patch that tests":          {overlays(jsonPatch("{op: test, path: /spec/desiredVersion, value: 1.0.0}"), nil), ".", "tests for one version"},
		"patch that copies":         {overlays(jsonPatch("{op: copy, from: /spec, path: /spec/values}"), nil), ".", "not followed"},
		"path that is absent":       {overlays(jsonPatch("{op: add, path: /spec/a/b, value: 1}"), nil), ".", "east/kustomization.yaml:3: kustomize cannot apply"},
		"object replaced whole":     {overlays(jsonPatch(`{op: replace, path: "", value: {kind: AddOnPin, metadata: {name: hello}}}`), nil), ".", "east/kustomization.yaml:3: kustomize cannot apply"},
		"version set as a label":    {overlays("labels: [{pairs: {desiredVersion: 2.0.0}, fields: [{path: spec}]}]", nil), ".", "another version"},
		"setting of the wrong type": {overlays("commonLabels: [a]", files{"kustomization.yaml": "resources: [east]\ncommonAnnotations: {a: b}"}), ".", "east/kustomization.yaml:1: kustomize cannot build"},
		"aliased anchor":            {files{"p.yaml": spelled(" &v §\n  values: {tag: *v}")}, ".", "anchor"},
		"alias":                     {files{"p.yaml": "x: &v §\n" + spelled(" *v")}, ".", "anchor"},
		"merge key":                 {files{"p.yaml": "x: &v {desiredVersion: §}\n" + strings.Replace(eastPin, "desiredVersion: §", "<<: *v", 1)}, ".", "anchor"},
		"defined twice":             {files{"a.yaml": eastPin, "b.json": jsonPin}, ".", "twice, at a.yaml:7 and b.json:4"},
		"repeated key":              {files{"p.yaml": eastPin + "  desiredVersion: §\n"}, ".", "repeated at p.yaml:8"},
		"Flux variable":             {files{"p.yaml": spelled(" ${version:=1.0.0}")}, ".", "variable"},
		"number":                    {files{"p.yaml": spelled(" 1.10")}, ".", "1.10.0"},
		"no version":                {files{"p.yaml": spelled("")}, ".", "no version"},
		"broken overlayer":          {files{"a/p.yaml": eastPin, "kustomization.yaml": "namespace: [west"}, "a", "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			tree := read(t, tc.files.at("1.0.0"), tc.root)
			if got := tree.Pins()[east]; !strings.Contains(got.Problem, tc.problem) {
				t.Errorf("got %+v, want %q", got, tc.problem)
			}
			if got, made := tree.Edit([]Change{upgrade}); len(got)+len(made) > 0 {
				t.Errorf("edited %q", got)
			}
		})
	}
}

func TestLinkedPinIsNotEditedForAnotherCluster(t *testing.T) {
	fsys := files{
		"east/kustomization.yaml": "namespace: east\nresources: [p.yaml]", "east/p.yaml": basePin,
		"west/kustomization.yaml": "namespace: west\nresources: [p.yaml]",
	}.at("")
	fsys["west/p.yaml"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../east/p.yaml")}
	if pins := read(t, fsys, ".").Pins(); len(pins) != 1 || !strings.Contains(pins[east].Problem, "share") {
		t.Errorf("got %v", pins)
	}
}

func TestWhatIsPassedOver(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	fsys := files{
		"pin.yaml": eastPin, ".git/p.yaml": eastPin, "README.md": eastPin, "binary.json": "\x00\xff\x01", "other.yaml": "a: [",
		"rbac.yaml":            "kind: Role\nrules: [{apiGroups: [lifecycle.open-cluster-management.io], resources: [addonpins]}]",
		"a-chart.yaml":         "{{- if .Values.pin }}\n" + eastPin + "{{- end }}",
		"b-chart.yaml":         strings.Replace(eastPin, "east", "{{ .Values.cluster }}", 1),
		"c-flux.yaml":          strings.Replace(eastPin, "east", "${cluster}", 1),
		"d-tabs.yaml":          strings.ReplaceAll(eastPin, "  ", "\t"),
		"e-large.yaml":         eastPin + strings.Repeat("#", MaxFileSize),
		"f-laughs.yaml":        laughs + eastPin,
		"g-loop.yaml":          "x: &x [*x]\n" + eastPin,
		"h-latin.yaml":         "# caf\xe9\n" + eastPin,
		"i-nowhere.yaml":       basePin,
		"j/kustomization.yaml": "resources: [p.yaml]\nnameSuffix: -x", "j/p.yaml": eastPin,
		"k/kustomization.yaml": "resources: [../l]", "l/kustomization.yaml": "resources: [../k]",
		"m-misspelt.yaml": strings.Replace(eastPin, "AddOnPin", "AddonPin", 1),
	}.at("1.0.0")
	fsys["link.yaml"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("pin.yaml")}
	tree := read(t, fsys, ".")
	if pins := tree.Pins(); !cmp.Equal(pins, map[Key]Pin{east: {"1.0.0", "pin.yaml", 7, ""}}) {
		t.Errorf("got %v", pins)
	}
	want := []string{
		"a-chart.yaml:1: is a template", "b-chart.yaml:1: is a template", "c-flux.yaml:1: is a template", "d-tabs.yaml:4: is indented with a tab",
		"e-large.yaml:1: is larger than 8 MiB", "f-laughs.yaml:6: cannot be read as YAML or JSON: the aliases expand", "g-loop.yaml:1: cannot be read",
		"h-latin.yaml:1: is not UTF-8", "i-nowhere.yaml:1: the pin hello has no namespace", "j/kustomization.yaml:2: nameSuffix renames",
		"k/kustomization.yaml:1: includes itself", "m-misspelt.yaml:1: is not a pin",
	}
	got := tree.Unread()
	for i := range min(len(got), len(want)) {
		got[i] = got[i][:min(len(got[i]), len(want[i]))]
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestKustomizationsThatMultiplyAreRefused(t *testing.T) {
	f := files{"40/kustomization.yaml": "resources: [p.yaml]", "40/p.yaml": eastPin}
	for i := range 40 {
		f[fmt.Sprintf("%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../%d, ../%[1]d]", i+1)
	}
	if _, err := Read(f.at("1.0.0"), ".", &Cache{}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestTooManyFilesAreRefused(t *testing.T) {
	fsys, empty := fstest.MapFS{}, &fstest.MapFile{}
	for i := range MaxFiles {
		fsys[fmt.Sprint(i)] = empty
	}
	if _, err := Read(fsys, ".", &Cache{}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func manyWithATargetedPatch() files {
	f := files{
		"kustomization.yaml": "resources: [pins.yaml]\ncommonLabels: {a: b}\npatches: [{path: p.yaml, target: {namespace: east}}]",
		"p.yaml":             replaceVersion,
	}
	for i := range 2 * batchSize {
		f["pins.yaml"] += strings.NewReplacer("east", fmt.Sprint("c", i), "§", "1.0.0").Replace(eastPin) + "---\n"
	}
	f["pins.yaml"] += strings.Replace(eastPin, "§", "0.1.0", 1)
	return f
}

// Every field in which a kustomization can name a URL or a program points at a server or a script of this test's.
func TestKustomizeFetchesAndRunsNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("fetched %s", r.URL) }))
	defer server.Close()
	dir := t.TempDir()
	script, outside := filepath.Join(dir, "plugin"), filepath.Join(dir, "outside.yaml")
	if err := errors.Join(
		os.WriteFile(script, []byte("#!/bin/sh\ntouch \"$0.ran\"\n"), 0o700),
		os.WriteFile(outside, []byte(strings.Replace(basePin, "hello", "outside", 1)), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	fsys := files{
		"p.yaml": basePin,
		"t.yaml": "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: t}\npath: " + server.URL,
		"f.yaml": "apiVersion: example.com/v1\nkind: F\nmetadata: {name: f, annotations: {config.kubernetes.io/function: 'exec: {path: " + script + "}'}}",
		"kustomization.yaml": strings.NewReplacer("URL", server.URL, "OUTSIDE", outside).Replace(`namespace: east
resources: [p.yaml, "URL/pin.yaml", "URL/org/repo.git//base", "OUTSIDE", "../../../../../../..OUTSIDE"]
components: ["URL/org/repo.git//component"]
patches: [{path: "URL"}]
patchesStrategicMerge: ["URL"]
replacements: [{path: "URL"}]
transformers: [t.yaml, f.yaml]
generators: [f.yaml]
validators: [f.yaml]
configurations: ["URL"]
crds: ["URL"]
openapi: {path: "URL"}
configMapGenerator: [{name: c, files: ["a=URL"]}]
helmCharts: [{name: c, repo: "URL"}]`),
	}.at("")
	if pins := read(t, fsys, ".").Pins(); len(pins) != 1 || !strings.Contains(pins[east].Problem, "not followed") {
		t.Errorf("got %v", pins)
	}
	if _, err := os.Stat(script + ".ran"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the plugin ran: %v", err)
	}
}

func TestOtherProjectsObjectsAndPatchesAreLeftOut(t *testing.T) {
	const deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: remote}\n"
	wantEdit(t, overlays("patches: [{path: d.yaml}, {path: p.yaml}]", files{"east/d.yaml": deployment, "east/p.yaml": patchPin}), ".")
}

func TestFindNamesWhoeverSetAFieldLast(t *testing.T) {
	objects, notes, err := Objects(files{
		"kustomization.yaml": "resources: [pin.yaml]\npatches: [{path: a.yaml}, {path: b.yaml, target: {name: hello}}]\nnamespace: east\ncommonLabels: {a.io/b: c}",
		"pin.yaml":           basePin + "  timeout: 1m\n  waive: [A, B]\n",
		"a.yaml":             patchPin + "  waive:\n  - C\n  values: {x: 1}\n",
		"b.yaml":             replaceVersion,
	}.at("2.0.0"), ".")
	if err != nil || len(objects) != 1 || len(notes) > 0 {
		t.Fatalf("got %v, %v, %v", objects, notes, err)
	}
	for field, want := range map[string]string{
		"metadata.name": "pin.yaml:4 hello", "metadata.namespace": "kustomization.yaml:3 east", "spec.timeout": "pin.yaml:7 1m", "spec.absent": "pin.yaml:5 ",
		"spec.waive[0]": "a.yaml:8 C", "spec.waive[1]": "a.yaml:7 ", "spec.values": "a.yaml:9 ", "spec.values.y": "a.yaml:9 ",
		"spec.desiredVersion": "b.yaml:3 2.0.0", "metadata.labels.a.io/b": "kustomization.yaml:4 c",
	} {
		if at, text := objects[0].Find(field); fmt.Sprint(at, " ", text) != want {
			t.Errorf("%s: got %s %s, want %s", field, at, text, want)
		}
	}
	if content := objects[0].Content(); len(content) != 4 {
		t.Errorf("got %v", content)
	}
}

func TestACachedBuildFollowsTheFiles(t *testing.T) {
	f, cache := overlays("patches: [{path: p.yaml}]", files{"east/p.yaml": patchPin}), &Cache{}
	for _, step := range []struct {
		version v1alpha1.Version
		runs    int
	}{{"1.0.0", 2}, {"1.0.0", 0}, {"2.0.0", 1}} {
		tree, err := Read(f.at(string(step.version)), ".", cache)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := tree.Pins()[east], (Pin{step.version, "east/p.yaml", 6, ""}); got != want || cache.runs != step.runs || len(cache.current) != 2 {
			t.Errorf("got %v after %d runs with %d builds cached, want %v after %d", got, cache.runs, len(cache.current), want, step.runs)
		}
	}
}

func TestAFullCacheKeepsNoMore(t *testing.T) {
	cache := &Cache{}
	cache.rotate()
	cache.size = MaxCacheSize
	text, err := cache.run(map[string][]byte{"/kustomization.yaml": []byte("resources: [p.yaml]"), "/p.yaml": []byte(basePin)}, "/")
	if err != nil || len(text) == 0 || len(cache.current) > 0 {
		t.Errorf("got %q with %d builds cached, %v", text, len(cache.current), err)
	}
}

func BenchmarkThousandClusters(b *testing.B) { benchmarkFleet(b, 1000) }

func BenchmarkLargestFleet(b *testing.B) { benchmarkFleet(b, 10_000) }

func benchmarkFleet(b *testing.B, clusters int) {
	fsys, cache := onDisk(b, patchedFleet(clusters).at("")), &Cache{}
	readAll := func(b *testing.B) {
		if tree, err := Read(fsys, ".", cache); err != nil || len(tree.Pins()) != clusters*5 {
			b.Fatal(err)
		}
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			cache = &Cache{}
			readAll(b)
		}
	})
	b.Run("cached", func(b *testing.B) {
		for b.Loop() {
			readAll(b)
		}
	})
}
