package manifest

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Key names a pin.
type Key struct{ Cluster, AddOn string }

// Pin is where a tree sets a pin's desiredVersion.
type Pin struct {
	// Version is spelled as in the file.
	Version v1alpha1.Version
	File    string
	Line    int
	// Problem, if not empty, says why the pin cannot be edited safely, and what to do.
	Problem string
}

// located is a pin and the scalar that holds its version.
type located struct {
	Pin
	scalar *value
	// span is in the text of the scalar's source, and fileSpan in that of its file. They differ for an inline patch.
	span, fileSpan span
}

// locate finds the version of each pin under the roots.
func (r *reader) locate(objects []Object) map[Key]located {
	// Two users of a version are enough to know that it is shared.
	users := map[*value][]Key{}
	for _, o := range objects {
		key, scalar := Key{o.Namespace, o.Name}, o.root.get("spec", "desiredVersion")
		if o.hidden != nil {
			key = Key{AddOn: o.hidden.String()}
		}
		if len(users[scalar]) < 2 && !slices.Contains(users[scalar], key) {
			users[scalar] = append(users[scalar], key)
		}
	}
	pins := map[Key]located{}
	cursor := &cursor{}
	for _, o := range objects {
		switch {
		case !o.inside || o.hidden != nil:
		case !o.isPin():
			if o.Kind == "AddOnPin" || o.root.get("spec", "desiredVersion") != nil {
				r.note(Note{o.Position, Broken, fmt.Sprintf("is not a pin as written. Give it apiVersion: %s and kind: AddOnPin", v1alpha1.GroupVersion)}, true)
			}
		case o.Name == "":
			r.note(Note{o.Position, Broken, "the pin has no name. Set metadata.name to its add-on"}, true)
		case o.Namespace == "":
			r.note(Note{o.Position, Skipped, fmt.Sprintf("the pin %s has no namespace. Name its cluster in metadata.namespace, or in its kustomization's namespace", o.Name)}, true)
			r.relevant[o.Position.File] = true
		default:
			key, pin := Key{o.Namespace, o.Name}, r.pin(&o, users, cursor)
			if first, ok := pins[key]; ok && first.scalar != pin.scalar {
				first.Problem = fmt.Sprintf("it is defined twice, at %s:%d and %s:%d. Remove one, or give a path that holds only one", first.File, first.Line, pin.File, pin.Line)
				pin = first
			} else if first.Problem != "" {
				pin = first
			}
			pins[key] = pin
		}
	}
	return pins
}

func (r *reader) pin(o *Object, users map[*value][]Key, cursor *cursor) located {
	scalar := o.root.get("spec", "desiredVersion")
	if !scalar.is(yaml.ScalarNode) || scalar.null() {
		return located{Pin: Pin{File: o.Position.File, Line: o.Position.Line, Problem: "it has no version in spec.desiredVersion. Add one"}, scalar: o.written}
	}
	at := scalar.position()
	pin := located{Pin: Pin{Version: v1alpha1.Version(scalar.text()), File: at.File, Line: at.Line}, scalar: scalar}
	lender := slices.IndexFunc(o.borrowed, func(b borrowing) bool { return b.version == scalar && b.cluster != o.Namespace })
	_, invalid := version.Parse(pin.Version)
	switch {
	case isTemplate(scalar.text()):
		pin.Problem = "its version is a variable that is filled in later. Write the version itself"
	case invalid != nil:
		pin.Problem = invalid.Error()
	case o.doubt != nil:
		pin.Problem = fmt.Sprintf("%s: %s", o.doubt.Position, o.doubt.Text)
	case len(o.Repeats()) > 0:
		pin.Problem = fmt.Sprintf("the key %q is repeated at %s. Remove one", o.Repeats()[0].Key, o.Repeats()[0].Position)
	case scalar.aliased || scalar.source.host != nil && scalar.source.host.aliased:
		pin.Problem = "its version is shared through a YAML anchor, so an edit would change other places too. Write the version out in each pin"
	case len(users[scalar]) > 1:
		pin.Problem = "its version is in a base or patch that other pins share, so an edit would change them too. Set desiredVersion in a patch of this cluster's own"
	case lender >= 0:
		pin.Problem = fmt.Sprintf("its version is in a base that names the cluster %s, which an edit may change too. "+
			"Set desiredVersion in a patch of this cluster's own, or take the namespace out of the base", o.borrowed[lender].cluster)
	case !within(r.roots, at.File):
		pin.Problem = "its version is set in a file outside the path. Give a path that holds that file, or set desiredVersion in a patch under the path"
	case !pin.find(cursor):
		pin.Problem = "its version is written in a way that cannot be edited in place. Write it on one line, and an inline patch as a | block"
	}
	return pin
}
