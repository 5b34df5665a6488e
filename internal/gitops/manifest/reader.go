package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// reader reads each file of a tree at most once, within the limits.
type reader struct {
	fsys  fs.FS
	cache *Cache
	// keepsContent says that all of each built object is needed, and not only its version.
	keepsContent bool
	// roots holds the files and folders that the caller asked about.
	roots map[string]bool
	// relevant holds the roots, and the files elsewhere that bear on what is under them.
	relevant map[string]bool
	// notes says of each note whether it may concern a pin.
	notes map[Note]bool

	modes map[string]fs.FileMode
	// sources and kustomizations hold nil for a file that was passed over.
	sources        map[string]*source
	kustomizations map[string]*kustomization
	// patches holds every kustomization's patches by their IDs.
	patches map[string]*patch
	// usedAsPatch holds the sources that an entry of patches has named.
	usedAsPatch map[*source]bool
	// shared holds the scalars from which more than one pin gets its version, or may get it.
	shared map[*yaml.Node]bool
	// remotes counts the remote bases that have been met.
	remotes int

	// used holds the files that a kustomization names, and the kustomizations that were gathered.
	used map[string]bool
	// gathering holds the kustomizations that are being gathered. To meet one of them again is a cycle.
	gathering map[string]bool
	// unreadableFolders holds the folders whose kustomization cannot be read.
	unreadableFolders map[string]bool

	// These count towards MaxFiles, MaxTreeSize, MaxValues and MaxSteps.
	entries, size, values, steps int
	// err is the first failure that ends the reading, such as a limit.
	err error
}

func newReader(fsys fs.FS, roots []string, cache *Cache) *reader {
	cache.rotate()
	r := &reader{
		fsys: fsys, cache: cache, roots: map[string]bool{}, notes: map[Note]bool{}, modes: map[string]fs.FileMode{},
		sources: map[string]*source{}, kustomizations: map[string]*kustomization{}, patches: map[string]*patch{},
		usedAsPatch: map[*source]bool{}, shared: map[*yaml.Node]bool{},
		used: map[string]bool{}, gathering: map[string]bool{}, unreadableFolders: map[string]bool{},
	}
	for _, root := range roots {
		r.roots[root] = true
	}
	r.relevant = maps.Clone(r.roots)
	return r
}

// within reports whether name is one of the folders, or is under one.
func within(folders map[string]bool, name string) bool {
	for ; !folders[name]; name = path.Dir(name) {
		if name == "." {
			return false
		}
	}
	return true
}

