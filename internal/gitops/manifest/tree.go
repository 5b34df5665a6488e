package manifest

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// Tree is the pins under one path of a repository. It is safe for concurrent use.
type Tree struct {
	pins   map[Key]located
	unread []string
}

// Read finds the pins under root, a folder or file of the repository fsys. All the
// repository's kustomizations count, since one elsewhere may share a base with them.
func Read(fsys fs.FS, root string) (*Tree, error) {
	root = cmp.Or(strings.Trim(path.Clean("/"+root), "/"), ".")
	r := newReader(fsys, []string{root})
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
	t := &Tree{pins: r.locate(objects)}
	for _, note := range r.sortedNotes() {
		if r.notes[note] {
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
	r := newReader(fsys, roots)
	var names []string
	for _, root := range roots {
		found, err := r.walk(root)
		if err != nil {
			return nil, nil, err
		}
		if names = append(names, found...); r.mode(root).IsRegular() {
			names = append(names, root)
		}
		for dir := root; dir != "." && r.mode(path.Join(dir, ".git")) == fs.ModeIrregular; {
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
		if !o.inside || o.hidden != nil {
			continue
		}
		if objects = append(objects, o); o.doubt != nil && !r.notes[Note{o.doubt.Position, Broken, o.doubt.Text}] {
			r.note(*o.doubt, true)
			r.relevant[o.doubt.File] = true
		}
	}
	return objects, r.sortedNotes(), nil
}

func newReader(fsys fs.FS, roots []string) *reader {
	r := &reader{
		fsys: fsys, roots: map[string]bool{}, modes: map[string]fs.FileMode{}, notes: map[Note]bool{},
		sources: map[string]*source{}, inline: map[*value]*source{},
		used: map[string]bool{}, included: map[string]bool{}, building: map[string]bool{}, unbuilt: map[string]bool{},
	}
	for _, root := range roots {
		r.roots[root] = true
	}
	r.relevant = maps.Clone(r.roots)
	return r
}

// assemble returns what the outermost kustomizations build, and the objects of the files that none of them names.
func (r *reader) assemble(names []string) ([]Object, error) {
	kustomizations := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isKustomization(name) })
	for _, name := range kustomizations {
		r.markIncluded(name)
	}
	var objects []Object
	for _, name := range kustomizations {
		if r.included[name] {
			continue
		}
		// A component is nothing by itself, but its patches must not be taken for objects.
		if k := r.kustomization(name); k.text("kind") == "Component" {
			for _, entry := range slices.Concat(k.list("patchesStrategicMerge"), k.list("patches")) {
				r.patchSource(entry)
			}
			continue
		}
		built, missingFrom := r.build(name, nil), r.expectedIn(path.Dir(name))
		for i := range built {
			built[i].MissingFrom = missingFrom
		}
		objects = append(objects, built...)
	}
	for _, name := range kustomizations {
		// Only a cycle leaves one included but not built.
		if r.included[name] && !r.used[name] && r.kustomization(name).text("kind") != "Component" {
			objects = append(objects, r.build(name, nil)...)
		}
	}
	for _, name := range names {
		if r.used[name] || isKustomization(name) || !within(r.roots, name) {
			continue
		}
		for _, o := range r.objects(name) {
			if within(r.unbuilt, name) {
				o.distrust(o.Position, "a kustomization above this file cannot be read, and may change it. Correct the kustomization")
			}
			o.MissingFrom = r.expectedIn(name)
			objects = append(objects, o)
		}
	}
	for i := range objects {
		o := &objects[i]
		if o.root.templated || isTemplate(o.Name) || isTemplate(o.Namespace) {
			o.hide(o.Position, templateAdvice)
		}
		if o.inside && o.hidden != nil {
			r.note(*o.hidden, o.isPin())
			r.relevant[o.hidden.File] = true
		}
	}
	return objects, r.err
}

// sortedNotes returns the notes on what is under the roots, or is used from there.
func (r *reader) sortedNotes() []Note {
	notes := slices.DeleteFunc(slices.Collect(maps.Keys(r.notes)), func(note Note) bool { return !within(r.relevant, note.File) })
	slices.SortFunc(notes, func(a, b Note) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Text, b.Text))
	})
	return notes
}
