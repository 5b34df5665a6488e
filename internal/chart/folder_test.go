package chart

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// linked returns the folder "own" with the links in it. "shared" lies beside it.
func linked(t *testing.T, content, links map[string]string) string {
	t.Helper()
	all := map[string]string{"shared/a.yaml": configMap("a"), "single.yaml": configMap("single"), "own/templates/own.yaml": configMap("own")}
	maps.Copy(all, content)
	dir := filepath.Join(folder(t, all), "own")
	for name, target := range links {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	return dir
}

// eachKindOfFolder gives the files that make "own" manifests, and then a chart. Both leave .cache out.
func eachKindOfFolder(t *testing.T, test func(t *testing.T, content map[string]string)) {
	t.Run("manifests", func(t *testing.T) { test(t, nil) })
	t.Run("chart", func(t *testing.T) {
		test(t, map[string]string{"own/Chart.yaml": helloChart, "own/.helmignore": ".cache/\n"})
	})
}

func TestLinksAreFollowed(t *testing.T) {
	eachKindOfFolder(t, func(t *testing.T, content map[string]string) {
		dir := linked(t, content, map[string]string{"templates/more": "../../shared", "templates/one.yaml": "../../single.yaml", ".cache": "."})
		alias := filepath.Join(t.TempDir(), "alias")
		must(t, os.Symlink(dir, alias))
		for _, path := range []string{dir, alias} {
			if diff := cmp.Diff([]string{"a", "own", "single"}, slices.Sorted(maps.Keys(installed(t, pack(t, path, plain))))); diff != "" {
				t.Errorf("%s: %s", path, diff)
			}
		}
	})
}

func TestBadLinksAreNamed(t *testing.T) {
	eachKindOfFolder(t, func(t *testing.T, content map[string]string) {
		for want, links := range map[string]map[string]string{
			"the link templates/gone leads to nothing":             {"templates/gone": "absent"},
			"the link self leads to nothing":                       {"self": "self"},
			"the link templates/up leads to a folder that holds":   {"templates/up": ".."},
			"the link outside leads to a folder that holds":        {"outside": ".."},
			"the link shared/back leads to a folder that holds it": {"shared": "../shared", "../shared/back": "../own"},
		} {
			_, err := Pack(linked(t, content, links), plain)
			wantError(t, err, want)
		}
	})
}
