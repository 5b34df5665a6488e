package layout

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	// clients must not be behind a pure package, however deep.
	clients = []string{"k8s.io/client-go", "sigs.k8s.io/controller-runtime", "open-cluster-management.io/api/client"}
	// outside is what pure code must not import itself. apimachinery does import some of it.
	outside = append([]string{"context", "log", "net/http", "os", "github.com/go-logr/logr", "k8s.io/klog"}, clients...)
	// apiLibraries are all that the API may import, besides the standard library.
	apiLibraries = []string{"apis", "k8s.io/apimachinery", "open-cluster-management.io/api"}
)

// rules name packages by their folders.
type rules struct {
	// layers are the top-level folders, the lowest first. Each may import only itself and those of lower layers.
	layers [][]string
	// Nothing in or under one side of apart may reach anything in or under the other.
	apart [2][]string
	// impure are the packages under internal/ that may read, write or ask the time. Every other there is pure.
	impure []string
}

// check returns each breach, with what to do about it.
func (r rules) check(t *tree) []string {
	return slices.Concat(r.checkNames(t), r.checkPackages(t), r.checkFiles(t))
}

// checkNames keeps a rename from switching a rule off.
func (r rules) checkNames(t *tree) (breaches []string) {
	for _, name := range slices.Concat(r.apart[0], r.apart[1], r.impure) {
		if _, isPackage := t.commented[name]; !isPackage {
			breaches = append(breaches, name+" does not exist: correct its name in layout_test.go")
		}
	}
	return breaches
}

func (r rules) checkPackages(t *tree) (breaches []string) {
	for _, dir := range slices.Sorted(maps.Keys(t.commented)) {
		keepFrom := func(prefixes []string, remedy string) {
			if chain := t.chain(dir, prefixes); chain != nil {
				breaches = append(breaches, strings.Join(chain, " imports ")+": "+remedy)
			}
		}
		const share = "the hub and the agent share only what is in internal/ and apis/"
		switch {
		case under(dir, r.apart[0]):
			keepFrom(r.apart[1], share)
		case under(dir, r.apart[1]):
			keepFrom(r.apart[0], share)
		case r.isPure(dir):
			keepFrom(clients, "a pure package takes values, so let its caller do the reading")
		}
		if r.layerOf(dir) < 0 {
			breaches = append(breaches, dir+" is in no layer: add its folder in layout_test.go")
		}
		if !t.commented[dir] {
			breaches = append(breaches, dir+" has no package comment: say what it is for, and what it guarantees")
		}
	}
	return breaches
}

func (r rules) checkFiles(t *tree) (breaches []string) {
	for _, f := range t.files {
		pure := r.isPure(path.Dir(f.name))
		for _, imported := range f.imports {
			first, _, _ := strings.Cut(imported, "/")
			_, own := t.commented[imported]
			standard := !own && !strings.Contains(first, ".")
			switch {
			case own && !under(f.name, []string{first}) && r.layerOf(imported) >= r.layerOf(f.name):
				breaches = append(breaches, fmt.Sprintf("%s imports %s: that is no lower layer, so move what they share to internal/", f.name, imported))
			case under(f.name, []string{"apis"}) && !standard && (!under(imported, apiLibraries) || under(imported, clients)):
				breaches = append(breaches, fmt.Sprintf("%s imports %s: others import the API, so it needs apimachinery and OCM's types alone", f.name, imported))
			case pure && (under(imported, outside) || slices.Contains(r.impure, imported)):
				breaches = append(breaches, fmt.Sprintf("%s imports %s: it is pure, so pass in what that would read", f.name, imported))
			}
		}
		if pure && f.clock != "" {
			breaches = append(breaches, fmt.Sprintf("%s uses %s: it is pure, so pass in the time", f.name, f.clock))
		}
	}
	return breaches
}

func (r rules) layerOf(name string) int {
	return slices.IndexFunc(r.layers, func(folders []string) bool { return under(name, folders) })
}

func (r rules) isPure(dir string) bool {
	return under(dir, []string{"internal"}) && !slices.Contains(r.impure, dir)
}

func (r rules) purePackages(t *tree) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.imports)), func(dir string) bool { return !r.isPure(dir) })
}

func TestEachRuleCanBeBroken(t *testing.T) {
	small := rules{
		layers: [][]string{{"apis"}, {"internal"}, {"agent", "cli"}, {"hub"}},
		apart:  [2][]string{{"hub"}, {"agent"}},
		impure: []string{"internal/io"},
	}
	importing := func(name string) string { return fmt.Sprintf("// Package p.\npackage p\nimport _ %q", name) }
	sound := map[string]string{
		"apis/types.go":         importing("k8s.io/apimachinery/pkg/types"),
		"agent/agent.go":        importing(module + "internal/io"),
		"agent/gates.go":        importing(module + "internal/rule"),
		"agent/agent_test.go":   importing(module + "hub"),
		"cli/cli.go":            importing(module + "internal/io"),
		"hub/controller.go":     importing("k8s.io/client-go/rest"),
		"internal/io/io.go":     importing("net/http"),
		"internal/rule/rule.go": importing(module + "apis"),
	}
	for name, c := range map[string]struct{ file, text, want string }{
		"a sound tree":                  {"hub/status.go", importing("time"), ""},
		"the hub imports the agent":     {"hub/controller.go", importing(module + "agent"), "hub imports agent:"},
		"the CLI imports the hub":       {"cli/cli.go", importing(module + "hub"), "cli/cli.go imports hub:"},
		"the CLI imports its own layer": {"cli/cli.go", importing(module + "agent"), "cli/cli.go imports agent:"},
		"a new top-level folder":        {"tools/tools.go", importing("time"), "tools is in no layer"},
		"the API imports a library":     {"apis/types.go", importing("example.com/plain"), "apis/types.go imports example.com/plain:"},
		"the API imports a rule":        {"apis/more.go", importing(module + "internal/io"), "apis/more.go imports internal/io:"},
		"a rule has a client behind":    {"internal/rule/rule.go", importing("example.com/heavy"), "internal/rule imports example.com/heavy imports k8s.io/client-go/rest:"},
		"a rule imports HTTP":           {"internal/rule/rule.go", importing("net/http"), "internal/rule/rule.go imports net/http:"},
		"a rule imports impure code":    {"internal/rule/rule.go", importing(module + "internal/io"), "internal/rule/rule.go imports internal/io:"},
		"a rule reads the clock":        {"internal/rule/now.go", "package p\nvar now = time.Now()", "internal/rule/now.go uses time.Now:"},
		"a new package is pure":         {"internal/new/new.go", importing("os"), "internal/new/new.go imports os:"},
		"a package has no comment":      {"cli/cli.go", "//go:build linux\n\npackage p", "cli has no package comment"},
		"a listed package is gone":      {"internal/io/io.go", "", "internal/io does not exist"},
	} {
		t.Run(name, func(t *testing.T) {
			texts, fsys := maps.Clone(sound), fstest.MapFS{}
			texts[c.file] = c.text
			for name, text := range texts {
				if text != "" {
					fsys[name] = &fstest.MapFile{Data: []byte(text)}
				}
			}
			source, err := read(fsys)
			if err != nil {
				t.Fatal(err)
			}
			source.imports["example.com/heavy"] = []string{"k8s.io/client-go/rest"}
			if got := small.check(source); len(got) != min(len(c.want), 1) || !strings.HasPrefix(strings.Join(got, "\n"), c.want) {
				t.Errorf("got %q, want one that starts with %q", got, c.want)
			}
		})
	}
}
