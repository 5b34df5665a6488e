package manifest

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// batch is objects that kustomize builds together: some of one file's, or a kustomization with some of its resources.
//
// Kustomize compares each object of a build with every other, so a fleet is not built at once.
// One build of 1,000 clusters with five patched pins each took 22 s of CPU, and its batches took 4 s.
type batch struct {
	// kustomization is nil for the objects of a file.
	kustomization         *kustomization
	resources, components []*batch
	// patches and latePatches are the kustomization's, without those that name none of the objects.
	patches, latePatches []*patch
	// objects includes those of the resources and the components.
	objects []*Object
}

// batchSize is the number of objects past which a batch is split, if it can be.
const batchSize = 50

// What it costs to follow a kustomization, whatever it holds, and to keep one use of an object.
const (
	stepsPerFolder = 4
	stepsPerObject = 7
)

// gather returns a kustomization with all that it includes, or nil if there is nothing to build.
// A component also applies to the objects that its parent has so far, which are inherited.
func (r *reader) gather(name string, inherited []*Object) *batch {
	k := r.kustomization(name)
	if k == nil || !r.spend(stepsPerFolder) {
		return nil
	}
	if r.gathering[name] {
		r.note(Note{k.position(), Broken, "includes itself. Remove the cycle from its resources"}, true)
		return nil
	}
	r.used[name], r.gathering[name] = true, true
	defer delete(r.gathering, name)

	b, remotesBefore := &batch{kustomization: k}, r.remotes
	for _, ref := range k.resources() {
		for _, part := range r.gatherResource(ref) {
			b.add(part)
		}
	}
	for _, ref := range k.items("components") {
		if component := r.gatherComponent(ref, slices.Concat(inherited, b.objects)); component != nil {
			b.components = append(b.components, component)
			b.objects = append(b.objects, component.objects...)
		}
	}
	objects := slices.Concat(inherited, b.objects)
	if r.remotes > remotesBefore {
		patches := slices.Concat(k.patches, k.latePatches)
		for _, component := range b.components {
			patches = append(patches, component.allPatches()...)
		}
		r.shareWithRemotePins(patches, objects, k.text("namespace") != "")
	}
	b.patches, b.latePatches = r.withoutUnmatched(k.patches, objects), r.withoutUnmatched(k.latePatches, objects)
	for _, o := range objects {
		if r.spend(1 + len(k.unfollowed)) {
			k.passThrough(o)
		}
	}
	return b
}

// shareWithRemotePins counts a patch's version as shared unless its target can only be one of the objects.
// It may otherwise be the version of a pin in a remote base, which an edit would move. oneCluster is true
// if the kustomization sets the namespace, so that no two of its pins have the same name.
func (r *reader) shareWithRemotePins(patches []*patch, objects []*Object, oneCluster bool) {
	for _, p := range patches {
		scalar := p.fields[versionField]
		if p.target == nil || !scalar.exists() || !r.spend(len(objects)/comparisonsPerStep) {
			continue
		}
		target := node{Node: p.target, source: &source{}}
		local := func(o *Object) bool {
			return o.isPin() && o.Name == target.text("name") && (oneCluster || o.Namespace == target.text("namespace"))
		}
		if !slices.ContainsFunc(objects, local) {
			r.shared[scalar.Node] = true
		}
	}
}

// withoutUnmatched leaves out each patch without a target that names none of the objects. Its object
// may be in a remote base, so that the GitOps tool builds what would fail here.
func (r *reader) withoutUnmatched(patches []*patch, objects []*Object) []*patch {
	return slices.DeleteFunc(slices.Clone(patches), func(p *patch) bool {
		if p.target != nil || !r.spend(len(objects)/comparisonsPerStep) {
			return false
		}
		kind, name := p.written.text("kind"), p.written.text("metadata", "name")
		named := func(o *Object) bool {
			// An object that is passed over may have been given a prefix or a suffix.
			return o.Kind == kind && (o.Name == name || (o.skipped != nil && strings.Contains(name, o.Name)))
		}
		if slices.ContainsFunc(objects, named) {
			return false
		}
		note := Note{p.written.position(), Broken, "the patch matches 0 objects, and kustomize needs one. Give it the apiVersion, kind, name and namespace that its resource has"}
		r.note(note, true)
		r.shared[p.fields[versionField].Node] = true
		for _, o := range objects {
			if o.Name == name {
				o.markUncertain(&note)
			}
		}
		return true
	})
}

func (b *batch) add(resource *batch) {
	b.resources = append(b.resources, resource)
	b.objects = append(b.objects, resource.objects...)
}

// gatherResource returns the batches of the file or folder that an entry of resources names.
func (r *reader) gatherResource(ref node) []*batch {
	name, linked := r.follow(ref)
	var parts []*batch
	switch {
	case name == "":
	case r.mode(name).IsRegular():
		r.used[name] = r.used[name] || !linked
		objects := r.objectsIn(name)
		r.spend(stepsPerObject * len(objects))
		for chunk := range slices.Chunk(objects, batchSize) {
			parts = append(parts, &batch{objects: chunk})
		}
	default:
		parts = r.gatherFolder(ref, name, nil).split()
	}
	elsewhere := r.mode(name).IsDir() && !within(map[string]bool{path.Dir(ref.source.name): true}, name)
	for _, part := range parts {
		for _, o := range part.objects {
			if linked {
				o.skipLinked(ref)
			}
			if elsewhere {
				o.bases = append(o.bases, o.kustomizations)
			}
		}
	}
	return parts
}

