package manifest

import (
	"cmp"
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

// locatedPin is a pin and the scalar that holds its version.
type locatedPin struct {
	Pin
	// scalar is the pin's own document if it has no version.
	scalar node
	// span is in the text of the scalar's source, and fileSpan in that of its file. They differ for an inline patch.
	span, fileSpan span
}

// versionScalar returns the scalar that last set the object's version. It is absent if the built object has none.
func (o *Object) versionScalar() node {
	if o.built.text("spec", "desiredVersion") == "" {
		return node{}
	}
	if p := o.patchedBy[versionField]; p != nil {
		return p.fields[versionField]
	}
	return o.written.get("spec", "desiredVersion")
}

// markShared records the scalars from which more than one of the objects gets its version.
func (r *reader) markShared(objects []*Object) {
	// An object that is passed over has no key of its own, but an edit would change it all the same.
	type user struct {
		Key
		skipped bool
	}
	firstUser := map[*yaml.Node]user{}
	for _, o := range objects {
		scalar, current := o.versionScalar().Node, user{Key{o.Namespace, o.Name}, o.skipped != nil}
		if first, seen := firstUser[scalar]; !seen {
			firstUser[scalar] = current
		} else if first != current {
			r.shared[scalar] = true
		}
	}
}

// locatePins finds the version of each pin under the roots.
func (r *reader) locatePins(objects []*Object) map[Key]locatedPin {
	r.markShared(objects)
	pins, cursor := map[Key]locatedPin{}, &cursor{}
	for _, o := range objects {
		switch {
		case !o.underRoot || o.skipped != nil:
		case !o.isPin():
			if o.Kind == "AddOnPin" || o.built.get("spec", "desiredVersion").exists() {
				r.note(Note{o.Position, Broken, fmt.Sprintf("is not a pin as written. Give it apiVersion: %s and kind: AddOnPin", v1alpha1.GroupVersion)}, true)
			}
		case o.Name == "":
			r.note(Note{o.Position, Broken, "the pin has no name. Set metadata.name to its add-on"}, true)
		case o.Namespace == "":
			r.noteFromAnywhere(Note{o.Position, Skipped, fmt.Sprintf("the pin %s has no namespace. Name its cluster in metadata.namespace, or in its kustomization's namespace", o.Name)}, true)
		default:
			key, pin := Key{o.Namespace, o.Name}, r.locatePin(o, cursor)
			if first, ok := pins[key]; ok && first.scalar.Node != pin.scalar.Node {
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

func (r *reader) locatePin(o *Object, cursor *cursor) locatedPin {
	scalar := o.versionScalar()
	if scalar.text() == "" {
		pin := locatedPin{Pin: Pin{File: o.Position.File, Line: o.Position.Line, Problem: "it has no version in spec.desiredVersion. Add one"}, scalar: o.written}
		if o.uncertain != nil {
			pin.Problem = fmt.Sprintf("%s: %s", o.uncertain.Position, o.uncertain.Text)
		}
		return pin
	}
	at := scalar.position()
	pin := locatedPin{Pin: Pin{Version: v1alpha1.Version(scalar.text()), File: at.File, Line: at.Line}, scalar: scalar}
	_, invalid := version.Parse(pin.Version)
	repeats, otherCluster := o.Repeats(), o.otherClusterWithVersion()
	switch {
	case isVariable(scalar.text()):
		pin.Problem = "its version is a variable that is filled in later. Write the version itself"
	case invalid != nil:
		pin.Problem = invalid.Error()
	case len(repeats) > 0:
		pin.Problem = fmt.Sprintf("the key %q is repeated at %s. Remove one", repeats[0].Key, repeats[0].Position)
	case o.uncertain != nil:
		pin.Problem = fmt.Sprintf("%s: %s", o.uncertain.Position, o.uncertain.Text)
	case o.built.text("spec", "desiredVersion") != scalar.text():
		pin.Problem = "kustomize builds it with another version than the one written here. Set desiredVersion in a patch of this cluster's own"
	case scalar.aliased || (scalar.source.host != nil && scalar.source.host.aliased):
		pin.Problem = "its version is shared through a YAML anchor, so an edit would change other places too. Write the version out in each pin"
	case r.shared[scalar.Node]:
		pin.Problem = "its version is in a base or patch that other pins share, so an edit would change them too. Set desiredVersion in a patch of this cluster's own"
	case otherCluster != "":
		pin.Problem = fmt.Sprintf("its version is in a base that names the cluster %s, which an edit may change too. "+
			"Set desiredVersion in a patch of this cluster's own, or take the namespace out of the base", otherCluster)
	case !within(r.roots, at.File):
		pin.Problem = "its version is set in a file outside the path. Give a path that holds that file, or set desiredVersion in a patch under the path"
	case !pin.findSpans(cursor):
		pin.Problem = "its version is written in a way that cannot be edited in place. Write it on one line, and an inline patch as a | block"
	}
	return pin
}

// otherClusterWithVersion returns the cluster that a base names, if the object gets its version from
// that base and is for another cluster. Otherwise it returns "".
func (o *Object) otherClusterWithVersion() string {
	setter := o.patchedBy[versionField]
	hasSetter := func(k *kustomization) bool {
		return slices.ContainsFunc(k.allPatches(), func(p *patch) bool { return p.written.Node == setter.written.Node })
	}
	for _, base := range o.bases {
		cluster := o.namespaceAfter(base)
		if cluster != "" && cluster != "default" && cluster != o.Namespace && (setter == nil || slices.ContainsFunc(base, hasSetter)) {
			return cluster
		}
	}
	return ""
}

// namespaceAfter returns the namespace that the object has when it has passed through the kustomizations.
func (o *Object) namespaceAfter(kustomizations []*kustomization) string {
	namespace := o.written.text("metadata", "namespace")
	apply := func(patches []*patch) {
		for _, p := range patches {
			if set := p.fields["metadata.namespace"]; set.exists() && slices.Contains(o.patches, p) {
				namespace = set.text()
			}
		}
	}
	for _, k := range kustomizations {
		apply(k.patches)
		namespace = cmp.Or(k.text("namespace"), namespace)
		apply(k.latePatches)
	}
	return namespace
}
