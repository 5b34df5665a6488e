package preflight

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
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
// field. It shows nothing of a Secret's content, and passes all other text
// through redact before it shortens or quotes it.
func Changes(plan *delivery.Plan, redact func(string) string) string {
	installed := map[health.Object]*unstructured.Unstructured{}
	for _, o := range plan.Installed {
		installed[delivery.IdentityOf(o)] = o
	}
	var entries []string
	add := func(sign string, o *unstructured.Unstructured, note string, lines ...string) {
		if len(lines) > maxObjectLines {
			lines = append(lines[:maxObjectLines:maxObjectLines], fmt.Sprintf("... and %d more", len(lines)-maxObjectLines))
		}
		heading := sign + " " + redact(delivery.NameOf(o).String()) + note
		entries = append(entries, strings.Join(append([]string{heading}, lines...), "\n    ")+"\n")
	}

	for _, w := range plan.Writes {
		id := delivery.IdentityOf(w.Object)
		before := installed[id]
		delete(installed, id)
		switch {
		case w.Left:
		case w.Bundled && w.Live != nil:
			// No revision holds its manifest, and the live one is full of defaults.
			if live, next := asCRD(w.Live), asCRD(w.Object); live != nil && next != nil && !equality.Semantic.DeepEqual(live.Spec.Versions, next.Spec.Versions) {
				add("~", w.Object, "", describe(differences("spec.versions", versionsOf(w.Live), versionsOf(w.Object)), false, redact)...)
			}
		case before == nil:
			add("+", w.Object, "")
		default:
			if found := differences("", before.Object, w.Object.Object); len(found) > 0 {
				add("~", w.Object, "", describe(found, id.Kind == "Secret", redact)...)
			}
		}
	}
	for _, o := range plan.Installed {
		switch {
		case installed[delivery.IdentityOf(o)] == nil:
		case delivery.Protected(delivery.NameOf(o)) || o.GetAnnotations()["helm.sh/resource-policy"] == "keep":
			add("-", o, " (stays on the cluster)")
		default:
			add("-", o, "")
		}
	}
	return fit(entries)
}

func versionsOf(crd *unstructured.Unstructured) any {
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	return versions
}

// fit joins the entries. If they are too long it keeps the fields of the first
// objects and the headings of as many as it can.
func fit(entries []string) string {
	const room = maxChangesBytes - 64
	size := len(strings.Join(entries, ""))
	for i := len(entries) - 1; i >= 0 && size > room; i-- {
		if heading, fields, _ := strings.Cut(entries[i], "\n"); fields != "" {
			short := heading + " ...\n"
			size, entries[i] = size-len(entries[i])+len(short), short
		}
	}
	var text strings.Builder
	for i, entry := range entries {
		if text.Len()+len(entry) > room {
			return text.String() + "... and " + message.Count(len(entries)-i, "more object") + "\n"
		}
		text.WriteString(entry)
	}
	return text.String()
}

func describe(found []difference, secret bool, redact func(string) string) []string {
	var lines []string
	for _, d := range found {
		path := message.Truncate(redact(d.path), maxValueBytes)
		before, wasText := d.before.(string)
		next, isText := d.next.(string)
		// A checksum, as charts take of their Secrets, would let a weak one be guessed.
		mask := (secret && !strings.HasPrefix(d.path, "metadata.labels")) || strings.Contains(strings.ToLower(d.path), "checksum")
		if !mask && wasText && isText && strings.Contains(before, "\n") {
			lines = append(append(lines, path+":"), changedLines(redact(before), redact(next))...)
			continue
		}
		lines = append(lines, fmt.Sprintf("%s: %s -> %s", path, show(d.before, mask, redact), show(d.next, mask, redact)))
	}
	return lines
}

// changedLines returns the lines that only one of two texts has.
func changedLines(before, next string) []string {
	var lines []string
	only := func(sign, text, other string) {
		shared := map[string]int{}
		for line := range strings.SplitSeq(other, "\n") {
			shared[line]++
		}
		for line := range strings.SplitSeq(text, "\n") {
			if shared[line]--; shared[line] < 0 {
				lines = append(lines, sign+message.Truncate(line, maxValueBytes))
			}
		}
	}
	only("  - ", before, next)
	only("  + ", next, before)
	return lines
}

func show(value any, mask bool, redact func(string) string) string {
	switch v := value.(type) {
	case nil:
		return "(none)"
	case string:
		if !mask {
			return strconv.Quote(message.Truncate(redact(v), maxValueBytes))
		}
	default:
		if !mask {
			data, _ := json.Marshal(v) // it was decoded from JSON
			return redact(string(data))
		}
	}
	return hidden
}

// difference is a field at which two objects differ. Each side is a scalar, an
// empty collection, or nil where the field is absent.
type difference struct {
	path         string
	before, next any
}

func differences(path string, before, next any) []difference {
	if reflect.DeepEqual(before, next) {
		return nil
	}
	left, right := children(path, before), children(path, next)
	if len(left) == 0 && len(right) == 0 {
		return []difference{{path, before, next}}
	}
	var found []difference
	if scalar(before) {
		found = append(found, difference{path, before, nil})
	}
	if scalar(next) {
		found = append(found, difference{path, nil, next})
	}
	either := maps.Clone(left)
	maps.Copy(either, right)
	for _, child := range slices.Sorted(maps.Keys(either)) {
		found = append(found, differences(child, left[child], right[child])...)
	}
	return found
}

func scalar(value any) bool {
	switch value.(type) {
	case nil, map[string]any, []any:
		return false
	default:
		return true
	}
}

// children returns a value's parts by path. The items of a list go by their
// names if they have any, so that one inserted does not move the others.
func children(path string, value any) map[string]any {
	parts := map[string]any{}
	switch v := value.(type) {
	case map[string]any:
		for key, part := range v {
			parts[below(path, key)] = part
		}
	case []any:
		for i, part := range v {
			item, _ := part.(map[string]any)
			name, named := item["name"].(string)
			if !named || parts[path+"["+name+"]"] != nil {
				name = strconv.Itoa(i)
			}
			parts[path+"["+name+"]"] = part
		}
	}
	return parts
}
