package manual

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// exampleRegistry stands for the reader's own.
const exampleRegistry = "oci://registry.example/charts"

// notApplied are the files in examples/ that hold nothing for a hub of Pinion's alone.
var notApplied = []string{
	"examples/broken-values.yaml", // the first page publishes with it
	"examples/demo.sh",            // make demo runs it
	"examples/gitops/argocd.yaml", // its kind is Argo CD's; test/e2e tries its patches
	"examples/gitops/flux.yaml",   // its kinds are Flux's; test/flux runs it
	"examples/manager/main.go",    // test/ocm runs it
}

// applyExamples publishes each chart as a dry run, and applies every other file.
func applyExamples(t *testing.T, r reader) {
	// These would move clusters, so they are dry runs; and they need their releases first.
	var requests []*unstructured.Unstructured
	must(t, fs.WalkDir(checkout, "examples", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || slices.Contains(notApplied, name) {
			return err
		}
		if entry.IsDir() {
			if _, err := fs.Stat(checkout, path.Join(name, "Chart.yaml")); err == nil {
				must(t, r.run(t, script{text: "pinion publish " + name + " --version 9.0.0 --to $PINION_REGISTRY --dry-run=server"}))
				return fs.SkipDir
			}
			return nil
		}
		objects, err := readExample(name, r.fleet.Registry())
		for _, object := range objects {
			if kind := object.GetKind(); kind == "AddOnPin" || kind == "AddOnRollout" || kind == "AddOnProfile" {
				requests = append(requests, object)
			} else if err := r.apply(t.Context(), object); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		return err
	}))
	for _, object := range requests {
		if err := r.apply(t.Context(), object, client.DryRunAll); err != nil {
			t.Errorf("the example %s %s: %v", object.GetKind(), object.GetName(), err)
		}
	}
}

// readExample returns a file's objects, with the sandbox's registry as their only address.
func readExample(name, registry string) ([]*unstructured.Unstructured, error) {
	data, err := fs.ReadFile(checkout, name)
	if err != nil {
		return nil, err
	}
	text := string(data)
	if strings.Count(text, "://") > strings.Count(text, exampleRegistry) {
		return nil, fmt.Errorf("%s could make the hub reach beyond the sandbox: use %s, or list it in notApplied", name, exampleRegistry)
	}
	objects, err := decode(strings.ReplaceAll(text, exampleRegistry, registry))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return objects, nil
}

func TestAWholeFleetTakesUnderAHundredLines(t *testing.T) {
	names, err := fs.Glob(checkout, "examples/fleet/*")
	must(t, err)
	lines := 0
	for _, name := range names {
		data, err := fs.ReadFile(checkout, name)
		must(t, err)
		lines += strings.Count(string(data), "\n")
	}
	if lines == 0 || lines >= 100 {
		t.Errorf("examples/fleet has %d lines", lines)
	}
}
