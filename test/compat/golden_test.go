package compat

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// pin compares today's names with those in a file of testdata/names, which has
// one a line, with its shape after a tab.
func pin(t *testing.T, file string, now names) {
	t.Helper()
	if len(now) == 0 {
		t.Fatalf("found no names for %s: have they moved?", file)
	}
	path := filepath.Join("testdata", "names", file)
	old := names{}
	for line := range strings.Lines(recorded(t, path)) {
		name, text, hasShape := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		var s shape
		if hasShape {
			must(t, json.Unmarshal([]byte(text), &s))
		}
		old[name] = s
	}
	if found := unannounced(breaks(old, now), read(t, checkout, changelogFile)); len(found) > 0 {
		t.Fatalf("This is a breaking change, which -update does not record unannounced:\n  %s\n"+
			"Keep what %s lists, and add the new beside it. If the break is meant, put each name in backticks "+
			"under %q in the first section of %s, with its upgrade step. See doc.go.",
			describe(found, "\n  "), path, breakingHeading, changelogFile)
	}

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, name := range slices.Sorted(maps.Keys(now)) {
		text.WriteString(name + "\t")
		must(t, encoder.Encode(now[name]))
	}
	golden(t, path, strings.ReplaceAll(text.String(), "\t{}\n", "\n"))
}

// golden requires a file to hold now, or with -update makes it so.
func golden(t *testing.T, path, now string) {
	t.Helper()
	switch diff := cmp.Diff(strings.Split(recorded(t, path), "\n"), strings.Split(now, "\n")); {
	case diff == "":
	case *update:
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(now), 0o644))
	default:
		t.Errorf("%s is out of date. If the change is meant, record it with `go test ./test/compat -update` (-recorded +today):\n%s", path, diff)
	}
}

// recorded returns a golden file's text, which is empty if there is no file yet.
func recorded(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	return string(data)
}
