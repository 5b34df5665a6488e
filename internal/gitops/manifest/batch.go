package manifest

import (
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// batch is objects that kustomize builds together: some of one file's, or a kustomization with some of its resources.
//
// Kustomize compares each object of a build with every other, so a fleet is not built at once.
// One build of 1,000 clusters with five patched pins each took 22 s of CPU, and its batches took 4 s.
type batch struct {
	// kustomization is nil for the objects of a file.
	kustomization         *kustomization
	resources, components []*batch
	// objects includes those of the resources and the components.
	objects []*Object
}

// batchSize is the number of objects past which a batch is split, if it can be.
const batchSize = 50

// stepsPerFolder is the cost of following a kustomization, whatever it holds.
const stepsPerFolder = 4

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

	b := &batch{kustomization: k}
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
	for _, o := range slices.Concat(inherited, b.objects) {
		if r.spend(1 + len(k.unfollowed)) {
			k.passThrough(o)
		}
	}
	return b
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
		r.spend(len(objects))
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
			if elsewhere && o.Namespace != "" && o.Namespace != "default" {
				o.bases = append(o.bases, clusterBase{o.Namespace, o.kustomizations})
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
	if b == nil {
		return nil
	}
	patches := b.kustomization.allPatches()
	switch {
	case len(b.components) > 0 || slices.ContainsFunc(patches, func(p *patch) bool { return p.target == nil }):
		// A patch without a target fails in a batch that lacks its object, and a component may have such a patch.
		return []*batch{b}
	case len(patches) == 0 && len(b.kustomization.settings) == 0:
		// The kustomization is a plain list, and changes nothing.
		return b.resources
	}
	var parts []*batch
	for _, resource := range b.resources {
		if len(parts) == 0 || len(parts[len(parts)-1].objects)+len(resource.objects) > batchSize {
			parts = append(parts, &batch{kustomization: b.kustomization})
		}
		parts[len(parts)-1].add(resource)
	}
	return parts
}

// patches returns the batch's patches, in the order in which kustomize applies them.
func (b *batch) patches() []*patch {
	if b.kustomization == nil {
		return nil
	}
	var patches []*patch
	for _, inner := range slices.Concat(b.resources, b.components) {
		patches = append(patches, inner.patches()...)
	}
	return append(patches, b.kustomization.allPatches()...)
}

// values returns the number of keys and values that kustomize gets for the batch.
func (b *batch) values() int {
	values := 0
	for _, o := range b.objects {
		values += yamlfile.Size(o.written.Node)
	}
	for _, p := range b.patches() {
		values += yamlfile.Size(p.body)
	}
	return values
}

// What kustomize's work costs. A step is about 25 microseconds.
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
		steps += len(objects) * yamlfile.Size(setting) / valuesPerStep
	}
	for _, p := range b.kustomization.allPatches() {
		if steps > MaxSteps {
			return steps
		}
		steps += len(objects)/comparisonsPerStep + p.likelyMatches(objects)*(stepsPerPatch+yamlfile.Size(p.body)/valuesPerStep)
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