// gatherComponent returns the batch of the folder that an entry of components names, or nil.
func (r *reader) gatherComponent(ref node, inherited []*Object) *batch {
	name, linked := r.follow(ref)
	if name == "" {
		return nil
	}
	component := r.gatherFolder(ref, name, inherited)
	if linked && component != nil {
		for _, o := range slices.Concat(inherited, component.objects) {
			o.skipLinked(ref)
		}
	}
	return component
}

func (r *reader) gatherFolder(ref node, dir string, inherited []*Object) *batch {
	name := r.kustomizationIn(dir)
	if name == "" {
		r.note(Note{ref.position(), Broken, fmt.Sprintf("the folder %s has no kustomization.yaml. Add one, or list its files", ref.text())}, true)
		return nil
	}
	return r.gather(name, inherited)
}

// skipLinked passes over an object that a link leads to. It is still built, to learn whose version it shares.
func (o *Object) skipLinked(ref node) {
	o.skip(ref.position(), fmt.Sprintf("%s is a symbolic link. Name the file or folder itself", ref.text()))
}

// split returns batches that together build the same objects as b, which may be nil.
func (b *batch) split() []*batch {
	switch {
	case b == nil || len(b.objects) == 0:
		return nil
	case !b.splittable():
		return []*batch{b}
	case len(b.components) == 0 && len(b.ownPatches()) == 0 && len(b.kustomization.settings) == 0:
		// The kustomization is a plain list, and changes nothing.
		return b.resources
	}
	var parts []*batch
	for _, resource := range b.resources {
		if len(parts) == 0 || len(parts[len(parts)-1].objects)+len(resource.objects) > batchSize {
			parts = append(parts, &batch{kustomization: b.kustomization, components: b.components, patches: b.patches, latePatches: b.latePatches})
		}
		parts[len(parts)-1].add(resource)
	}
	return parts
}

// splittable reports whether the batch's patches and components can be applied to each part of its resources.
// A patch without a target would fail in a part that lacks its object, and a component's objects would be in every part.
func (b *batch) splittable() bool {
	return !slices.ContainsFunc(b.ownPatches(), func(p *patch) bool { return p.target == nil }) &&
		!slices.ContainsFunc(b.components, func(component *batch) bool { return len(component.objects) > 0 || !component.splittable() })
}

func (b *batch) ownPatches() []*patch { return slices.Concat(b.patches, b.latePatches) }

// allPatches includes those of the resources and the components, in the order in which kustomize applies them.
func (b *batch) allPatches() []*patch {
	var patches []*patch
	for _, inner := range slices.Concat(b.resources, b.components) {
		patches = append(patches, inner.allPatches()...)
	}
	return append(patches, b.ownPatches()...)
}

// values returns the weight of the batch's objects and patches. It stops counting past MaxBatchValues.
func (b *batch) values() int {
	values := 0
	for _, o := range b.objects {
		if values <= MaxBatchValues {
			values += weight(o.written.Node, 0)
		}
	}
	for _, p := range b.allPatches() {
		values += p.weight
	}
	return values
}

// How much text weighs as much as one more value. Long text weighs little, because it is only looked up.
const (
	bytesPerValue     = 64
	longBytesPerValue = 32 << 10
)

// weight returns the number of keys and values in n, with aliases written out, and adds for their text and indentation.
func weight(n *yaml.Node, indentation int) int {
	if n.Kind == yaml.AliasNode {
		return weight(n.Alias, indentation)
	}
	if isLongText(n) {
		return 1 + indentation/bytesPerValue + textSize(n)/longBytesPerValue
	}
	values := 1 + (indentation+textSize(n))/bytesPerValue
	for _, child := range n.Content {
		values += weight(child, indentation+4)
	}
	return values
}

// What kustomize's work costs, in steps.
const (
	stepsPerKustomization = 20
	stepsPerPatch         = 10
	valuesPerStep         = 3
	comparisonsPerStep    = 20
)

// steps estimates kustomize's work on the batch. objects are the batch's own or, for a component, its parent's.
func (b *batch) steps(objects []*Object) int {
	if b.kustomization == nil {
		return 0
	}
	comparisons := len(objects) * len(objects)
	steps := stepsPerKustomization + (b.values()+len(objects))/valuesPerStep + comparisons/comparisonsPerStep
	for _, setting := range b.kustomization.settings {
		steps += len(objects) * weight(setting, 0) / valuesPerStep
	}
	for _, p := range b.ownPatches() {
		if steps > MaxSteps {
			return steps
		}
		steps += len(objects)/comparisonsPerStep + p.likelyMatches(objects)*(stepsPerPatch+p.weight/valuesPerStep)
		if p.target != nil && p.isStrategicMerge() {
			steps += comparisons / comparisonsPerStep / 2 // Kustomize adds all objects to a new list after such a patch.
		}
	}
	for _, resource := range b.resources {
		steps += resource.steps(resource.objects)
	}
	for _, component := range b.components {
		steps += component.steps(objects)
	}
	return steps
}

// likelyMatches estimates how many objects a patch applies to, from the name and namespace in its target.
func (p *patch) likelyMatches(objects []*Object) int {
	if p.target == nil {
		return 1
	}
	target := node{Node: p.target, source: &source{}}
	name, namespace := target.text("name"), target.text("namespace")
	admits := func(pattern, text string) bool {
		return pattern == "" || pattern == text || regexp.QuoteMeta(pattern) != pattern
	}
	matches := 1 // Reading the patch costs as much as applying it.
	for _, o := range objects {
		if admits(name, o.Name) && admits(namespace, o.Namespace) {
			matches++
		}
	}
	return matches
}
