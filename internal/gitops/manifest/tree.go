package manifest

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// Tree is the pins under one path of a repository. It is safe for concurrent use.
type Tree struct {
	pins   map[Key]locatedPin
	unread []string
}

// Read finds the pins under root, a folder or file of the repository fsys. All the
// repository's kustomizations count, since one elsewhere may share a base with them.
func Read(fsys fs.FS, root string, cache *Cache) (*Tree, error) {
	root = cmp.Or(strings.Trim(path.Clean("/"+root), "/"), ".")
	r := newReader(fsys, []string{root}, cache)
	names, err := r.walk(".")
	if err != nil {
		return nil, err
	}
	switch mode, ok := r.modes[root]; {
	case !ok:
		return nil, fmt.Errorf("the path %q: %w", root, fs.ErrNotExist)
	case mode == fs.ModeSymlink:
		return nil, fmt.Errorf("the path %q is a symbolic link: give the path that it leads to", root)
	}
	objects, err := r.assemble(names)
	if err != nil {
		return nil, err
	}
	t := &Tree{pins: r.locatePins(objects)}
	for _, note := range r.sortedNotes() {
		if mayConcernPin := r.notes[note]; mayConcernPin {
			t.unread = append(t.unread, fmt.Sprintf("%s: %s", note.Position, note.Text))
		}
	}
	return t, nil
}

// Pins returns the pins that were found.
func (t *Tree) Pins() map[Key]Pin {
	pins := make(map[Key]Pin, len(t.pins))
	for key, pin := range t.pins {
		pins[key] = pin.Pin
	}
	return pins
}

// Unread returns, as "file:line: why", what may hold a pin but was passed over.
func (t *Tree) Unread() []string { return slices.Clone(t.unread) }

// Objects returns Pinion's objects under the roots, and what was passed over. Outside
// the roots, it reads only the kustomizations above them, as far up as the folder
// with .git, and what kustomizations name.
func Objects(fsys fs.FS, roots ...string) ([]Object, []Note, error) {
	r := newReader(fsys, roots, &Cache{})
	r.keepsContent = true
	var names []string
	for _, root := range roots {
		found, err := r.walk(root)
		if err != nil {
			return nil, nil, err
		}
		names = append(names, found...)
		if r.mode(root).IsRegular() {
			names = append(names, root) // A file that is named is read whatever its extension.
		}
		for dir := root; dir != "." && r.mode(path.Join(dir, ".git")) == modeAbsent; {
			dir = path.Dir(dir)
			if name := r.kustomizationIn(dir); name != "" {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	all, err := r.assemble(slices.Compact(names))
	if err != nil {
		return nil, nil, err
	}
	var objects []Object
	for _, o := range all {
		if !o.underRoot || o.skipped != nil {
			continue
		}
		if o.uncertain != nil {
			r.noteFromAnywhere(*o.uncertain, true)
		}
		value, err := yamlfile.Value(o.built.Node)
		if err != nil {
			r.noteFromAnywhere(o.written.source.noteOn(err, nil), true)
			continue
		}
		o.content, _ = value.(map[string]any) // Only a mapping is taken for an object.
		delete(o.content, traceField)
		objects = append(objects, *o)
	}
	return objects, r.sortedNotes(), nil
}

// assemble returns what the outermost kustomizations build, and the objects of the files that none of them names.
func (r *reader) assemble(names []string) ([]*Object, error) {
	objects := r.build(r.outermostBatches(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isKustomization(name) })))
	for _, name := range names {
		if r.used[name] || isKustomization(name) || !within(r.roots, name) {
			continue
		}
		for _, o := range r.objectsIn(name) {
			if within(r.unreadableFolders, name) {
				o.markUncertain(&Note{o.Position, Skipped, "a kustomization above this file cannot be read, and may change it. Correct the kustomization"})
			}
			o.MissingFrom = r.expectedIn(name)
			objects = append(objects, o)
		}
	}
	for _, o := range objects {
		if isVariable(o.Name) || isVariable(o.Namespace) {
			o.skip(o.Position, templateAdvice)
		}
		if o.underRoot && o.skipped != nil {
			r.noteFromAnywhere(*o.skipped, o.isPin())
		}
	}
	return objects, r.err
}

// outermostBatches returns the batches of the kustomizations that no other includes.
func (r *reader) outermostBatches(names []string) []*batch {
	included := map[string]bool{}
	for _, name := range names {
		r.markIncluded(name, included)
	}
	// A component is nothing by itself.
	names = slices.DeleteFunc(names, func(name string) bool { return r.kustomization(name) == nil || r.kustomization(name).isComponent() })
	var batches []*batch
	for _, name := range names {
		if included[name] {
			continue
		}
		missingFrom := r.expectedIn(path.Dir(name))
		for _, b := range r.gather(name, nil).split() {
			for _, o := range b.objects {
				o.MissingFrom = missingFrom
			}
			batches = append(batches, b)
		}
	}
	for _, name := range names {
		// The kustomizations of a cycle all count as included, so none of them has been gathered yet.
		if !r.used[name] {
			batches = append(batches, r.gather(name, nil).split()...)
		}
	}
	return batches
}

// markIncluded records the kustomizations that one builds on, which are not applied by themselves.
func (r *reader) markIncluded(name string, included map[string]bool) {
	k := r.kustomization(name)
	if k == nil {
		return
	}
	for _, ref := range slices.Concat(k.resources(), k.items("components")) {
		dir, linked := r.resolve(path.Dir(name), ref.text())
		if dir == "" || linked || !r.mode(dir).IsDir() {
			continue
		}
		if inner := r.kustomizationIn(dir); inner != "" && inner != name && !included[inner] {
			included[inner] = true
			r.markIncluded(inner, included)
		}
	}
}

// expectedIn returns the kustomization that would list a file or folder: the one beside
// it, or else the nearest one above it that is under the roots. It is "" if there is none.
func (r *reader) expectedIn(name string) string {
	for name != "." {
		dir := path.Dir(name)
		if r.unreadableFolders[dir] {
			return ""
		}
		if k := r.kustomizationIn(dir); k != "" || !within(r.roots, path.Dir(dir)) {
			return k
		}
		name = dir
	}
	return ""
}
