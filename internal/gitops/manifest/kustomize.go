package manifest

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

func isKustomization(name string) bool { return slices.Contains(kustomizationNames, path.Base(name)) }

// kustomizationIn returns the kustomization file of a folder, or "".
func (r *reader) kustomizationIn(dir string) string {
	for _, base := range kustomizationNames {
		if name := path.Join(dir, base); r.mode(name).IsRegular() {
			return name
		}
	}
	return ""
}

// expectedIn returns the kustomization that would list a file or folder: the one beside
// it, or else the nearest one above it that is under the roots. It is "" if there is none.
func (r *reader) expectedIn(name string) string {
	for dir := path.Dir(name); name != "."; name, dir = dir, path.Dir(dir) {
		if k := r.kustomizationIn(dir); k != "" && !r.unbuilt[dir] {
			return k
		}
		if r.unbuilt[dir] || !within(r.roots, path.Dir(dir)) {
			break
		}
	}
	return ""
}

// kustomization parses a kustomization file. It is nil for one that is empty or cannot be read.
func (r *reader) kustomization(name string) *value {
	s := r.load(name, true)
	if s == nil {
		r.unbuilt[path.Dir(name)] = true
	}
	if s == nil || len(s.documents) == 0 {
		return nil
	}
	return s.documents[0]
}

// markIncluded records the kustomizations that this one builds on, which are not applied by themselves.
func (r *reader) markIncluded(name string) {
	k := r.kustomization(name)
	for _, ref := range slices.Concat(k.list("resources"), k.list("bases"), k.list("components")) {
		dir, linked := r.resolve(path.Dir(name), ref.text())
		if dir == "" || linked || !r.mode(dir).IsDir() {
			continue
		}
		if inner := r.kustomizationIn(dir); inner != "" && inner != name && !r.included[inner] {
			r.included[inner] = true
			r.markIncluded(inner)
		}
	}
}

// stepsPerFolder is the cost of including a folder, whatever it holds.
const stepsPerFolder = 4

// build adds a kustomization's resources to objects and transforms them all, in
// kustomize's order. Only a component starts with any objects.
func (r *reader) build(name string, objects []Object) []Object {
	k := r.kustomization(name)
	if k == nil || !r.spend(stepsPerFolder) {
		return objects
	}
	if r.building[name] {
		r.note(Note{k.position(), Broken, "includes itself. Remove the cycle from its resources"}, true)
		return objects
	}
	r.used[name], r.building[name] = true, true
	defer delete(r.building, name)

	for _, ref := range slices.Concat(k.list("resources"), k.list("bases")) {
		objects = append(objects, r.include(ref, nil)...)
	}
	for _, ref := range k.list("components") {
		objects = r.include(ref, objects)
	}
	r.spend(len(objects))
	objects = r.patch(objects, slices.Concat(k.list("patchesStrategicMerge"), k.list("patches")))
	inside := within(r.roots, name)
	for i := range objects {
		objects[i].inside = objects[i].inside || inside
		objects[i].transform(k)
	}
	objects = r.patch(objects, k.list("patchesJson6902"))
	r.doubtPlugins(objects, k)
	return objects
}

// include returns objects with those of the file or folder that ref names.
func (r *reader) include(ref *value, objects []Object) []Object {
	name, linked := r.resolve(path.Dir(ref.source.name), ref.text())
	if name != "" && within(r.relevant, ref.source.name) {
		r.relevant[name] = true
	}
	switch {
	case name == "":
		r.unresolved(ref, linked)
	case r.mode(name).IsRegular():
		r.used[name] = r.used[name] || !linked
		objects = append(objects, r.objects(name)...)
	case r.kustomizationIn(name) != "":
		elsewhere := objects == nil && !within(map[string]bool{path.Dir(ref.source.name): true}, name)
		objects = r.build(r.kustomizationIn(name), objects)
		for i := 0; elsewhere && i < len(objects); i++ {
			if o := &objects[i]; o.Namespace != "" && o.Namespace != "default" {
				o.borrowed = append(slices.Clip(o.borrowed), borrowing{o.Namespace, o.root.get("spec", "desiredVersion")})
			}
		}
	default:
		r.note(Note{ref.position(), Broken, fmt.Sprintf("the folder %s has no kustomization.yaml. Add one, or list its files", ref.text())}, true)
	}
	// What a link leads to is followed only to learn who else uses a version.
	for i := 0; linked && i < len(objects); i++ {
		objects[i].hide(ref.position(), fmt.Sprintf("%s is a symbolic link. Name the file or folder itself", ref.text()))
	}
	return objects
}

