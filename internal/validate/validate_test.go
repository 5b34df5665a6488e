package validate

import (
	_ "embed"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
)

//go:embed testdata/fleet.yaml
var fleet string

func check(t testing.TB, files map[string]string, roots ...string) []string {
	t.Helper()
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	report, err := Check(t.Context(), Files{FS: fsys, Roots: roots, Display: path.Clean}, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, p := range report.Problems {
		lines = append(lines, fmt.Sprintf("%s:%d %s %s: %s", p.File, p.Line, p.Severity, p.Field, p.Message))
	}
	return lines
}

// wantProblems compares each problem's beginning.
func wantProblems(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Error(cmp.Diff(want, got))
	}
}

func TestMistakes(t *testing.T) {
	pin, _, _ := strings.Cut(fleet, "---\n")
	for name, tc := range map[string]struct{ edits, want []string }{
		"none":             {},
		"as Windows saves": {edits: []string{"\n", "\r\n"}},
		"unknown version":  {[]string{"desiredVersion: 1.10.0", "desiredVersion: 1.9.0"}, []string{"f.yml:9 error spec.desiredVersion: hello has no release 1.9.0. Valid versions: 1.10.0"}},
		"unquoted 1.10":    {[]string{"desiredVersion: 1.10.0", "desiredVersion: 1.10"}, []string{"f.yml:9 error spec.desiredVersion: is a number"}},
		"number for text":  {[]string{"hubVersion: 1.10.0", "hubVersion: 1.10"}, []string{`f.yml:29 error spec.hubVersion: must be text, and YAML reads 1.10 as a number or a boolean. Put it in quotes: "1.10"`}},
		"YAML 1.1 boolean": {[]string{"stage: prod", "a.io/stage: no"}, []string{"f.yml:7 error metadata.labels.a.io/stage: must be text"}},
		"misspelt kind":    {[]string{"AddOnPin", "AddonPins"}, []string{`f.yml:2 error kind: "AddonPins" is not one of Pinion's kinds. Did you mean AddOnPin?`}},
		"misspelt group":   {[]string{"management.io/v1alpha1\nkind: AddOnPin", "managment.io/v1\nkind: AddOnPin"}, []string{"f.yml:1 error apiVersion: "}},
		"foreign sink":     {edits: []string{"lifecycle.open-cluster-management.io/v1alpha1\nkind: EventSink", "example.com/v1\nkind: EventSink"}},
		"misspelt field": {[]string{"desiredVersion", "desiredversion"}, []string{
			"f.yml:8 error spec.desiredVersion: is required", "f.yml:9 error spec.desiredversion: is not a field. Did you mean desiredVersion?",
		}},
		"repeated key":    {[]string{"timeout: 10m", "desiredVersion: 1.10.0"}, []string{`f.yml:10 error : the key "desiredVersion" is also on line 9`}},
		"repeated object": {[]string{"{name: audit}\n", "{name: audit}\n---\n" + pin}, []string{"f.yml:66 error : is also defined at f.yml:1"}},
		"catalog's rule":  {[]string{"hubVersion: 1.10.0", "hubVersion: 1.9.0"}, []string{"f.yml:9 error spec.desiredVersion: 1.10.0 is newer than the add-on's hub controller"}},
		"all at once": {[]string{"timeout:", "timeuot:", "desiredVersion: 1.10.0", "desiredVersion: latest", "Europe/Berlin", "Berlin", "CloudEvents", "Teams", "maxConcurrency", "maxConcurency"}, []string{
			"f.yml:9 error spec.desiredVersion: ", "f.yml:10 error spec.timeuot: is not a field. Did you mean timeout?",
			"f.yml:43 error spec.waves[0].maxConcurency: is not a field. Did you mean maxConcurrency?", "f.yml:50 error spec.timeZone: ", `f.yml:63 error spec.format: "Teams" is not allowed`,
		}},
		"CEL rule":               {[]string{"  helm:\n    chart: oci://registry.example/charts/hello\n", ""}, []string{"f.yml:18 error spec: "}},
		"no release in the tree": {[]string{"hello\n  namespace", "other\n  namespace"}, []string{`f.yml:9 warning spec.desiredVersion: no AddOnRelease here is for "other"`}},
		"deprecated":             {[]string{"  helm:", "  deprecated: true\n  helm:"}, []string{"f.yml:9 warning spec.desiredVersion: hello 1.10.0 is deprecated", "f.yml:39 warning spec.targets[0].version: "}},
		"no namespace":           {[]string{"  namespace: east\n", ""}, []string{"f.yml:3 warning metadata.namespace: is not set"}},
		"Flux variable":          {[]string{"desiredVersion: 1.10.0", "desiredVersion: ${hello}"}, []string{"f.yml:9 warning spec.desiredVersion: is filled in later"}},
		"malformed":              {[]string{"  timeout", "\ttimeout"}, []string{"f.yml:"}},
	} {
		t.Run(name, func(t *testing.T) {
			wantProblems(t, check(t, map[string]string{"f.yml": strings.NewReplacer(tc.edits...).Replace(fleet)}, "."), tc.want...)
		})
	}
}

