package manifest

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// Object is one of Pinion's objects, or a misspelling of one, as kustomize builds it.
type Object struct {
	APIVersion, Kind, Name string
	// Namespace may be empty.
	Namespace string
	// Position is where the object starts.
	Position Position
	// NamespaceAt is where Namespace is written.
	NamespaceAt Position
	// MissingFrom is the kustomization that seems meant to list the object's file or folder,
	// and does not. It is empty if there is none.
	MissingFrom string

	// written is the object in its file, and built is what kustomize made of it. They are the same
	// if no kustomization changes the object. Read keeps only the version of what kustomize made.
	written, built node
	content        map[string]any
	// kustomizations holds those that the object passes through, from the innermost.
	kustomizations []*kustomization
	// patches holds those that kustomize applied to it, and patchedBy the last one to set each field.
	patches   []*patch
	patchedBy map[string]*patch
	// bases has an entry for each folder on its way that is included from elsewhere, and so may also be
	// applied by itself. The entry holds the kustomizations that the object has passed through when it leaves the folder.
	bases [][]*kustomization

	// underRoot says that its file, or one of its patches or kustomizations, is under a root.
	underRoot bool
	// skipped says why the object is passed over, or is nil.
	skipped *Note
	// uncertain says why the GitOps tool may apply another version than the built one, or is nil.
	uncertain *Note
}

// Content returns the object as the API server would be sent it. The caller may change it.
func (o *Object) Content() map[string]any { return o.content }

// Repeat is the second use of a key in one mapping.
type Repeat struct {
	Position
	Key       string
	FirstLine int
}

// maxRepeats bounds the repeated keys that are reported for one object.
const maxRepeats = 20

// Repeats returns the keys that are written twice in the object or in one of its patches.
func (o *Object) Repeats() []Repeat {
	documents := []node{o.written}
	for _, p := range o.patches {
		documents = append(documents, p.written)
	}
	var repeats []Repeat
	for _, document := range documents {
		for first, repeated := range yamlfile.RepeatedKeys(document.Node) {
			if len(repeats) == maxRepeats {
				break
			}
			repeats = append(repeats, Repeat{document.source.position(repeated.Line), repeated.Value, document.source.position(first.Line).Line})
		}
	}
	return repeats
}

var indexesAsKeys = strings.NewReplacer("[", ".", "]", "")

// Find returns where a field such as spec.waves[0].name is written, and its text
// if it is a scalar. For an absent field, it returns the nearest one that is there.
func (o *Object) Find(field string) (Position, string) {
	n, missing := o.find(indexesAsKeys.Replace(field))
	if missing != "" {
		return n.source.position(n.keyLine), ""
	}
	return n.source.position(n.keyLine), n.text()
}

// find is descend on whichever document has the last word on a field: a patch, a kustomization,
// or the object's own file.
func (o *Object) find(field string) (n node, missing string) {
	n, missing = o.written.descend(field)
	for end := len(field); end > 0; end = strings.LastIndex(field[:end], ".") {
		set := o.setElsewhere(field[:end])
		if !set.exists() {
			continue
		}
		// A patch's mapping is merged with the file's, and anything else replaces what the file has.
		inner, innerMissing := set.descend(strings.TrimPrefix(field[end:], "."))
		if innerMissing == "" || len(innerMissing) < len(missing) || !set.is(yaml.MappingNode) {
			return inner, innerMissing
		}
	}
	return n, missing
}

// setElsewhere returns the value that a patch or a kustomization gives a field, if one does.
func (o *Object) setElsewhere(field string) node {
	if p := o.patchedBy[field]; p != nil {
		return p.fields[field]
	}
	for _, k := range slices.Backward(o.kustomizations) {
		if value := k.setting(field); value.exists() {
			return value
		}
	}
	return node{}
}

func (o *Object) isPin() bool {
	return o.Kind == "AddOnPin" && o.APIVersion == v1alpha1.GroupVersion.String()
}

// skip passes over the object. The first reason stands.
func (o *Object) skip(at Position, why string) {
	o.skipped = cmp.Or(o.skipped, &Note{at, Skipped, why})
}

// markUncertain keeps the object's version from being edited. The first reason stands, and nil is none.
func (o *Object) markUncertain(why *Note) { o.uncertain = cmp.Or(o.uncertain, why) }

// objectsIn returns the objects in a file that are, or are meant to be, Pinion's.
func (r *reader) objectsIn(name string) []*Object {
	s := r.load(name, ifMentionsPinion)
	if s == nil {
		return nil
	}
	var objects []*Object
	underRoot := within(r.roots, name)
	for _, n := range flatten(s.documents()) {
		if !meantForPinion(n) {
			continue
		}
		if n.hasTemplate() {
			r.note(Note{n.position(), Skipped, templateAdvice}, n.text("kind") == "AddOnPin")
			continue
		}
		o := &Object{
			APIVersion: n.text("apiVersion"), Kind: n.text("kind"), Name: n.text("metadata", "name"), Namespace: n.text("metadata", "namespace"),
			Position: n.position(), written: n, built: n, underRoot: underRoot,
		}
		o.NamespaceAt, _ = o.Find("metadata.namespace")
		objects = append(objects, o)
	}
	return objects
}

// kinds are Pinion's, in lower case so that a misspelt one is noticed.
var kinds = []string{"addonpin", "addonrelease", "addoncatalog", "addonrollout", "addonorder", "maintenanceschedule", "eventsink", "chartmirror"}

// mentionsPinion reports whether text, which is in lower case, has Pinion's group or one of its kinds.
func mentionsPinion(text []byte) bool {
	return bytes.Contains(text, []byte(v1alpha1.GroupVersion.Group)) ||
		slices.ContainsFunc(kinds, func(kind string) bool { return bytes.Contains(text, []byte(kind)) })
}

// meantForPinion reports whether a document has Pinion's group, or one of its kinds without being another project's.
func meantForPinion(document node) bool {
	var group, kind string
	for key, value := range document.fields() {
		// Files that were joined by cat may have a byte-order mark before a later document.
		switch strings.ToLower(strings.TrimPrefix(key, "\ufeff")) {
		case "apiversion":
			group, _, _ = strings.Cut(strings.ToLower(value.text()), "/")
		case "kind":
			kind = strings.ToLower(value.text())
		}
	}
	if group == v1alpha1.GroupVersion.Group {
		return true
	}
	// Other projects have schedules and sinks too.
	foreign := !strings.HasPrefix(kind, "addon") && strings.Contains(group, ".") &&
		!strings.HasPrefix(group, "lifecycle.") && !strings.Contains(group, "cluster-management")
	return slices.Contains(kinds, kind) && !foreign
}

// isVariable reports whether a scalar is filled in later, by Flux, Helm or the like.
func isVariable(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, "{{") || strings.Contains(text, "$(")
}