func (r *reader) unresolved(ref *value, linked bool) {
	host, _, _ := strings.Cut(ref.text(), "/")
	remote := strings.Contains(host, ":") || strings.Contains(strings.Trim(host, "."), ".") && host != ref.text()
	if !remote && !linked {
		r.note(Note{ref.position(), Broken, fmt.Sprintf("%q is not in the tree. Correct the path, or remove it", ref.text())}, false)
	}
}

// transform applies a kustomization's namespace, name changes, labels and annotations.
func (o *Object) transform(k *value) {
	if namespace := k.text("namespace"); namespace != "" {
		o.earlier = append(slices.Clip(o.earlier), o.Namespace)
		o.Namespace, o.NamespaceAt = namespace, k.get("namespace").position()
	}
	for _, key := range []string{"namePrefix", "nameSuffix"} {
		if k.text(key) != "" {
			o.hide(k.get(key).position(), fmt.Sprintf("%s renames the %s %s, whose name has a meaning. Move it out of this kustomization", key, o.Kind, o.Name))
		}
	}
	add := func(pairs *value, to string) {
		if pairs != nil && pairs.fields != nil {
			o.root = merge(o.root, pairs.under("metadata", to))
		}
	}
	for _, labels := range k.list("labels") {
		add(labels.get("pairs"), "labels")
	}
	add(k.get("commonLabels"), "labels")
	add(k.get("commonAnnotations"), "annotations")
}

// harmless are the transformers that cannot change a pin's name, namespace or version.
var harmless = []string{"LabelTransformer", "AnnotationsTransformer", "ImageTagTransformer", "ReplicaCountTransformer"}

// doubtPlugins marks the objects that a replacement or a transformer may change.
func (r *reader) doubtPlugins(objects []Object, k *value) {
	doubt := func(at *value, what, kind string) {
		for i := 0; i < len(objects) && r.spend(1); i++ {
			if o := &objects[i]; kind == "" || kind == o.Kind {
				o.distrust(at.position(), fmt.Sprintf("this %s may change Pinion's objects, and is not followed. Use a patch instead", what))
			}
		}
	}
	for _, ref := range k.list("transformers") {
		s := r.referenced(ref)
		if s == nil || slices.ContainsFunc(s.documents, func(v *value) bool { return !slices.Contains(harmless, v.text("kind")) }) {
			doubt(ref, "transformer", "")
		}
	}
	for _, entry := range k.list("replacements") {
		replacements := []*value{entry}
		if ref := entry.get("path"); ref != nil {
			if s := r.referenced(ref); s != nil {
				replacements = flatten(s.documents)
			}
		}
		for _, replacement := range replacements {
			for _, target := range replacement.list("targets") {
				fields := target.list("fieldPaths")
				if len(fields) == 0 || slices.ContainsFunc(fields, func(field *value) bool {
					return slices.Contains([]string{"spec", "spec.desiredVersion", "metadata", "metadata.name", "metadata.namespace"}, field.text())
				}) {
					doubt(entry, "replacement", target.text("select", "kind"))
				}
			}
		}
	}
}

// referenced parses the file that ref names, or else returns nil.
func (r *reader) referenced(ref *value) *source {
	name, linked := r.resolve(path.Dir(ref.source.name), ref.text())
	if name == "" {
		r.unresolved(ref, linked)
	}
	if name == "" || !r.mode(name).IsRegular() {
		return nil
	}
	r.used[name] = true
	return r.load(name, true)
}