func TestPatchedPinsAreCheckedAsBuilt(t *testing.T) {
	pin, rest, _ := strings.Cut(fleet, "---\n")
	head := "apiVersion: lifecycle.open-cluster-management.io/v1alpha1\nkind: AddOnPin\nmetadata: {name: hello}\n"
	files := map[string]string{
		"hub.yaml": rest, "base/kustomization.yaml": "resources: [pin.yaml]",
		"base/pin.yaml":           strings.NewReplacer("  namespace: east\n", "", "timeout", "timeuot").Replace(pin),
		"east/kustomization.yaml": "namespace: east\nresources: [../base]\npatches: [{path: p.yaml}]", "east/p.yaml": head + "spec: {desiredVersion: 1.9.0}",
		"west/kustomization.yaml": "namespace: west\nresources: [../base]\npatches: [{path: p.yaml}]", "west/p.yaml": head + "spec: {values: {replicas: 3}}",
	}
	const inBase = "base/pin.yaml:9 error spec.timeuot: is not a field. Did you mean timeout?"
	wantProblems(t, check(t, files, "."), inBase+" (and 1 more like it)", "east/p.yaml:4 error spec.desiredVersion: hello has no release 1.9.0")
	wantProblems(t, check(t, files, "west/p.yaml", "hub.yaml"), inBase)
}

