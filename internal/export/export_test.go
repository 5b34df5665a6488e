package export

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/yamlfile"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// storedAs reads the fields of objects of one kind. OURS stands for Pinion's group.
func storedAs[T any](t *testing.T, texts ...string) (items []stored[T]) {
	t.Helper()
	objects := pintest.Typed[T](t, texts...)
	for i, raw := range pintest.Objects(t, reflect.TypeFor[T]().Name(), texts...) {
		items = append(items, stored[T]{object: &objects[i], raw: raw})
	}
	return items
}

// kustomized returns what kustomize makes of a tree.
func kustomized(t *testing.T, files fileTree) (objects []unstructured.Unstructured) {
	t.Helper()
	disk := filesys.MakeFsInMemory()
	for name, text := range files {
		must(t, disk.WriteFile("/"+name, text))
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	built, err := krusty.MakeKustomizer(options).Run(disk, "/")
	must(t, err)
	for _, resource := range built.Resources() {
		text, err := resource.MarshalJSON()
		must(t, err)
		var o unstructured.Unstructured
		must(t, o.UnmarshalJSON(text))
		objects = append(objects, o)
	}
	return objects
}

func TestExportChoosesWhatBelongsInGit(t *testing.T) {
	found := func(version, more string) string {
		return `metadata: {name: a-` + version + `, labels: {OURS/discovered: "true"}}, spec: {addOn: a, version: ` + version + `, helm: {chart: c}` + more + `}`
	}
	all := Inventory{
		pins: storedAs[v1alpha1.AddOnPin](t,
			`metadata: {namespace: "no", name: a}, spec: {desiredVersion: v1.1.0}, status: {currentVersion: 1.0.0}`,
			`metadata: {namespace: "123", name: a}, spec: {desiredVersion: 1.2.0, values: {a: {b: null}}}`,
			`metadata: {namespace: "123", name: kustomization}, spec: {desiredVersion: 1.0.0}`,
			`metadata: {namespace: "123", name: pinion-agent}, spec: {desiredVersion: 0.1.0}`,
			`metadata: {namespace: going, name: a, deletionTimestamp: "2027-01-01T00:00:00Z"}, spec: {desiredVersion: 1.3.0}`,
			`metadata: {namespace: owned, name: a, ownerReferences: [{controller: true}]}, spec: {desiredVersion: 1.3.0}`),
		releases: storedAs[v1alpha1.AddOnRelease](t,
			found("1.0.0", ""), found("1.1.0", ""), found("1.2.0", ", deprecated: true"), found("1.3.0", ""), found("1.4.0", ", deprecated: true"),
			`metadata: {name: `+strings.Repeat("k", 253)+`}, spec: {addOn: kustomization, version: 1.0.0, helm: {chart: c, secretRef: {name: pull}}}`,
			`metadata: {name: pinion-agent-0.1.0, labels: {OURS/created: "true"}}, spec: {addOn: pinion-agent, version: 0.1.0}`),
		catalogs: storedAs[v1alpha1.AddOnCatalog](t,
			`metadata: {name: a}, spec: {discover: {chart: c}, autoUpgrade: {level: Patch}}`, `metadata: {name: kustomization}, spec: {}`),
		schedules: storedAs[v1alpha1.MaintenanceSchedule](t,
			`metadata: {name: freeze-edge}, spec: {clusters: {matchers: [{value: edge}]}}`, `metadata: {name: freeze-december}, spec: {addOns: [a]}`),
	}
	chosen, leftOut := all.forGit()
	wantEqual(t, "what is left out", leftOut, []string{
		"Left out " + omittedObjects[omitDiscovered] + ": a-1.3.0.", "Left out " + omittedObjects[omitFreeze] + ": freeze-edge.",
		"Left out " + omittedObjects[omitControlled] + ": owned/a.", "Left out " + omittedObjects[omitDeleted] + ": going/a.",
		"Left out " + omittedObjects[omitAgent] + ": 123/pinion-agent, pinion-agent-0.1.0.",
	})
	caveats, want := chosen.caveats(), []string{"secrets/pull", "123/a hold null", "automatic upgrades of a", "would refuse 123/a: "}
	if !slices.EqualFunc(caveats, want, strings.Contains) {
		t.Errorf("the caveats are %q, want %q", caveats, want)
	}

	files, err := chosen.tree()
	must(t, err)
	_, err = files.save(t.Context(), t.TempDir(), false)
	must(t, err)
	var order []string
	for _, o := range kustomized(t, files) {
		order = append(order, o.GetNamespace()+"/"+o.GetName())
	}
	wantEqual(t, "the order", order, []string{
		"/freeze-december", "/a-1.0.0", "/a-1.1.0", "/a-1.2.0", "/a-1.4.0", "/" + strings.Repeat("k", 253), "/a", "123/a", "123/kustomization", "no/a",
	})

	slices.Reverse(chosen.pins)
	slices.Reverse(chosen.releases)
	again, err := chosen.tree()
	must(t, err)
	wantEqual(t, "the tree from another order", again, files)

	one := all.only([]string{"kustomization"})
	wantEqual(t, "the counts for one add-on", []int{len(one.pins), len(one.releases), len(one.catalogs), len(one.schedules)}, []int{1, 1, 1, 1})
	empty, err := Inventory{}.tree()
	must(t, err)
	wantEqual(t, "the objects of an empty hub", len(kustomized(t, empty)), 0)
}

func TestExportKeepsOnlyWhatPeopleWrote(t *testing.T) {
	pin := storedAs[v1alpha1.AddOnPin](t, `
metadata: {
  namespace: edge-1, name: hello, uid: u, resourceVersion: "7", generation: 3, finalizers: [OURS/uninstall],
  managedFields: [{manager: argocd-controller}], ownerReferences: [{name: o}],
  labels: {team: blue, velero.io/restore-name: r, kustomize.toolkit.fluxcd.io/name: k, app.kubernetes.io/instance: app},
  annotations: {OURS/requested-by: me, OURS/rollout: "{}", OURS/restored: "", kubectl.kubernetes.io/last-applied-configuration: "{}",
    argocd.argoproj.io/tracking-id: i, meta.helm.sh/release-name: h, kustomize.toolkit.fluxcd.io/prune: disabled, note: "one\ntwo\n"}},
spec: {desiredVersion: v1.10.0, retry: "1", timeout: 10m, deletionPolicy: Keep, values: {retry: null, list: [1, "1"], none: {}}},
status: {state: Succeeded}`)
	text, err := yamlfile.Render(withoutMachineFields(pin[0].raw))
	must(t, err)
	wantEqual(t, "the file", string(text), `apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    note: |
      one
      two
  labels:
    team: blue
  name: hello
  namespace: edge-1
spec:
  desiredVersion: "v1.10.0"
  values:
    list:
    - 1
    - "1"
    none: {}
    retry: null
`)
}

func TestExportedValuesReadBackExactly(t *testing.T) {
	pieces := []string{
		"yes", "On", "n", "null", "~", "1.10", "1e3", "0x1f", "0o7", "1_000", "12:30", "2027-03-10", ".inf", "=", "a", "b c", " ", "\t", "\n", "\r\n",
		": ", " #", "- ", "---", "...", "'", `"`, `\`, "{{ x }}", "*a", "&a", "!", "|", "%", "é", "\u2028", "\x00", "\U0001F600", ":", "?",
	}
	random := rand.New(rand.NewPCG(1, 2))
	text := func() (s string) {
		for range random.IntN(5) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	values := map[string]any{"typed": []any{nil, true, int64(1<<53 + 1), -0.5, 1e-9, 1e21, []any{}, map[string]any{"gone": nil}}}
	for range 2000 {
		values[text()] = text()
	}
	pins := storedAs[v1alpha1.AddOnPin](t, `metadata: {namespace: edge-1, name: a}, spec: {}`)
	nested(pins[0].raw, "spec")["values"] = values
	files, err := Inventory{pins: pins}.tree()
	must(t, err)

	var direct unstructured.Unstructured
	must(t, utilyaml.Unmarshal(files["clusters/edge-1/a.yaml"], &direct.Object))
	for _, o := range append(kustomized(t, files), direct) {
		got := nested(&o, "spec", "values")
		wantEqual(t, "the number of values", len(got), len(values))
		for key, want := range values {
			wantEqual(t, "the value of "+key, got[key], want)
		}
	}
}

func TestExportHarmsNoFile(t *testing.T) {
	first := fileTree{"clusters/a/x.yaml": []byte("1\n"), "clusters/a/y.yaml": []byte("1\r\n"), "hub/old.yaml": []byte("1\n"), "README.md": []byte("mine")}
	second := fileTree{"clusters/a/x.yaml": []byte("2\n"), "clusters/a/y.yaml": []byte("1\n"), "clusters/b/x.yaml": []byte("2\n")}
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	parent := t.TempDir()
	dir := filepath.Join(parent, "git", "fleet")
	refused := func(ctx context.Context, files fileTree, overwrite bool, phrase string) {
		t.Helper()
		before := pintest.FolderContents(t, parent)
		if _, err := files.save(ctx, dir, overwrite); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got %v, want an error with %q", err, phrase)
		}
		wantEqual(t, "the files after an error", pintest.FolderContents(t, parent), before)
	}
	refused(interrupted, first, false, "canceled")
	_, err := first.save(t.Context(), dir, false)
	must(t, err)
	refused(t.Context(), second, false, "replace clusters/a/x.yaml, so")
	// The last file fails, when another has been placed where its folder should be.
	refused(t.Context(), fileTree{"clusters/c/z.yaml": nil, "new": nil, "new/x.yaml": nil}, true, "not a directory")

	must(t, os.Symlink(parent, filepath.Join(dir, "link")))
	refused(t.Context(), fileTree{"link/x.yaml": nil}, true, "in the way")
	refused(t.Context(), fileTree{"link": nil}, true, "not a plain file")
	refused(t.Context(), fileTree{"README.md/x.yaml": nil}, true, "in the way")

	want := pintest.FolderContents(t, dir)
	want["clusters/a/x.yaml"], want["clusters/b"], want["clusters/b/x.yaml"] = "2\n", "/", "2\n"
	for _, overwrite := range []bool{true, false} {
		unlisted, err := second.save(t.Context(), dir, overwrite)
		must(t, err)
		wantEqual(t, "the unlisted files", unlisted, []string{"hub/old.yaml"})
		wantEqual(t, "the files", pintest.FolderContents(t, dir), want)
	}
}

func TestMirrorsGoWithTheirCharts(t *testing.T) {
	all := Inventory{
		releases: storedAs[v1alpha1.AddOnRelease](t, `metadata: {name: a-1.0.0}, spec: {addOn: a, version: 1.0.0, helm: {chart: "oci://r.example/a"}}`),
		mirrors: storedAs[v1alpha1.ChartMirror](t,
			`metadata: {name: near}, spec: {clusters: {all: true}, mirrors: [{source: "oci://r.example", mirror: "oci://m.example", secretRef: {name: pull, distribute: true}}]}`,
			`metadata: {name: other}, spec: {clusters: {all: true}, mirrors: [{source: "oci://s.example", mirror: "oci://m.example"}]}`),
	}
	for addOns, want := range map[string][]string{"": {"near", "other", "a-1.0.0"}, "a": {"near", "a-1.0.0"}} {
		export, err := all.Prepare(strings.Fields(addOns))
		must(t, err)
		var names []string
		for _, o := range kustomized(t, export.files) {
			names = append(names, o.GetName())
		}
		wantEqual(t, "the objects", names, want)
		wantEqual(t, "the caveats", export.Caveats, []string{"another hub needs these first, and they are not exported: secrets/pull"})
	}
}
