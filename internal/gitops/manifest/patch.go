package manifest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
)

// patch applies the entries of one of a kustomization's lists of patches.
func (r *reader) patch(objects []Object, entries []*value) []Object {
	if len(entries) == 0 {
		return objects
	}
	index := map[string][]*Object{}
	for i := range objects {
		o := &objects[i]
		index[""] = append(index[""], o)
		for _, namespace := range o.namespaces() {
			if list := index[namespace]; len(list) == 0 || list[len(list)-1] != o {
				index[namespace] = append(list, o)
			}
		}
	}
	for _, entry := range entries {
		s := r.patchSource(entry)
		target := entry.get("target")
		if s == nil {
			for _, o := range r.selected(index, target) {
				o.distrust(entry.position(), "this patch may change Pinion's objects, and cannot be read. Correct it")
			}
			continue
		}
		inside := within(r.roots, s.name)
		for _, document := range s.documents {
			if target != nil {
				for _, o := range r.selected(index, target) {
					r.apply(o, entry, document, inside)
				}
				continue
			}
			for _, patch := range flatten([]*value{document}) {
				for _, o := range r.named(index, patch) {
					r.apply(o, entry, patch, inside)
				}
			}
		}
	}
	return slices.DeleteFunc(objects, func(o Object) bool { return o.root == nil })
}

// namespaces returns every namespace that the object has had, from the first.
func (o *Object) namespaces() []string {
	all := append(slices.Clone(o.earlier), o.Namespace)
	for i := range all {
		all[i] = cmp.Or(all[i], "default")
	}
	return all
}

func (r *reader) patchSource(entry *value) *source {
	ref, inline := entry.get("path"), entry.get("patch")
	if entry.is(yaml.ScalarNode) {
		if ref = entry; strings.ContainsAny(entry.text(), "\n{") {
			ref, inline = nil, entry
		}
	}
	if ref != nil {
		return r.referenced(ref)
	}
	if inline == nil {
		return nil
	}
	s, ok := r.inline[inline]
	if !ok {
		s = &source{name: inline.source.name, text: []byte(inline.text()), host: inline}
		if err := r.parse(s); err != nil {
			r.note(s.malformed(err), false)
			s = nil
		}
		r.inline[inline] = s
	}
	return s
}

// named returns the object that a patch without a target names.
func (r *reader) named(index map[string][]*Object, patch *value) []*Object {
	if !meantForPinion(patch) {
		return nil
	}
	kind, name := patch.text("kind"), patch.text("metadata", "name")
	candidates := index[cmp.Or(patch.text("metadata", "namespace"), "default")]
	r.spend(len(candidates) / comparisonsPerStep)
	var found []*Object
	for _, o := range candidates {
		if o.root != nil && o.Name == name && o.Kind == kind && o.APIVersion == patch.text("apiVersion") {
			found = append(found, o)
		}
	}
	if len(found) == 1 {
		return found
	}
	note := Note{patch.position(), Broken, fmt.Sprintf(
		"the patch matches %d objects, and kustomize needs one. Give it the apiVersion, kind, name and namespace that its resource has", len(found))}
	r.note(note, true)
	for i := 0; i < len(index[""]) && r.spend(1); i++ {
		if o := index[""][i]; o.Name == name {
			o.distrust(note.Position, note.Text)
		}
	}
	return nil
}

// comparisonsPerStep is how many objects can be compared with a patch for the cost of patching one.
const comparisonsPerStep = 50

// selected returns the objects that a patch's target selects.
func (r *reader) selected(index map[string][]*Object, target *value) []*Object {
	candidates := index[""]
	if namespace := target.text("namespace"); regexp.QuoteMeta(namespace) == namespace {
		candidates = index[namespace]
	}
	if len(candidates) == 0 || !r.spend(len(candidates)/comparisonsPerStep) {
		return nil
	}
	pattern := func(key string) func(string) bool {
		want := target.text(key)
		if regexp.QuoteMeta(want) == want {
			return func(text string) bool { return want == "" || text == want }
		}
		compiled, err := regexp.Compile("^(?:" + want + ")$")
		return func(text string) bool { return err == nil && compiled.MatchString(text) }
	}
	selector := func(key, field string) func(*Object) bool {
		parsed, err := labels.Parse(target.text(key))
		return func(o *Object) bool {
			return err == nil && (parsed.Empty() || parsed.Matches(labels.Set(o.root.texts("metadata", field))))
		}
	}
	group, version, kind, name, namespace := pattern("group"), pattern("version"), pattern("kind"), pattern("name"), pattern("namespace")
	labelled, annotated := selector("labelSelector", "labels"), selector("annotationSelector", "annotations")
	var found []*Object
	for _, o := range candidates {
		g, v, _ := strings.Cut(o.APIVersion, "/")
		if o.root == nil || !kind(o.Kind) || !name(o.Name) || !group(g) || !version(v) {
			continue
		}
		if had := o.namespaces(); (namespace(had[0]) || namespace(had[len(had)-1])) && labelled(o) && annotated(o) {
			found = append(found, o)
		}
	}
	return found
}

