package manifest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Object is one of Pinion's objects, or a misspelling of one, with its patches applied.
type Object struct {
	APIVersion, Kind, Name string
	// Namespace is the outermost kustomization's, or else the file's. It may be empty.
	Namespace string
	// Position is where the object starts.
	Position Position
	// NamespaceAt is where Namespace is written.
	NamespaceAt Position
	// MissingFrom is the kustomization that seems meant to list the object's file or folder,
	// and does not. It is empty if there is none.
	MissingFrom string

	root *value
	// written is the object before any patch.
	written *value
	// earlier holds the namespaces that it had before, by which patches can still name it.
	earlier []string
	// inside says that its file, or a patch or kustomization on its way, is under a root.
	inside bool
	// hidden says why it is passed over, and doubt why its version may not be the one that is applied.
	hidden, doubt *Note
	// borrowed holds its versions as folders elsewhere build them, with the cluster that each names.
	borrowed []borrowing
}

// borrowing is a pin as a kustomization builds it which may be both a base and applied by itself.
type borrowing struct {
	cluster string
	version *value
}

// Content returns the object as the API server would be sent it. The caller may change it.
func (o *Object) Content() map[string]any {
	content, _ := o.root.plain().(map[string]any)
	if metadata, ok := content["metadata"].(map[string]any); ok && o.Namespace != o.root.text("metadata", "namespace") {
		metadata["namespace"] = o.Namespace
	}
	return content
}

// Repeats returns the keys that are written twice in the object.
func (o *Object) Repeats() []Repeat { return o.root.repeats }

// Find returns where a field such as spec.waves[0].name is written, and its text
// if it is a scalar. For an absent field, it returns the nearest one that is there.
func (o *Object) Find(field string) (Position, string) {
	at, v := o.Position, o.root
	for rest := strings.NewReplacer("[", ".", "]", "").Replace(field); rest != ""; {
		step, after, _ := strings.Cut(rest, ".")
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(v.items) {
			at, v, rest = v.items[i].position(), v.items[i], after
			continue
		}
		// A key may have dots in it, as a label's does.
		for v.get(step) == nil && after != "" {
			var more string
			more, after, _ = strings.Cut(after, ".")
			step += "." + more
		}
		m, ok := v.fields[step]
		if !ok {
			return at, ""
		}
		at, v, rest = m.key, m.value, after
	}
	return at, v.text()
}

func (o *Object) isPin() bool {
	return o.Kind == "AddOnPin" && o.APIVersion == v1alpha1.GroupVersion.String()
}

func (o *Object) hide(at Position, why string) {
	if o.hidden == nil {
		o.hidden = &Note{at, Skipped, why}
	}
}

func (o *Object) distrust(at Position, why string) {
	if o.doubt == nil {
		o.doubt = &Note{at, Skipped, why}
	}
}

// objects returns the objects in a file that are, or are meant to be, Pinion's.
func (r *reader) objects(name string) []Object {
	s := r.load(name, false)
	if s == nil {
		return nil
	}
	var objects []Object
	inside := within(r.roots, name)
	for _, v := range flatten(s.documents) {
		if !meantForPinion(v) {
			continue
		}
		o := Object{
			APIVersion: v.text("apiVersion"), Kind: v.text("kind"), Name: v.text("metadata", "name"), Namespace: v.text("metadata", "namespace"),
			Position: v.position(), root: v, written: v, inside: inside,
		}
		o.NamespaceAt, _ = o.Find("metadata.namespace")
		objects = append(objects, o)
	}
	return objects
}

// flatten replaces each List, and each bare sequence, with its items. Like kubectl, it knows a List by its items.
func flatten(documents []*value) []*value {
	var flat []*value
	for _, v := range documents {
		switch {
		case v.items != nil:
			flat = append(flat, flatten(v.items)...)
		case v.list("items") != nil && v.get("spec") == nil, strings.HasSuffix(v.text("kind"), "List") && v.get("items") != nil:
			flat = append(flat, flatten(v.list("items"))...)
		default:
			flat = append(flat, v)
		}
	}
	return flat
}

// meantForPinion reports whether a document has Pinion's group, or one of its kinds without being another project's.
func meantForPinion(v *value) bool {
	var group, kind string
	for key, m := range v.fields {
		switch strings.ToLower(strings.TrimPrefix(key, "\ufeff")) {
		case "apiversion":
			group, _, _ = strings.Cut(strings.ToLower(m.value.text()), "/")
		case "kind":
			kind = strings.ToLower(m.value.text())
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

// isTemplate reports whether a scalar is filled in later, by Flux, Helm or the like.
func isTemplate(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, "{{") || strings.Contains(text, "$(")
}
