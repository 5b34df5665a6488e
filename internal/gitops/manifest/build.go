package manifest

import (
	"errors"
	"fmt"
	"sort"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/pinion-fleet/pinion/internal/message"
)

// build returns the objects that kustomize makes of the batches. It refuses too much work before it starts any.
func (r *reader) build(batches []*batch) []*Object {
	for _, b := range batches {
		if b.kustomization != nil && b.values() > MaxBatchValues {
			r.fail(fmt.Errorf("%w: %s builds more than %d keys and values at once. Give each cluster a kustomization of its own",
				ErrTooLarge, b.kustomization.source.name, MaxBatchValues))
		}
		if r.err != nil || !r.spend(b.steps(b.objects)) {
			return nil
		}
	}
	var objects []*Object
	for _, b := range batches {
		if b.kustomization == nil {
			objects = append(objects, b.objects...)
		} else {
			objects = append(objects, r.buildBatch(b)...)
		}
	}
	return objects
}

func (r *reader) buildBatch(b *batch) []*Object {
	patches := b.allPatches()
	built, err := r.kustomize(b, len(patches))
	if err == nil {
		return r.adopt(built)
	}
	// The GitOps tool may build this with a remote base, and then any of its versions may be a cluster's.
	for _, o := range b.objects {
		r.shared[o.written.get("spec", "desiredVersion").Node] = true
	}
	for _, p := range patches {
		r.shared[p.fields[versionField].Node] = true
	}
	// Kustomize's error has no file or line. The patch at fault is the first one with which the build
	// fails, and the objects are reported as they are just before it.
	gaveUp := false
	failing := sort.Search(len(patches), func(count int) bool {
		if !r.affordProbe(b) {
			gaveUp = true
			return true
		}
		partial, partialErr := r.kustomize(b, count)
		if partialErr != nil {
			err = partialErr
			return true
		}
		built = partial
		return false
	})
	objects := b.objects
	var note Note
	if failing == 0 || gaveUp {
		note = Note{r.innermostFailure(b).position(), Broken, fmt.Sprintf("kustomize cannot build this folder: %s. Correct it, and check with kustomize build", rootCause(err))}
	} else {
		p := patches[failing-1]
		objects = r.adopt(built)
		note = Note{p.written.position(), Broken, fmt.Sprintf("kustomize cannot apply this patch: %s. Correct it, and check with kustomize build", rootCause(err))}
		if p.target == nil {
			note.Text += ". A patch needs the apiVersion, kind, name and namespace that its resource has"
		}
	}
	r.note(note, true)
	for _, o := range objects {
		o.markUncertain(&note)
	}
	return objects
}

// affordProbe counts one more build of a batch towards MaxSteps, and reports whether there was room for it.
// A tree is not refused for lack of that room, because a probe only makes a note more exact.
func (r *reader) affordProbe(b *batch) bool {
	steps := b.steps(b.objects)
	return r.steps+steps <= MaxSteps && r.spend(steps)
}

// innermostFailure returns the kustomization at fault in a batch that fails even with no patches.
func (r *reader) innermostFailure(b *batch) *kustomization {
	for _, resource := range b.resources {
		if resource.kustomization == nil || !r.affordProbe(resource) {
			continue
		}
		if _, err := r.kustomize(resource, 0); err != nil {
			return r.innermostFailure(resource)
		}
	}
	return b.kustomization
}

// rootCause leaves out the errors around the innermost one, which name the paths of the copy in memory.
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return message.Truncate(message.Clean(err.Error()), 300)
}

// builtObject is an object, and what kustomize made of it.
type builtObject struct {
	*Object
	output node
}

// adopt gives each object what kustomize made of it.
func (r *reader) adopt(built []builtObject) []*Object {
	var objects []*Object
	for _, b := range built {
		o := b.Object
		o.built, o.patchedBy = b.output, map[string]*patch{}
		for key, id := range b.output.get(traceField).fields() {
			switch p := r.patches[id.text()]; {
			case p == nil:
			case key == p.id:
				o.patches = append(o.patches, p)
				o.underRoot = o.underRoot || within(r.roots, p.written.source.name)
				o.markUncertain(p.uncertain)
			default:
				o.patchedBy[key] = p
			}
		}
		if namespace := o.built.text("metadata", "namespace"); namespace != o.Namespace {
			o.Namespace = namespace
			o.NamespaceAt, _ = o.Find("metadata.namespace")
		}
		if len(o.patches) > 0 && (o.built.text("metadata", "name") != o.Name || o.built.text("kind") != o.Kind) {
			o.skip(o.patches[0].written.position(), fmt.Sprintf("a patch renames the %s %s. Write it under its own name", o.Kind, o.Name))
		}
		if !r.keepsContent {
			o.built = versionOnly(o.built)
		}
		objects = append(objects, o)
	}
	return objects
}

// versionOnly returns a built object without any field but its version, so that the rest can be freed.
func versionOnly(built node) node {
	spec := mappingOf()
	if version := built.get("spec", "desiredVersion"); version.exists() {
		spec.Content = []*yaml.Node{stringNode("desiredVersion"), version.Node}
	}
	return node{Node: &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{stringNode("spec"), spec}}, source: &source{}}
}

// kustomize builds a batch with only the first so many of its patches.
func (r *reader) kustomize(b *batch, patches int) ([]builtObject, error) {
	input := &kustomizeInput{files: map[string][]byte{}, objects: map[string]*Object{}, long: newLongTexts(), patchesLeft: patches}
	dir := input.addBatch(b)
	if input.err != nil {
		return nil, input.err
	}
	text, err := r.cache.run(input.files, dir)
	if err != nil {
		return nil, err
	}
	output := &source{}
	if err := output.decode(text); err != nil {
		return nil, err
	}
	var built []builtObject
	for _, document := range output.documents() {
		o := input.objects[document.text(traceField, objectKey)]
		if o == nil {
			return nil, errors.New("it replaces the whole object, which Pinion cannot follow")
		}
		input.long.restore(document.Node)
		built = append(built, builtObject{o, document})
	}
	return built, nil
}

// runKustomize returns what kustomize build prints for one folder of the files.
func runKustomize(files map[string][]byte, dir string) (text []byte, err error) {
	defer func() {
		// Kustomize panics on some malformed input, which must not end the hub.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is malformed (%v)", cause)
		}
	}()
	memory := filesys.MakeFsInMemory()
	for name, data := range files {
		if err := memory.WriteFile(name, data); err != nil {
			return nil, err
		}
	}
	// The default options have plugins and Helm turned off. Flux also lets a kustomization name files above its folder.
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	resources, err := krusty.MakeKustomizer(options).Run(memory, dir)
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}
