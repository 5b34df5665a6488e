package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"
)

// kustomizeInput is the copy of a batch that kustomize reads. Its files and folders are named by number.
type kustomizeInput struct {
	files map[string][]byte
	// objects holds each object by the number in its trace.
	objects     map[string]*Object
	long        longTexts
	patchesLeft int
	err         error
}

// kustomizationCopy is all of a kustomization that kustomize gets.
type kustomizationCopy struct {
	Kind       string                `yaml:"kind"`
	Resources  []string              `yaml:"resources"`
	Components []string              `yaml:"components,omitempty"`
	Patches    []patchCopy           `yaml:"patches,omitempty"`
	Settings   map[string]*yaml.Node `yaml:",inline"`
}

type patchCopy struct {
	Path    string     `yaml:"path"`
	Target  *yaml.Node `yaml:"target,omitempty"`
	Options *yaml.Node `yaml:"options,omitempty"`
}

// addBatch adds a batch's files, and returns the path of its file or folder.
func (in *kustomizeInput) addBatch(b *batch) string {
	k := b.kustomization
	if k == nil {
		var documents [][]byte
		for _, o := range b.objects {
			number := strconv.Itoa(len(in.objects))
			in.objects[number] = o
			documents = append(documents, in.encoded(yaml.Marshal(withTrace(in.long.shorten(o.written.Node), objectKey, number))))
		}
		return in.addFile("objects.yaml", bytes.Join(documents, []byte("---\n")))
	}
	copied := kustomizationCopy{Kind: types.KustomizationKind, Settings: map[string]*yaml.Node{}}
	for _, key := range slices.Sorted(maps.Keys(k.settings)) {
		copied.Settings[key] = in.long.shorten(k.settings[key])
	}
	if k.isComponent() {
		copied.Kind = types.ComponentKind
	}
	// Kustomize takes only relative paths for folders.
	for _, resource := range b.resources {
		copied.Resources = append(copied.Resources, ".."+in.addBatch(resource))
	}
	for _, component := range b.components {
		copied.Components = append(copied.Components, ".."+in.addBatch(component))
	}
	copied.Patches = in.addPatches(b.patches)
	dir := in.addKustomization(copied)
	if len(b.latePatches) == 0 {
		return dir
	}
	// Kustomize prints a warning for patchesJson6902, so these go in a kustomization around this one.
	outer := kustomizationCopy{Kind: copied.Kind, Patches: in.addPatches(b.latePatches)}
	if k.isComponent() {
		outer.Components = []string{".." + dir}
	} else {
		outer.Resources = []string{".." + dir}
	}
	return in.addKustomization(outer)
}

func (in *kustomizeInput) addKustomization(copied kustomizationCopy) (dir string) {
	return path.Dir(in.addFile("kustomization.yaml", in.encoded(yaml.Marshal(copied))))
}

func (in *kustomizeInput) addPatches(patches []*patch) []patchCopy {
	patches = patches[:min(len(patches), in.patchesLeft)]
	in.patchesLeft -= len(patches)
	var copies []patchCopy
	for _, p := range patches {
		copies = append(copies, patchCopy{in.addFile("patch.yaml", in.encoded(yaml.Marshal(in.long.shorten(p.traced())))), p.target, p.options})
	}
	return copies
}

// addFile adds a file in a new folder, and returns its path.
func (in *kustomizeInput) addFile(base string, data []byte) string {
	name := fmt.Sprintf("/%d/%s", len(in.files), base)
	in.files[name] = data
	return name
}

// encoded takes the results of yaml.Marshal, and keeps its error for the end.
func (in *kustomizeInput) encoded(data []byte, err error) []byte {
	in.err = errors.Join(in.err, err)
	return data
}
