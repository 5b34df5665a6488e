package cli

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/test/pintest"
)

func TestExportCarriesEverySettingAndExactNumbers(t *testing.T) {
	const discovered = `labels: {OURS/discovered: "true"}}, spec: {addOn: a, `
	all := &stubHub{
		pins: pintest.Objects(t, "AddOnPin",
			`metadata: {namespace: edge, name: a}, spec: {desiredVersion: 1.0.0, location: {namespace: shop, releaseName: cart}, values: {account: 9007199254740993}}`),
		releases: pintest.Objects(t, "AddOnRelease",
			`metadata: {name: a-1.0.0}, spec: {addOn: a, version: 1.0.0, helm: {chart: c, values: {account: -9007199254740993}}}`,
			`metadata: {name: a-1.1.0, `+discovered+`version: 1.1.0, helm: {chart: c}, ignoreDrift: [{kind: Deployment, paths: [spec.replicas]}]}`,
			`metadata: {name: a-1.2.0, `+discovered+`version: 1.2.0, helm: {chart: c, postHooks: AfterApply}}`,
			`metadata: {name: a-1.3.0, `+discovered+`version: 1.3.0, helm: {chart: c, skipSchemaValidation: true}}`),
		catalogs: pintest.Objects(t, "AddOnCatalog", `metadata: {name: a}, spec: {discover: {chart: c}}`),
	}
	dir := t.TempDir()
	if output, code := all.start(t)("export", dir); code != 0 {
		t.Fatal(output)
	}
	for name, want := range map[string]string{
		"clusters/edge/a.yaml":      "  location:\n    namespace: shop\n    releaseName: cart\n  values:\n    account: 9007199254740993\n",
		"hub/releases/a-1.0.0.yaml": "account: -9007199254740993\n",
		"hub/releases/a-1.1.0.yaml": "  ignoreDrift:\n  - kind: Deployment\n    paths:\n    - spec.replicas\n",
		"hub/releases/a-1.2.0.yaml": "postHooks: AfterApply\n",
		"hub/releases/a-1.3.0.yaml": "skipSchemaValidation: true\n",
	} {
		if text, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q (%v):\n%s", name, want, err, text)
		}
	}
}

func TestExportOfSomeAddOnsDropsNoOther(t *testing.T) {
	pins := func(version string) []*unstructured.Unstructured {
		return pintest.Objects(t, "AddOnPin",
			`metadata: {namespace: "123", name: a}, spec: {desiredVersion: `+version+`}`,
			`metadata: {namespace: "123", name: b}, spec: {desiredVersion: 1.0.0}`,
			`metadata: {namespace: edge-2, name: b}, spec: {desiredVersion: 1.0.0}`)
	}
	all := &stubHub{pins: pins("1.0.0"), releases: pintest.Objects(t, "AddOnRelease",
		`metadata: {name: a-1.0.0}, spec: {addOn: a, version: 1.0.0}`, `metadata: {name: b-1.0.0}, spec: {addOn: b, version: 1.0.0}`)}
	run, full, part := all.start(t), t.TempDir(), filepath.Join(t.TempDir(), "new")
	export := func(dir, flags string, wantCode int, phrase string) {
		t.Helper()
		output, code := run(append([]string{"export", dir}, strings.Fields(flags)...)...)
		if code != wantCode || !strings.Contains(output, phrase) {
			t.Fatalf("%s: exit %d, want %d with %q: %s", flags, code, wantCode, phrase, output)
		}
	}
	export(full, "", 0, "3 pins")
	export(part, "--addon a", 0, "1 pin")

	all.pins = pins("1.1.0")
	before := pintest.FolderContents(t, full)
	for _, flags := range []string{"--addon a", "--addon a --overwrite"} {
		export(full, flags, 1, "would take clusters/123/b.yaml, clusters/edge-2, hub/releases/b-1.0.0.yaml out of the kustomizations")
		if after := pintest.FolderContents(t, full); !maps.Equal(after, before) {
			t.Fatalf("a refusal changed the files from %v to %v", before, after)
		}
	}
	export(part, "--addon a --overwrite", 0, "1 pin")
	export(part, "--addon a,b --overwrite", 0, "3 pins")

	must(t, os.WriteFile(filepath.Join(part, "hub", "kustomization.yaml"), []byte("resources: ["), 0o600))
	export(part, "--addon a,b --overwrite", 1, "cannot tell what hub/kustomization.yaml lists")

	// A full export speaks for the whole hub.
	all.pins = all.pins[:2]
	export(full, "--overwrite", 0, "no exported kustomization lists clusters/edge-2/b.yaml")
}
