package chart

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func folder(t *testing.T, content map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

func pack(t *testing.T, path string, options Options) *Package {
	t.Helper()
	p, err := Pack(path, options)
	must(t, err)
	return p
}

func TestPackIsReproducible(t *testing.T) {
	dir := folder(t, map[string]string{chartFile: helloChart, "templates/a.yaml": "kind: A", ".helmignore": "*.bak"})
	first := pack(t, dir, Options{})
	template := filepath.Join(dir, "templates/a.yaml")
	must(t, os.Chtimes(template, time.Time{}, time.Unix(1e9, 0)))
	must(t, os.Chmod(template, 0o700))
	must(t, os.WriteFile(template+".bak", nil, 0o644))
	archive := filepath.Join(t.TempDir(), "hello.tgz")
	must(t, os.WriteFile(archive, first.Archive, 0o644))
	for _, path := range []string{dir, archive} {
		if !bytes.Equal(pack(t, path, Options{Version: "1.0.0"}).Archive, first.Archive) {
			t.Errorf("%s gave another archive", path)
		}
	}
}

func TestPackVersion(t *testing.T) {
	chartAt := func(version string) string {
		return folder(t, map[string]string{chartFile: "\uFEFFapiVersion: v2\r\nname: hello\r\nversion: " + version + " # bump\r\n"})
	}
	if p := pack(t, chartAt("v1.2.3"), Options{}); p.Version != "1.2.3" || p.Chart.Metadata.Version != "v1.2.3" {
		t.Errorf("got %s for a chart at %s", p.Version, p.Chart.Metadata.Version)
	}
	for _, given := range []v1alpha1.Version{"", "25.8.0"} {
		if p := pack(t, chartAt("25.08.0"), Options{Version: given}); p.Version != "25.8.0" || p.Chart.Metadata.Version != "25.08.0" {
			t.Errorf("got %s for a chart at %s", p.Version, p.Chart.Metadata.Version)
		}
	}
	if p := pack(t, chartAt("1.10"), Options{Version: "2.0.0+B"}); p.Version != "2.0.0+B" || p.Chart.Metadata.Version != "2.0.0+B" {
		t.Errorf("got %s for a chart at %s", p.Version, p.Chart.Metadata.Version)
	}
	_, err := Pack(chartAt("1.10"), Options{})
	wantError(t, err, `"1.10" is not a full version: write all three parts, such as 1.10.0`)
}

func TestDiff(t *testing.T) {
	content := map[string]string{
		chartFile: "# Ours.\n" + helloChart, "values.yaml": "a: 1\n",
		"charts/sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 2.0.0\n", "charts/sub/values.yaml": "b: 1\n",
	}
	ours := pack(t, folder(t, content), Options{}).Chart
	byHelm, err := chartutil.Save(ours, t.TempDir())
	must(t, err)
	if got := Diff(ours, pack(t, byHelm, Options{}).Chart); len(got) > 0 {
		t.Errorf("Helm's packaging differs in %v", got)
	}

	content["charts/sub/values.yaml"], content["templates/empty.yaml"] = "b: 2\n", ""
	want := []string{"charts/sub-2.0.0/values.yaml", "templates/empty.yaml"}
	if diff := cmp.Diff(want, Diff(ours, pack(t, folder(t, content), Options{}).Chart)); diff != "" {
		t.Error(diff)
	}
}
