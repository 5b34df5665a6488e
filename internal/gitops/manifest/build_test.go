package manifest

import (
	"fmt"
	"strings"
	"testing"
)

const remoteReleasePatch = "apiVersion: lifecycle.open-cluster-management.io/v1alpha1\nkind: AddOnRelease\nmetadata: {name: remote}\nspec: {timeout: 1m}\n"

// staged returns two clusters that get their version from one patch. west applies another patch first.
func staged(westResources, westPatch string) files {
	return overlays("patches: [{path: ../stage/version.yaml}]", files{
		"stage/version.yaml":     patchPin,
		"west/kustomization.yml": "namespace: west\nresources: [" + westResources + "]\npatches: [" + westPatch + ", {path: ../stage/version.yaml}]",
		"west/release.yaml":      remoteReleasePatch,
	})
}

func TestAPatchThatIsNotAppliedHidesNoSharedVersion(t *testing.T) {
	const failing = "{target: {name: hello}, patch: '[{op: add, path: /spec/a/b, value: 1}]'}"
	for name, f := range map[string]files{
		"patch for a remote release": staged("../base, git.example/org/repo", "{path: release.yaml}"),
		"patch for a remote pin":     staged("git.example/org/repo", "{path: release.yaml}"),
		"patch that fails":           staged("../base", failing),
		"pin that a failed build lacks": overlays("", files{"west/kustomization.yml": "namespace: west\nresources: [../base]\n" +
			"patches: [{path: p.yaml}, " + strings.Replace(failing, "name: hello", "name: '('", 1) + "]", "west/p.yaml": patchPin + "$patch: delete"}),
	} {
		if got := read(t, f.at("1.0.0"), ".").Pins()[east]; !strings.Contains(got.Problem, "other pins share") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAPatchForAnObjectElsewhereLeavesThePinsEditable(t *testing.T) {
	f := overlays("patches: [{path: release.yaml}, {path: p.yaml}]", files{"east/release.yaml": remoteReleasePatch, "east/p.yaml": patchPin})
	if unread := read(t, f.at("1.0.0"), ".").Unread(); len(unread) != 1 || !strings.HasPrefix(unread[0], "east/release.yaml:1: ") {
		t.Errorf("got %q", unread)
	}
	if _, made := read(t, f.at("1.0.0"), ".").Edit([]Change{upgrade}); len(made) != 1 {
		t.Errorf("made %v", made)
	}
}

func TestABaseMayNameItsClusterInAPatch(t *testing.T) {
	for _, operation := range []string{"{op: add, path: /metadata/namespace, value: west}", "{op: replace, path: /metadata, value: {name: hello, namespace: west}}"} {
		f := files{
			"west/kustomization.yaml": "resources: [p.yaml]\n" + jsonPatch(operation), "west/p.yaml": basePin,
			"east/kustomization.yaml": "namespace: east\nresources: [../west]",
		}
		if got := read(t, f.at(""), ".").Pins()[east]; !strings.Contains(got.Problem, "names the cluster west") {
			t.Errorf("%s: got %+v", operation, got)
		}
	}
}

// Kustomize passes over a patch that has $patch: replace at its top, so the version is then the base's.
func TestPatchDirectivesWorkAsInKustomize(t *testing.T) {
	for _, directive := range []string{"$patch: merge", "$patch: replace", "  $patch: replace"} {
		for _, entry := range []string{"{path: p.yaml}", "{path: p.yaml, target: {name: hello}}"} {
			fsys := overlays("patches: ["+entry+"]", files{"kustomization.yaml": "resources: [east]", "west/kustomization.yml": "", "east/p.yaml": patchPin + directive}).at("7.0.0")
			got, want := read(t, fsys, ".").Pins()[east], built(t, fsys)[east]
			if string(got.Version) != want || got.Problem != "" {
				t.Errorf("%q in %s: got %+v, want %s", directive, entry, got, want)
			}
		}
	}
}

func TestALongTextStaysOutOfKustomize(t *testing.T) {
	long := strings.Repeat("certificate ", 10_000) + "end"
	fsys := overlays("commonAnnotations: {a: "+long+"}\npatches: [{path: p.yaml}]", files{
		"base/pin.yaml": basePin + "  values: {ca: " + long + ", like: pinionLongText0}\n",
		"east/p.yaml":   patchPin + "  values: {other: " + long + "s}\n",
	}).at("2.0.0")
	cache := &Cache{}
	if _, err := Read(fsys, ".", cache); err != nil {
		t.Fatal(err)
	}
	for _, text := range cache.current {
		if len(text) > 2000 {
			t.Errorf("kustomize built %d bytes", len(text))
		}
	}
	objects, _, err := Objects(fsys, "east")
	if err != nil || len(objects) != 1 {
		t.Fatalf("got %d objects, %v", len(objects), err)
	}
	got := strings.ReplaceAll(fmt.Sprint(objects[0].Content()), long, "LONG")
	if !strings.Contains(got, "annotations:map[a:LONG]") || !strings.Contains(got, "values:map[ca:LONG like:pinionLongText0 other:LONGs]") {
		t.Errorf("got %.500s", got)
	}
}

// cost returns the reader that has read a tree.
func cost(t *testing.T, f files) *reader {
	t.Helper()
	r := newReader(f.at("1.0.0"), []string{"."}, &Cache{})
	names, err := r.walk(".")
	if err == nil {
		_, err = r.assemble(names)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// patchedFleet returns overlays of a base of five pins, each with a patch for every pin.
func patchedFleet(clusters int) files {
	f := files{"kustomization.yaml": "resources:\n", "base/kustomization.yaml": "resources: [pins.yaml]"}
	for i := range 5 {
		f["base/pins.yaml"] += strings.Replace(basePin, "hello", fmt.Sprint("hello-", i), 1) + "---\n"
	}
	for i := range clusters {
		f["kustomization.yaml"] += fmt.Sprintf("- c%d\n", i)
		f[fmt.Sprintf("c%d/kustomization.yaml", i)] = fmt.Sprintf("namespace: c%d\nresources: [../base]\npatches: [{path: pins.yaml}]", i)
		f[fmt.Sprintf("c%d/pins.yaml", i)] = f["base/pins.yaml"]
	}
	return f
}

func TestTenThousandClustersAreWithinTheLimits(t *testing.T) {
	const clusters, scale = 50, 200
	exported := files{
		"kustomization.yaml":   "components: [c]\nresources:\n",
		"c/kustomization.yaml": "kind: Component\n" + jsonPatch("{op: add, path: /spec/timeout, value: 1m}"),
	}
	for i := range clusters {
		exported["kustomization.yaml"] += fmt.Sprintf("- c%d.yaml\n", i)
		for j := range 5 {
			exported[fmt.Sprintf("c%d.yaml", i)] += strings.NewReplacer("east", fmt.Sprint("c", i), "hello", fmt.Sprint("hello-", j)).Replace(eastPin) + "---\n"
		}
	}
	for name, f := range map[string]files{"patched pins": patchedFleet(clusters), "a component at the root": exported} {
		r := cost(t, f)
		t.Logf("%s: a cluster takes %d steps and %d values", name, r.steps/clusters, r.values/clusters)
		if r.steps*scale > MaxSteps || r.values*scale > MaxValues || r.cache.runs < 5*clusters/batchSize {
			t.Errorf("%s: too much, in %d builds", name, r.cache.runs)
		}
	}
}

func TestOtherProjectsOverlaysAreNotBuilt(t *testing.T) {
	r := cost(t, files{"kustomization.yaml": "namespace: shop\ncomponents: [c]", "c/kustomization.yaml": "kind: Component"})
	if r.cache.runs > 0 || r.steps > 2*stepsPerFolder {
		t.Errorf("took %d builds and %d steps", r.cache.runs, r.steps)
	}
}

func TestTheSearchForAFailingPatchEndsWithTheSteps(t *testing.T) {
	f := files{"kustomization.yaml": "resources: [p.yaml]\n" + jsonPatch("{op: add, path: /spec/a/b, value: 1}"), "p.yaml": eastPin}
	r := newReader(f.at("1.0.0"), []string{"."}, &Cache{})
	batches := r.outermostBatches([]string{"kustomization.yaml"})
	r.steps = MaxSteps - batches[0].steps(batches[0].objects)
	objects := r.build(batches)
	if r.err != nil || len(objects) != 1 || !strings.Contains(objects[0].uncertain.Text, "cannot build this folder") || r.cache.runs != 1 {
		t.Errorf("got %v after %d builds, %v", r.sortedNotes(), r.cache.runs, r.err)
	}
}