// walk returns the YAML, JSON and kustomization files under root.
func (r *reader) walk(root string) ([]string, error) {
	var names []string
	err := fs.WalkDir(r.fsys, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		r.entries++
		if r.entries > MaxFiles {
			return fmt.Errorf("%w: it has more than %d files and folders. Keep the fleet's files in a smaller one", ErrTooLarge, MaxFiles)
		}
		if entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		r.modes[name] = entry.Type()
		if entry.Type().IsRegular() && (isManifest(name) || isKustomization(name)) {
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

// modeAbsent stands for the type of a file that is not there.
const modeAbsent = fs.ModeIrregular

// mode returns the type of a file.
func (r *reader) mode(name string) fs.FileMode {
	mode, ok := r.modes[name]
	if !ok {
		mode = modeAbsent
		if info, err := fs.Lstat(r.fsys, name); err == nil {
			mode = info.Mode().Type()
		}
		r.modes[name] = mode
	}
	return mode
}

// maxLinks bounds a chain of symbolic links.
const maxLinks = 16

// resolve returns the path that a kustomization in dir means by ref, or "" if that is not in the tree.
// It also reports whether the way there has a symbolic link.
func (r *reader) resolve(dir, ref string) (name string, linked bool) {
	if path.IsAbs(ref) {
		return "", false
	}
	name = dir
	parts := strings.Split(ref, "/")
	for links := 0; len(parts) > 0; {
		next := path.Join(name, parts[0])
		parts = parts[1:]
		if !fs.ValidPath(next) || path.Base(next) == ".git" || r.mode(next) == modeAbsent {
			return "", linked
		}
		if r.mode(next) != fs.ModeSymlink {
			name = next
			continue
		}
		linked = true
		target, err := fs.ReadLink(r.fsys, next)
		links++
		if err != nil || links > maxLinks || path.IsAbs(target) {
			return "", true
		}
		parts = append(strings.Split(target, "/"), parts...)
	}
	return name, linked
}

// follow resolves a path that a kustomization gives, and notes one that is missing.
func (r *reader) follow(ref node) (name string, linked bool) {
	name, linked = r.resolve(path.Dir(ref.source.name), ref.text())
	switch {
	case name == "" && !linked && isRemote(ref.text()):
		r.remotes++
	case name == "" && !linked:
		r.note(Note{ref.position(), Broken, fmt.Sprintf("%q is not in the tree. Correct the path, or remove it", ref.text())}, false)
	case name != "" && within(r.relevant, ref.source.name):
		r.relevant[name] = true
	}
	return name, linked
}

// isRemote reports whether a path starts with a scheme or a host, as github.com/org/repo does.
func isRemote(ref string) bool {
	first, _, hasPath := strings.Cut(ref, "/")
	return strings.Contains(first, ":") || (hasPath && strings.Contains(strings.Trim(first, "."), "."))
}

// loadReferenced parses the patch, transformer or replacement file that a kustomization names, or returns nil.
func (r *reader) loadReferenced(ref node) *source {
	name, _ := r.follow(ref)
	if name == "" || !r.mode(name).IsRegular() {
		return nil
	}
	r.used[name] = true
	return r.load(name, always)
}

// loadRule says whether a file is worth parsing.
type loadRule int

const (
	// ifMentionsPinion is for files of objects, most of which are other projects'.
	ifMentionsPinion loadRule = iota
	// always is for kustomizations and what they apply, which can change a pin without naming it.
	always
)

// load parses a file, or returns nil if it is passed over.
func (r *reader) load(name string, rule loadRule) *source {
	if s, seen := r.sources[name]; r.err != nil || s != nil || (seen && rule == ifMentionsPinion) {
		return s
	}
	r.sources[name] = nil
	data, ok := r.read(name)
	if !ok {
		return nil
	}
	text := bytes.ToLower(yamlfile.Searchable(data))
	if rule == always || mentionsPinion(text) {
		r.sources[name] = r.parse(&source{name: name}, data, rule == always || bytes.Contains(text, []byte("addonpin")))
	}
	return r.sources[name]
}

// parse fills in a source and returns it, or notes why it cannot be read and returns nil.
func (r *reader) parse(s *source, data []byte, mayConcernPin bool) *source {
	if err := s.decode(data); err != nil {
		r.note(s.noteOn(err, data), mayConcernPin)
		return nil
	}
	for _, document := range s.Documents {
		if !r.countValues(yamlfile.Size(document)) {
			return nil
		}
	}
	return s
}

func (r *reader) read(name string) ([]byte, bool) {
	file, err := r.fsys.Open(name)
	if err != nil {
		r.fail(err)
		return nil, false
	}
	defer file.Close() //nolint:errcheck // Nothing was written.
	var data []byte
	info, err := file.Stat()
	if err == nil && info.Size() <= MaxFileSize {
		data, err = io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	}
	r.size += len(data)
	switch {
	case err != nil:
		r.fail(fmt.Errorf("read %s: %w", name, err))
	case r.size > MaxTreeSize:
		r.fail(fmt.Errorf("%w: it has more than %d MiB of YAML and JSON. Keep the fleet's files in a smaller one", ErrTooLarge, MaxTreeSize>>20))
	case info.Size() > MaxFileSize || len(data) > MaxFileSize:
		r.note(Note{Position{name, 1}, Skipped, fmt.Sprintf("is larger than %d MiB. If it holds objects of Pinion's, split it", MaxFileSize>>20)}, true)
	default:
		return data, true
	}
	return nil, false
}

func (r *reader) fail(err error) { r.err = cmp.Or(r.err, err) }

// countValues counts keys and values towards MaxValues, and reports whether reading may go on.
func (r *reader) countValues(values int) bool {
	r.values += values
	if r.values > MaxValues && r.err == nil {
		r.err = fmt.Errorf("%w: it has more than %d keys and values to read. Keep the fleet's files in a smaller one", ErrTooLarge, MaxValues)
	}
	return r.err == nil
}

// spend counts work towards MaxSteps, and reports whether reading may go on.
func (r *reader) spend(steps int) bool {
	r.steps += steps
	if r.steps > MaxSteps && r.err == nil {
		r.err = fmt.Errorf("%w: its kustomizations take more than %d steps to build. Include each base once for each cluster, "+
			"and keep a cluster's patches in its own kustomization", ErrTooLarge, MaxSteps)
	}
	return r.err == nil
}