// apply applies a strategic-merge patch or a JSON patch. It leaves a deleted object without a root.
func (r *reader) apply(o *Object, entry, patch *value, inside bool) {
	if !r.spend(1 + patch.size/comparisonsPerStep) {
		return
	}
	o.inside = o.inside || inside
	if patch.templated {
		o.hide(patch.position(), templateAdvice)
	}
	if !patch.is(yaml.SequenceNode) {
		if name := patch.text("metadata", "name"); entry.text("options", "allowNameChange") == "true" && name != o.Name {
			o.hide(entry.position(), fmt.Sprintf("the patch renames the %s %s. Write it under its own name", o.Kind, o.Name))
		}
		// The patch's own name only says what it is for.
		identity := o.root
		if o.root = merge(o.root, patch); o.root != nil {
			for _, field := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}} {
				if was := identity.get(field...); was != nil && was.text() != o.root.text(field...) {
					o.root = merge(o.root, was.under(field...))
				}
			}
		}
		return
	}
	for _, operation := range patch.items {
		op, pointer := operation.text("op"), operation.text("path")
		steps := strings.Split(pointer, "/")[1:]
		var patched *value
		switch {
		case op == "test" && pointer == "/spec/desiredVersion":
			o.distrust(operation.position(), "this patch tests for one version, and fails with any other. Remove the test")
			continue
		case op == "test":
			continue
		case len(steps) > 0 && (op == "remove" || (op == "add" || op == "replace") && operation.get("value") != nil):
			patched = operate(o.root, op, steps, operation.get("value"))
		}
		if patched == nil {
			o.distrust(operation.position(), "this operation is not followed. Use add, replace or remove, on a path that exists")
			continue
		}
		if patched.text("metadata", "name") != o.Name || patched.text("kind") != o.Kind {
			o.hide(operation.position(), fmt.Sprintf("the patch renames the %s %s. Write it under its own name", o.Kind, o.Name))
		}
		if pointer == "/metadata/namespace" || pointer == "/metadata" {
			o.earlier = append(slices.Clip(o.earlier), o.Namespace)
			o.Namespace = patched.text("metadata", "namespace")
		}
		o.root = patched
	}
}

// merge applies a strategic-merge patch to a custom resource, whose lists are replaced whole.
func merge(base, patch *value) *value {
	directive := patch.text("$patch")
	switch {
	case patch.null() || directive == "delete":
		return nil
	case !patch.is(yaml.MappingNode):
		return patch
	case !base.is(yaml.MappingNode) || directive == "replace":
		base = &value{source: patch.source, node: patch.node, fields: map[string]member{}}
	}
	merged := base.clone()
	merged.repeats = slices.Concat(base.repeats, patch.repeats)
	for key, m := range patch.fields {
		if m.value = merge(base.get(key), m.value); m.value == nil || key == "$patch" {
			delete(merged.fields, key)
		} else {
			merged.fields[key] = m
		}
	}
	return merged
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// operate applies one operation of a JSON patch, or returns nil if its path does not exist.
func operate(v *value, op string, steps []string, operand *value) *value {
	if v == nil || v.is(yaml.ScalarNode) {
		return nil
	}
	v = v.clone()
	step, last := unescapePointer.Replace(steps[0]), len(steps) == 1
	if v.is(yaml.MappingNode) {
		m, found := v.fields[step]
		switch {
		case !last:
			if m.value = operate(m.value, op, steps[1:], operand); m.value == nil {
				return nil
			}
			v.fields[step] = m
		case op != "remove":
			v.fields[step] = member{operand.position(), operand}
		case found:
			delete(v.fields, step)
		default:
			return nil
		}
		return v
	}
	i, err := strconv.Atoi(step)
	if step == "-" {
		i, err = len(v.items), nil
	}
	switch {
	case err != nil || i < 0 || i > len(v.items):
		return nil
	case last && op == "add":
		v.items = slices.Insert(v.items, i, operand)
	case i == len(v.items):
		return nil
	case !last:
		if v.items[i] = operate(v.items[i], op, steps[1:], operand); v.items[i] == nil {
			return nil
		}
	case op == "remove":
		v.items = slices.Delete(v.items, i, i+1)
	default:
		v.items[i] = operand
	}
	return v
}
