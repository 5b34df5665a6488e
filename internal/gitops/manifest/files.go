package manifest

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Note says why something that may hold one of Pinion's objects was passed over.
type Note struct {
	Position
	Cause Cause
	// Text gives the cause and the fix.
	Text string
}

// Cause tells a mistake in a tree from a limit of this package.
type Cause int

const (
	// Skipped is for what may well be right, such as a template.
	Skipped Cause = iota
	// Broken is for what kubectl or kustomize would refuse too.
	Broken
)

// kinds are Pinion's, in lower case so that a misspelt one is noticed.
var kinds = []string{"addonpin", "addonrelease", "addoncatalog", "addonrollout", "addonorder", "maintenanceschedule", "eventsink"}

func mentionsPinion(text []byte) bool {
	lower := bytes.ToLower(text)
	return bytes.Contains(lower, []byte(v1alpha1.GroupVersion.Group)) ||
		slices.ContainsFunc(kinds, func(kind string) bool { return bytes.Contains(lower, []byte(kind)) })
}

// reader reads each file of a tree at most once, within the limits.
type reader struct {
	fsys  fs.FS
	roots map[string]bool
	// relevant holds the roots, and the files elsewhere that bear on what is under them.
	relevant map[string]bool
	modes    map[string]fs.FileMode
	// sources holds nil for a file that was passed over.
	sources map[string]*source
	// inline holds the patches written in kustomizations, by the string that holds each.
	inline map[*value]*source
	// notes says of each note whether it may concern a pin.
	notes map[Note]bool
	// used holds the files that kustomizations name, and included the kustomizations.
	used, included map[string]bool
	// building holds the kustomizations being built, and unbuilt the folders of unreadable ones.
	building, unbuilt map[string]bool

	entries, size, values, steps int
	err                          error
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
		if r.entries++; r.entries > MaxFiles {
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

// mode returns the type of a file, and ModeIrregular for one that is not there.
func (r *reader) mode(name string) fs.FileMode {
	mode, ok := r.modes[name]
	if !ok {
		mode = fs.ModeIrregular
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
func (r *reader) resolve(dir, ref string) (name string, linked bool) {
	if path.IsAbs(ref) {
		return "", false
	}
	name = dir
	parts := strings.Split(ref, "/")
	for links := 0; len(parts) > 0; {
		next := path.Join(name, parts[0])
		parts = parts[1:]
		if !fs.ValidPath(next) || path.Base(next) == ".git" || r.mode(next) == fs.ModeIrregular {
			return "", linked
		}
		if r.mode(next) != fs.ModeSymlink {
			name = next
			continue
		}
		linked = true
		target, err := fs.ReadLink(r.fsys, next)
		if links++; err != nil || links > maxLinks || path.IsAbs(target) {
			return "", true
		}
		parts = append(strings.Split(target, "/"), parts...)
	}
	return name, linked
}

// load parses a file. Unless it is needed, one that says nothing of Pinion is passed over.
func (r *reader) load(name string, needed bool) *source {
	if s, ok := r.sources[name]; r.err != nil || s != nil || ok && !needed {
		return s
	}
	r.sources[name] = nil
	data, ok := r.read(name)
	if !ok {
		return nil
	}
	s := &source{name: name}
	var exact bool
	s.text, s.encoding, exact = decode(data)
	legible := s.text
	if !exact {
		legible = bytes.ReplaceAll(s.text, []byte{0}, nil)
	}
	if !needed && !mentionsPinion(legible) {
		return nil
	}
	note := Note{Position{name, 1}, Broken, "is not UTF-8, nor UTF-16 with a byte-order mark. Save it as UTF-8"}
	if exact {
		err := r.parse(s)
		if err == nil {
			r.sources[name] = s
			return s
		}
		note = s.malformed(err)
	}
	r.note(note, needed || bytes.Contains(bytes.ToLower(legible), []byte("addonpin")))
	return nil
}

func (r *reader) read(name string) ([]byte, bool) {
	file, err := r.fsys.Open(name)
	if err != nil {
		r.err = err
		return nil, false
	}
	defer file.Close() //nolint:errcheck // Nothing was written.
	var data []byte
	info, err := file.Stat()
	if err == nil && info.Size() <= MaxFileSize {
		data, err = io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	}
	switch r.size += len(data); {
	case err != nil:
		r.err = fmt.Errorf("read %s: %w", name, err)
	case r.size > MaxTreeSize:
		r.err = fmt.Errorf("%w: it has more than %d MiB of YAML and JSON. Keep the fleet's files in a smaller one", ErrTooLarge, MaxTreeSize>>20)
	case info.Size() > MaxFileSize || len(data) > MaxFileSize:
		r.note(Note{Position{name, 1}, Skipped, fmt.Sprintf("is larger than %d MiB. If it holds objects of Pinion's, split it", MaxFileSize>>20)}, true)
	default:
		return data, true
	}
	return nil, false
}

func (r *reader) note(note Note, pins bool) { r.notes[note] = r.notes[note] || pins }

// spend counts work towards MaxSteps, and reports whether reading may go on.
func (r *reader) spend(steps int) bool {
	if r.steps += steps; r.steps > MaxSteps && r.err == nil {
		r.err = fmt.Errorf("%w: its kustomizations take more than %d steps to build. Include each base once for each cluster", ErrTooLarge, MaxSteps)
	}
	return r.err == nil
}