func TestPinsThatWouldNeverRun(t *testing.T) {
	const head = "---\napiVersion: lifecycle.open-cluster-management.io/v1alpha1\n"
	pin := func(cluster, addOn, version string) string {
		return fmt.Sprintf(head+"kind: AddOnPin\nmetadata: {namespace: %s, name: %s}\nspec: {desiredVersion: %s}\n", cluster, addOn, version)
	}
	release := func(addOn, version, requires string) string {
		return fmt.Sprintf(head+"kind: AddOnRelease\nmetadata: {name: %s-%s}\nspec: {addOn: %[1]s, version: %[2]s, helm: {chart: 'oci://r.example/c'}, requires: [%s]}\n", addOn, version, requires)
	}
	const east, west = "fleet/clusters/east/", "fleet/clusters/west/"
	sound := map[string]string{
		"fleet/kustomization.yaml":          "resources: [hub.yaml, clusters]",
		"fleet/hub.yaml":                    release("db", "1.0.0", "") + release("db", "2.0.0", "") + release("app", "1.0.0", "{addOn: db, version: '>=2.0.0'}, {addOn: pinion-agent}"),
		"fleet/clusters/kustomization.yaml": "resources: [east]",
		east + "kustomization.yaml":         "resources: [app.yaml, db.yaml]",
		east + "app.yaml":                   pin("east", "app", "1.0.0"),
		east + "db.yaml":                    pin("east", "db", "2.0.0"),
	}
	const withWest = "resources: [east, west]"
	for name, tc := range map[string]struct {
		edits map[string]string
		want  []string
	}{
		"none": {},
		"a requirement that is not pinned": {map[string]string{east + "db.yaml": ""},
			[]string{east + "app.yaml:5 warning spec.desiredVersion: app 1.0.0 requires db >=2.0.0, which is not pinned here"}},
		"a requirement at another version": {map[string]string{east + "db.yaml": pin("east", "db", "1.0.0")},
			[]string{east + "app.yaml:5 warning spec.desiredVersion: app 1.0.0 requires db >=2.0.0, which is at 1.0.0"}},
		"a waived requirement": {edits: map[string]string{east + "db.yaml": "", east + "app.yaml": pin("east", "app", "1.0.0, waive: [RequirementNotMet]")}},
		"a file that is not listed": {map[string]string{east + "kustomization.yaml": "resources: [db.yaml]"},
			[]string{east + "app.yaml:2 warning : is left out by " + east + "kustomization.yaml"}},
		"a folder that is not listed": {map[string]string{west + "db.yaml": pin("west", "db", "1.0.0")},
			[]string{west + "db.yaml:2 warning : is left out by fleet/clusters/kustomization.yaml"}},
		"a kustomization that is not listed": {map[string]string{west + "db.yaml": pin("west", "db", "1.0.0"), west + "kustomization.yaml": "resources: [db.yaml]"},
			[]string{west + "db.yaml:2 warning : is left out by fleet/clusters/kustomization.yaml"}},
		"a letter missing from a folder's only pin": {
			map[string]string{"fleet/clusters/kustomization.yaml": withWest, west + "db.yaml": pin("wst", "db", "1.0.0"), west + "kustomization.yaml": "resources: [db.yaml]"},
			[]string{west + `db.yaml:4 warning metadata.namespace: "wst" is not the cluster that this folder is named after. Write west`}},
		"a letter missing from a kustomization": {
			map[string]string{"fleet/clusters/kustomization.yaml": withWest, west + "db.yaml": pin("west", "db", "1.0.0"), west + "kustomization.yaml": "resources: [db.yaml]\nnamespace: wes"},
			[]string{west + `kustomization.yaml:2 warning metadata.namespace: "wes" is not the cluster`}},
		"a pin copied from another cluster": {map[string]string{east + "app.yaml": pin("north", "db", "1.0.0")},
			[]string{east + `app.yaml:4 warning metadata.namespace: "north" is not the cluster`}},
		"a letter missing, with no folder to go by": {map[string]string{"pins.yaml": pin("est", "db", "1.0.0")},
			[]string{`pins.yaml:4 warning metadata.namespace: "est" has no other pin, and is one letter short of east`}},
		"clusters with similar names": {edits: map[string]string{
			"edge/pins.yaml": pin("edge1", "db", "1.0.0") + pin("edge10", "db", "1.0.0") + pin("edge1b", "db", "1.0.0"), "est.yaml": pin("est", "db", "1.0.0"),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			files := maps.Clone(sound)
			maps.Copy(files, tc.edits)
			wantProblems(t, check(t, files, "."), tc.want...)
		})
	}
}

// The webhook's rules see objects here that the API server would have refused before them.
func TestAnyLineOfTheWrongTypeIsAnError(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(fleet), "\n")
	for i, line := range lines {
		key, _, ok := strings.Cut(line, ":")
		if !ok || strings.Contains(key, "replicas") {
			continue
		}
		indent := len(key) - len(strings.TrimLeft(key, " -"))
		end := i + 1
		for end < len(lines) && len(lines[end])-len(strings.TrimLeft(lines[end], " -")) > indent && lines[end] != "---" {
			end++
		}
		for _, value := range []string{"[[1]]", "null", "{}", `""`, "-1"} {
			text := strings.Join(slices.Concat(lines[:i], []string{key + ": " + value}, lines[end:]), "\n")
			got := check(t, map[string]string{"f.yaml": text}, ".")
			if value == "[[1]]" && !strings.Contains(strings.Join(got, "\n"), " error ") {
				t.Errorf("line %d passed as %s: %q", i+1, value, got)
			}
		}
	}
}

func BenchmarkTenThousandPins(b *testing.B) {
	pin, _, _ := strings.Cut(fleet, "---\n")
	documents := []string{fleet}
	for i := range 10_000 {
		documents = append(documents, strings.Replace(pin, "east", fmt.Sprint("c", i), 1))
	}
	for b.Loop() {
		if got := check(b, map[string]string{"f.yaml": strings.Join(documents, "---\n")}, "."); got != nil {
			b.Fatal(got)
		}
	}
}
