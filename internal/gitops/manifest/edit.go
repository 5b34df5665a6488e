package manifest

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// Change moves a pin from one version to another.
type Change struct {
	Key
	From, To v1alpha1.Version
}

// replacement is a new spelling of a pin's version.
type replacement struct {
	locatedPin
	key  Key
	text string
}

// Edit returns the new content of the files that the changes alter, and the changes
// that it made, in the order given. It makes a change only if the pin has no Problem
// and is at From, and To is another valid version; of several for one pin, it makes
// the first such. The version keeps its leading "v", or its lack of one.
func (t *Tree) Edit(changes []Change) (files map[string][]byte, made []Change) {
	byFile, taken := map[*source][]replacement{}, map[Key]bool{}
	for _, change := range changes {
		pin, ok := t.pins[change.Key]
		to, err := version.Parse(change.To)
		if !ok || err != nil || taken[change.Key] || pin.Problem != "" || !version.Same(pin.Version, change.From) || version.Same(pin.Version, to) {
			continue
		}
		written := strings.TrimSpace(string(pin.Version))
		prefix := written[:len(written)-len(strings.TrimLeft(written, "vV"))]
		file := pin.scalar.source
		if file.host != nil {
			file = file.host.source
		}
		byFile[file] = append(byFile[file], replacement{pin, change.Key, prefix + string(to)})
		taken[change.Key] = true
		made = append(made, change)
	}
	files = map[string][]byte{}
	for file, replacements := range byFile {
		if text, ok := file.rewrite(replacements); ok {
			files[file.name] = file.Encode(text)
			continue
		}
		for _, r := range replacements {
			delete(taken, r.key)
		}
	}
	return files, slices.DeleteFunc(made, func(change Change) bool { return !taken[change.Key] })
}

// rewrite returns the source's text with the replacements, and whether that
// parses to the same documents but for the replaced scalars.
func (s *source) rewrite(replacements []replacement) ([]byte, bool) {
	slices.SortFunc(replacements, func(a, b replacement) int { return cmp.Compare(a.fileSpan.start, b.fileSpan.start) })
	var text []byte
	want, inline := map[*yaml.Node]string{}, map[*source][]replacement{}
	done := 0
	for _, r := range replacements {
		at := r.span
		if own := r.scalar.source; own != s {
			at = r.fileSpan
			inline[own] = append(inline[own], r)
		} else {
			old := r.scalar.Value
			want[r.scalar.Node] = strings.Replace(old, strings.TrimSpace(old), r.text, 1)
		}
		if at.start < done {
			return nil, false
		}
		text = append(append(text, s.Text[done:at.start]...), r.text...)
		done = at.end
	}
	text = append(text, s.Text[done:]...)
	for patch, own := range inline {
		patched, ok := patch.rewrite(own)
		if !ok {
			return nil, false
		}
		want[patch.host.Node] = string(patched)
	}
	edited, err := yamlfile.Decode(text)
	return text, err == nil && equalExcept(s.Documents, edited.Documents, want)
}

// equalExcept reports whether the nodes after an edit are those before it, but for the wanted values.
func equalExcept(before, after []*yaml.Node, want map[*yaml.Node]string) bool {
	return slices.EqualFunc(before, after, func(a, b *yaml.Node) bool {
		return cmp.Or(want[a], a.Value) == b.Value && a.Kind == b.Kind && a.Style == b.Style && a.Tag == b.Tag && a.Anchor == b.Anchor && a.Line == b.Line &&
			a.HeadComment == b.HeadComment && a.LineComment == b.LineComment && a.FootComment == b.FootComment && equalExcept(a.Content, b.Content, want)
	})
}
