package preflight

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/internal/message"
)

const (
	// maxChangesBytes is the API's bound on a description of changes.
	maxChangesBytes = 16384
	// These keep one object, or one value, from using up the room.
	maxObjectLines = 30
	maxValueBytes  = 160

	hidden = "(hidden)"
)

// Changes describes how a plan's manifests differ from those installed: "+" for
// an object that is added, "-" for one that goes, and "~" with a line for each
// field. It shows a value only if its twin has it too, and nothing of a Secret's
// content. Names and paths pass through redact before they are shortened.
func Changes(plan *delivery.Plan, twins delivery.Twins, redact func(string) string) string {
	installed, installedTwins, nextTwins := byIdentity(plan.Installed), byIdentity(twins.Installed), byIdentity(twins.Next)
	var entries []entry
	add := func(sign string, o *unstructured.Unstructured, note string, lines ...string) {
		if len(lines) > maxObjectLines {
			lines = append(lines[:maxObjectLines:maxObjectLines], fmt.Sprintf("... and %d more", len(lines)-maxObjectLines))
		}
		entries = append(entries, entry{heading: sign + " " + redact(kubeobj.RefOf(o).String()) + note, lines: lines})
	}

	for _, w := range plan.Writes {
		id := kubeobj.IdentityOf(w.Object)
		before := installed[id]
		delete(installed, id)
		switch {
		case w.Left:
		case w.Bundled && w.Live != nil:
			// No revision holds its manifest, and the live one is full of defaults.
			if !kubeobj.SameSchemas(w.Live, w.Object) {
				// It is no template, and so its own twin.
				was, is := versionsOf(w.Live), versionsOf(w.Object)
				add("~", w.Object, "", describe(differences("spec.versions", twinnedValue{was, was}, twinnedValue{is, is}), false, redact)...)
			}
		case before == nil:
			add("+", w.Object, "")
		default:
			if found := differences("", twinnedValue{before, installedTwins[id]}, twinnedValue{w.Object.Object, nextTwins[id]}); len(found) > 0 {
				add("~", w.Object, "", describe(found, kubeobj.RefOf(w.Object).IsSecret(), redact)...)
			}
		}
	}
	for _, o := range plan.Installed {
		switch {
		case installed[kubeobj.IdentityOf(o)] == nil:
		case plan.Stays(kubeobj.RefOf(o)):
			add("-", o, " (stays on the cluster)")
		default:
			add("-", o, "")
		}
	}
	return fit(entries)
}

func byIdentity(objects []*unstructured.Unstructured) map[kubeobj.Ref]map[string]any {
	set := map[kubeobj.Ref]map[string]any{}
	for _, o := range objects {
		set[kubeobj.IdentityOf(o)] = o.Object
	}
	return set
}

func versionsOf(crd *unstructured.Unstructured) any {
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	return versions
}

// entry describes the change of one object.
type entry struct {
	heading string
	lines   []string
}

func (e entry) String() string {
	return strings.Join(append([]string{e.heading}, e.lines...), "\n    ") + "\n"
}

// fit joins the entries. If they are too long it keeps the fields of the first
// objects and the headings of as many as it can.
func fit(entries []entry) string {
	const room = maxChangesBytes - 64
	size := 0
	for _, e := range entries {
		size += len(e.String())
	}
	for i, e := range slices.Backward(entries) {
		if size > room && len(e.lines) > 0 {
			entries[i] = entry{heading: e.heading + " ..."}
			size += len(entries[i].String()) - len(e.String())
		}
	}
	var text strings.Builder
	for i, e := range entries {
		if text.Len()+len(e.String()) > room {
			return text.String() + "... and " + message.Count(len(entries)-i, "more object") + "\n"
		}
		text.WriteString(e.String())
	}
	return text.String()
}

func describe(found []difference, secret bool, redact func(string) string) []string {
	var lines []string
	for _, d := range found {
		path := message.Truncate(redact(d.path), maxValueBytes)
		if secret && !strings.HasPrefix(d.path, "metadata.labels") {
			d.before.twin, d.next.twin = nil, nil
		}
		before, wasText := d.before.value.(string)
		next, isText := d.next.value.(string)
		if wasText && isText && strings.Contains(before, "\n") && (d.before.twin != nil || d.next.twin != nil) {
			lines = slices.Concat(lines, []string{path + ":"}, d.before.linesNotIn(next, "  - "), d.next.linesNotIn(before, "  + "))
			continue
		}
		lines = append(lines, fmt.Sprintf("%s: %s -> %s", path, d.before, d.next))
	}
	return lines
}

// linesNotIn returns the lines of a side's text that another lacks.
func (s twinnedValue) linesNotIn(other, sign string) (lines []string) {
	text, _ := s.value.(string)
	twin, _ := s.twin.(string)
	public, shared := sets.New(strings.Split(twin, "\n")...), map[string]int{}
	for line := range strings.SplitSeq(other, "\n") {
		shared[line]++
	}
	for line := range strings.SplitSeq(text, "\n") {
		shared[line]--
		switch {
		case shared[line] >= 0:
		case public.Has(line):
			lines = append(lines, sign+message.Truncate(line, maxValueBytes))
		default:
			lines = append(lines, sign+hidden)
		}
	}
	return lines
}

func (s twinnedValue) String() string {
	text, isText := s.value.(string)
	switch {
	case s.value == nil:
		return "(none)"
	case !reflect.DeepEqual(s.value, s.twin):
		return hidden
	case isText:
		return strconv.Quote(message.Truncate(text, maxValueBytes))
	default:
		data, _ := json.Marshal(s.value) // it was decoded from JSON
		return string(data)
	}
}
