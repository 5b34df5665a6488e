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
	// Nothing in or under hub may reach anything in or under agent, nor the other way.
	hub, agent []string
	// pure and impure are together the packages under internal/.
	pure, impure []string
	// shells names, for a package whose files are otherwise all pure, those that are not.
	shells map[string][]string
	// decisions are the pure files of other packages. So is any named decide.go.
	decisions []string
}

// check returns each breach, with what to do about it.
func (r rules) check(t *tree) []string {
	return slices.Concat(r.checkNames(t), r.checkPackages(t), r.checkFiles(t))
}

// checkNames keeps a rename from switching a rule off.
func (r rules) checkNames(t *tree) (breaches []string) {
	names := slices.Concat(r.hub, r.agent, r.pure, r.impure, r.decisions)
	for dir, files := range r.shells {
		names = append(names, dir)
		for _, name := range files {
			names = append(names, path.Join(dir, name))
		}
	}
	for _, name := range names {
		if _, isPackage := t.commented[name]; !isPackage && !slices.ContainsFunc(t.files, func(f file) bool { return f.name == name }) {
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
		case under(dir, r.hub):
			keepFrom(r.agent, share)
		case under(dir, r.agent):
			keepFrom(r.hub, share)
		case slices.Contains(r.pure, dir):
			keepFrom(clients, "a pure package takes values, so let its caller do the reading")
		case under(dir, []string{"internal"}) && !slices.Contains(r.impure, dir):
			breaches = append(breaches, dir+" is neither pure nor impure: say which in layout_test.go")
		}
		if !t.commented[dir] {
			breaches = append(breaches, dir+" has no package comment: say what it is for, and what it guarantees")
		}
	}
	return breaches
}

// checkFiles goes by each file's own imports: a decision may name a type of a package that has a client.
func (r rules) checkFiles(t *tree) (breaches []string) {
	for _, f := range t.files {
		pure := r.isPure(f.name)
		for _, imported := range f.imports {
			first, _, _ := strings.Cut(imported, "/")
			_, own := t.commented[imported]
			standard := !own && !strings.Contains(first, ".")
			switch {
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

func (r rules) isPure(name string) bool {
	dir, base := path.Dir(name), path.Base(name)
	shell, hasShell := r.shells[dir]
	return slices.Contains(r.pure, dir) || slices.Contains(r.decisions, name) || base == "decide.go" || (hasShell && !slices.Contains(shell, base))
}

func TestEachRuleCanBeBroken(t *testing.T) {
	small := rules{
		hub: []string{"hub"}, agent: []string{"agent"},
		pure: []string{"internal/rule"}, impure: []string{"internal/io"},
		shells: map[string][]string{"hub": {"controller.go"}}, decisions: []string{"agent/gates.go"},
	}
	importing := func(name string) string { return fmt.Sprintf("// Package p.\npackage p\nimport _ %q", name) }
	sound := map[string]string{
		"apis/types.go":         importing("k8s.io/apimachinery/pkg/types"),
		"agent/agent.go":        importing(module + "internal/io"),
		"agent/gates.go":        importing(module + "internal/rule"),
		"agent/agent_test.go":   importing(module + "hub"),
		"hub/controller.go":     importing("k8s.io/client-go/rest"),
		"internal/io/io.go":     importing("net/http"),
		"internal/rule/rule.go": importing(module + "apis"),
	}
	for name, c := range map[string]struct{ file, text, want string }{
		"a sound tree":                 {"hub/status.go", importing("time"), ""},
		"the hub imports the agent":    {"hub/controller.go", importing(module + "agent"), "hub imports agent:"},
		"the agent reaches the hub":    {"internal/io/io.go", importing(module + "hub"), "agent imports internal/io imports hub:"},
		"the API imports a library":    {"apis/types.go", importing("example.com/plain"), "apis/types.go imports example.com/plain:"},
		"the API imports a rule":       {"apis/more.go", importing(module + "internal/io"), "apis/more.go imports internal/io:"},
		"a rule has a client behind":   {"internal/rule/rule.go", importing("example.com/heavy"), "internal/rule imports example.com/heavy imports k8s.io/client-go/rest:"},
		"a rule imports HTTP":          {"internal/rule/rule.go", importing("net/http"), "internal/rule/rule.go imports net/http:"},
		"a rule imports impure code":   {"internal/rule/rule.go", importing(module + "internal/io"), "internal/rule/rule.go imports internal/io:"},
		"a new file beside a shell":    {"hub/status.go", importing("sigs.k8s.io/controller-runtime/pkg/client"), "hub/status.go imports sigs.k8s.io"},
		"a listed decision":            {"agent/gates.go", importing("context"), "agent/gates.go imports context:"},
		"any decide.go":                {"agent/nodes/decide.go", importing("os"), "agent/nodes/decide.go imports os:"},
		"a decision reads the clock":   {"agent/gates.go", "package p\nvar now = time.Now()", "agent/gates.go uses time.Now:"},
		"a new package has not chosen": {"internal/new/new.go", importing("time"), "internal/new is neither pure nor impure"},
		"a package has no comment":     {"cli/cli.go", "//go:build linux\n\npackage p", "cli has no package comment"},
		"a listed file is gone":        {"agent/gates.go", "", "agent/gates.go does not exist"},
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
