package manifest

import (
	"cmp"
	"maps"
	"slices"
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

// note records a note, which is reported only if its file bears on what is under the roots.
func (r *reader) note(note Note, mayConcernPin bool) { r.notes[note] = r.notes[note] || mayConcernPin }

// noteFromAnywhere records a note about an object under the roots, which is reported wherever its file is.
func (r *reader) noteFromAnywhere(note Note, mayConcernPin bool) {
	r.note(note, mayConcernPin)
	r.relevant[note.File] = true
}

// sortedNotes returns the notes on what is under the roots, or is used from there.
func (r *reader) sortedNotes() []Note {
	notes := slices.DeleteFunc(slices.Collect(maps.Keys(r.notes)), func(note Note) bool { return !within(r.relevant, note.File) })
	slices.SortFunc(notes, func(a, b Note) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Text, b.Text))
	})
	return notes
}
