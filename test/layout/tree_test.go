package layout

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
)

const module = "github.com/pinion-fleet/pinion/"

// tree is the module's source without its tests, for every platform at once.
// The module's own packages go by their folders, and others by their import paths.
type tree struct {
	files []file
	// imports has an entry for each of the module's packages, and for the libraries that have been added.
	imports map[string][]string
	// commented says of each of the module's packages whether it has a comment.
	commented map[string]bool
}

type file struct {
	name    string
	imports []string
	// clock names a function of package time that the file uses to read the clock, if it does.
	clock string
}

func read(fsys fs.FS) (*tree, error) {
	t := &tree{imports: map[string][]string{}, commented: map[string]bool{}}
	return t, fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata" || name == "bin" || name == "dist"):
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".go":
			return nil
		}
		text, err := fs.ReadFile(fsys, name)
		if err != nil {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		t.add(name, parsed)
		return nil
	})
}

func (t *tree) add(name string, parsed *ast.File) {
	dir := path.Dir(name)
	t.commented[dir] = t.commented[dir] || parsed.Doc.Text() != ""
	if strings.HasSuffix(name, "_test.go") {
		return
	}
	f := file{name: name}
	for _, spec := range parsed.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // it has been parsed
		f.imports = append(f.imports, strings.TrimPrefix(imported, module))
	}
	for node := range ast.Preorder(parsed) {
		if use, ok := node.(*ast.SelectorExpr); ok && slices.Contains([]string{"Now", "Since", "Until", "Sleep"}, use.Sel.Name) {
			if from, ok := use.X.(*ast.Ident); ok && from.Name == "time" {
				f.clock = "time." + use.Sel.Name
			}
		}
	}
	t.files, t.imports[dir] = append(t.files, f), append(t.imports[dir], f.imports...)
}

// addLibraries asks the go command what the libraries behind some of the packages import.
func (t *tree) addLibraries(ctx context.Context, root string, packages []string) error {
	list := exec.CommandContext(ctx, "go", "list", "-e", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`)
	for _, dir := range packages {
		list.Args = append(list.Args, "./"+dir)
	}
	var complaint strings.Builder
	list.Dir, list.Stderr = root, &complaint
	output, err := list.Output()
	if err != nil {
		return fmt.Errorf("go list: %w: %s", err, &complaint)
	}
	for line := range strings.Lines(string(output)) {
		if names := strings.Fields(line); len(names) > 0 && !strings.HasPrefix(names[0], module) {
			t.imports[names[0]] = names[1:]
		}
	}
	return nil
}

// chain returns the shortest chain of imports from a package to one under any of the prefixes, or nil.
func (t *tree) chain(from string, prefixes []string) []string {
	seen := map[string]bool{from: true}
	for chains := [][]string{{from}}; len(chains) > 0; chains = chains[1:] {
		chain := chains[0]
		last := chain[len(chain)-1]
		if under(last, prefixes) {
			return chain
		}
		for _, next := range t.imports[last] {
			if !seen[next] {
				seen[next], chains = true, append(chains, append(slices.Clip(chain), next))
			}
		}
	}
	return nil
}

// under reports whether a package is one of the prefixes, or below one.
func under(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return name == prefix || strings.HasPrefix(name, prefix+"/") })
}
