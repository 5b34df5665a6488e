package compat

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
)

var update = flag.Bool("update", false, "record additions, and the breaks that the changelog names, in testdata/names and testdata/help")

// checkout is the path from this package to the top of the tree.
const checkout = "../.."

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return data
}

// glob returns at least one path.
func glob(t *testing.T, pattern ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(pattern...))
	must(t, err)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", filepath.Join(pattern...))
	}
	return paths
}
