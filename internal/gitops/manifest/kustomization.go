package manifest

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/internal/yamlfile"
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

// safeSettings are the fields of a kustomization that kustomize gets as they are written. None of them
// can name a file, a URL or a program. Resources, components and patches are rewritten, and all else is left out.
var safeSettings = []string{"namespace", "namePrefix", "nameSuffix", "labels", "commonAnnotations"}

// kustomization is a parsed kustomization file.
type kustomization struct {
	node
	underRoot bool
	// settings holds those of safeSettings that the file has.
	settings map[string]*yaml.Node
	// Kustomize applies patches before the settings, and latePatches, which are patchesJson6902, after them.
	patches, latePatches []*patch
	// unfollowed holds the replacements and transformers that may change a name, a namespace or a version.
	unfollowed []unfollowedChange
}

// unfollowedChange is a replacement or a transformer. Kustomize does not get those: a replacement may
// read any other project's object, and a transformer may be a program or name a URL.
type unfollowedChange struct {
	// kind is that of the objects that it may change, or empty for all kinds.
	kind string
	note *Note
}

// kustomization parses a kustomization file once. It returns nil for one that is empty or cannot be read.
func (r *reader) kustomization(name string) *kustomization {
	if k, parsed := r.kustomizations[name]; parsed {
		return k
	}
	r.kustomizations[name] = nil
	s := r.load(name, always)
	if s == nil {
		r.unreadableFolders[path.Dir(name)] = true
	}
	if s == nil || len(s.Documents) == 0 {
		return nil
	}
	k := &kustomization{node: s.documents()[0], underRoot: within(r.roots, name), settings: map[string]*yaml.Node{}}
	for _, key := range safeSettings {
		if value := k.get(key); value.exists() && value.ShortTag() != "!!null" {
			k.settings[key] = yamlfile.Standalone(value.Node)
		}
	}
	if common := k.get("commonLabels"); common.exists() {
		// Kustomize prints a warning for commonLabels, so they become the last entry of labels.
		entry := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{stringNode("pairs"), yamlfile.Standalone(common.Node)}}
		k.settings["labels"] = cmp.Or(k.settings["labels"], &yaml.Node{Kind: yaml.SequenceNode})
		k.settings["labels"].Content = append(k.settings["labels"].Content, entry)
	}
	k.patches = r.readPatches(slices.Concat(k.items("patchesStrategicMerge"), k.items("patches")))
	k.latePatches = r.readPatches(k.items("patchesJson6902"))
	k.unfollowed = slices.Concat(r.unfollowedTransformers(k), r.unfollowedReplacements(k))
	r.kustomizations[name] = k
	return k
}

func (k *kustomization) isComponent() bool { return k.text("kind") == "Component" }

func (k *kustomization) resources() []node {
	return slices.Concat(k.items("resources"), k.items("bases"))
}

func (k *kustomization) allPatches() []*patch { return slices.Concat(k.patches, k.latePatches) }

// setting returns what the kustomization puts in a field of each object's metadata, if anything.
func (k *kustomization) setting(field string) node {
	switch field {
	case "metadata.namespace":
		return k.get("namespace")
	case "metadata.annotations":
		return k.get("commonAnnotations")
	case "metadata.labels":
		if labels := k.items("labels"); len(labels) > 0 {
			return labels[0].get("pairs")
		}
		return k.get("commonLabels")
	}
	return node{}
}

// passThrough records what the kustomization means for an object, apart from what kustomize will say.
func (k *kustomization) passThrough(o *Object) {
	o.kustomizations = append(o.kustomizations, k)
	o.underRoot = o.underRoot || k.underRoot
	if namespace := k.get("namespace"); namespace.text() != "" {
		// Kustomize has the last word on the namespace, unless it fails.
		o.Namespace, o.NamespaceAt = namespace.text(), namespace.position()
	}
	for _, key := range []string{"namePrefix", "nameSuffix"} {
		if k.text(key) != "" {
			o.skip(k.get(key).position(), fmt.Sprintf("%s renames the %s %s, whose name has a meaning. Move it out of this kustomization", key, o.Kind, o.Name))
		}
	}
	for _, change := range k.unfollowed {
		if change.kind == "" || change.kind == o.Kind {
			o.markUncertain(change.note)
		}
	}
}

func unfollowed(at node, what, kind string) unfollowedChange {
	return unfollowedChange{kind, &Note{at.position(), Skipped, fmt.Sprintf("this %s may change Pinion's objects, and is not followed. Use a patch instead", what)}}
}

// harmlessTransformers cannot change a pin's name, namespace or version.
var harmlessTransformers = []string{"LabelTransformer", "AnnotationsTransformer", "ImageTagTransformer", "ReplicaCountTransformer"}

func (r *reader) unfollowedTransformers(k *kustomization) (changes []unfollowedChange) {
	harmful := func(transformer node) bool { return !slices.Contains(harmlessTransformers, transformer.text("kind")) }
	for _, ref := range k.items("transformers") {
		if s := r.loadReferenced(ref); s == nil || slices.ContainsFunc(s.documents(), harmful) {
			changes = append(changes, unfollowed(ref, "transformer", ""))
		}
	}
	return changes
}

// guardedFields are those through which a replacement can change a pin's name, namespace or version.
var guardedFields = []string{"spec", versionField, "metadata", "metadata.name", "metadata.namespace"}

func (r *reader) unfollowedReplacements(k *kustomization) (changes []unfollowedChange) {
	guarded := func(field node) bool { return slices.Contains(guardedFields, field.text()) }
	for _, entry := range k.items("replacements") {
		replacements := []node{entry}
		if ref := entry.get("path"); ref.exists() {
			if s := r.loadReferenced(ref); s != nil {
				replacements = flatten(s.documents())
			}
		}
		for _, replacement := range replacements {
			for _, target := range replacement.items("targets") {
				// A target without fieldPaths sets metadata.name.
				if fields := target.items("fieldPaths"); len(fields) == 0 || slices.ContainsFunc(fields, guarded) {
					changes = append(changes, unfollowed(entry, "replacement", target.text("select", "kind")))
				}
			}
		}
	}
	return changes
}
