package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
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
		"inline patch":          overlays("patches:\n- patch: |-\n"+indented(patchPin), nil),
		"inline JSON patch":     overlays(strings.ReplaceAll("patches:\n- target: {kind: AddOnPin}\n  patch: | # é\n\n"+indented(replaceVersion), "\n", "\r\n"), nil),
		"patchesJson6902":       overlays("patchesJson6902: [{path: p.yaml, target: {kind: AddOnPin, name: hello, namespace: east}}]", files{"east/p.yaml": replaceVersion}),
		"patch from above":      overlays("", files{"kustomization.yaml": "resources: [east, west]\npatches: [{path: p.yaml}]", "p.yaml": eastPin}),
		"component":             overlays("components: [../next]", files{"next/kustomization.yaml": "kind: Component\npatches: [{path: p.yaml}]", "next/p.yaml": patchPin}),
		"base's only user":      overlays("", files{"base/pin.yaml": patchPin, "west/kustomization.yml": "namespace: west\nresources: [../base]\npatches: [{path: p.yaml}]", "west/p.yaml": stale}),
		"deleted from the rest": overlays("", files{"base/pin.yaml": patchPin, "west/kustomization.yml": "namespace: west\nresources: [../base]\npatches: [{path: p.yaml}]", "west/p.yaml": stale + "$patch: delete"}),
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
		"shared patch":     {overlays("", files{"kustomization.yaml": "resources: [east, west]\npatches: [{path: p.yaml, target: {kind: AddOnPin}}]", "p.yaml": patchPin}), ".", "other pins share"},
		"unmatched patch":  {overlays("patches: [{path: p.yaml}]", files{"east/p.yaml": eastPin}), ".", "matches 0 objects"},
		"quoted patch":     {overlays(`patches: [{target: {name: hello}, patch: "[{op: add, path: /spec/desiredVersion, value: §}]"}]`, nil), ".", "| block"},
		"replacement":      {overlays("replacements: [{targets: [{select: {kind: AddOnPin}, fieldPaths: [spec.desiredVersion]}]}]", nil), ".", "replacement"},
		"transformer":      {overlays("transformers: [t.yaml]", files{"east/t.yaml": "kind: NamespaceTransformer"}), ".", "transformer"},
		"aliased anchor":   {files{"p.yaml": spelled(" &v §\n  values: {tag: *v}")}, ".", "anchor"},
		"alias":            {files{"p.yaml": "x: &v §\n" + spelled(" *v")}, ".", "anchor"},
		"merge key":        {files{"p.yaml": "x: &v {desiredVersion: §}\n" + strings.Replace(eastPin, "desiredVersion: §", "<<: *v", 1)}, ".", "anchor"},
		"defined twice":    {files{"a.yaml": eastPin, "b.json": jsonPin}, ".", "twice, at a.yaml:7 and b.json:4"},
		"repeated key":     {files{"p.yaml": eastPin + "  desiredVersion: §\n"}, ".", "repeated at p.yaml:8"},
		"Flux variable":    {files{"p.yaml": spelled(" ${version:=1.0.0}")}, ".", "variable"},
		"number":           {files{"p.yaml": spelled(" 1.10")}, ".", "1.10.0"},
		"no version":       {files{"p.yaml": spelled("")}, ".", "no version"},
		"broken overlayer": {files{"a/p.yaml": eastPin, "kustomization.yaml": "namespace: [west"}, "a", "cannot be read"},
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
		"a-chart.yaml:1: is a template", "b-chart.yaml:1: is a template", "c-flux.yaml:1: is a template", "d-tabs.yaml:4: cannot be read",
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
	if _, err := Read(f.at("1.0.0"), "."); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestTooManyFilesAreRefused(t *testing.T) {
	fsys, empty := fstest.MapFS{}, &fstest.MapFile{}
	for i := range MaxFiles {
		fsys[fmt.Sprint(i)] = empty
	}
	if _, err := Read(fsys, "."); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
