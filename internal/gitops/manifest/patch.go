package manifest

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// traceField is a top-level mapping that is added to all that kustomize gets. An object's trace starts
// with the object's number, under objectKey. A patch adds its own ID under each field that it sets, and
// under the ID itself. Kustomize merges the trace like any other field, so the built object's trace
// names every patch that was applied, and the last one to set each field.
const (
	traceField = "pinionTrace"
	objectKey  = "/object"
)

const versionField = "spec.desiredVersion"

// patch is one strategic-merge patch or one JSON patch of a kustomization.
type patch struct {
	// id stays the same for as long as the kustomization and the patch's place in it do.
	id string
	// written is the patch's document or, if that cannot be read, its entry in the kustomization.
	written node
	// target and options are absent unless the entry has them. With no target, the patch names its one object.
	target, options *yaml.Node
	// body is what kustomize gets, apart from the trace.
	body *yaml.Node
	// weight is that of the body, the target and the options.
	weight int
	// fields holds the value of each field that the patch sets, by names such as spec.desiredVersion.
	fields map[string]node
	// uncertain is the reason not to edit the objects that the patch applies to, or nil.
	uncertain *Note
}

// readPatches reads one of a kustomization's lists of patches. It leaves out those that name another project's object.
func (r *reader) readPatches(entries []node) []*patch {
	var patches []*patch
	for _, entry := range entries {
		var documents []node
		s := r.patchSource(entry)
		switch {
		case s == nil:
			documents = []node{{}}
		case entry.get("target").exists():
			documents = s.documents()
		default:
			documents = slices.DeleteFunc(flatten(s.documents()), func(document node) bool { return !meantForPinion(document) })
		}
		for i, document := range documents {
			p := newPatch(entry, document)
			// The ID is a digest because the trace repeats it for each field, and a path may be long.
			p.id = fmt.Sprintf("/%.12x", sha256.Sum256(fmt.Appendf(nil, "%s:%d:%d:%d", entry.source.name, entry.Line, entry.Column, i)))
			// A file was counted when it was parsed, which stands for its first use.
			if r.usedAsPatch[s] && !r.countValues(yamlfile.Size(p.body)) {
				return nil
			}
			r.patches[p.id] = p
			patches = append(patches, p)
		}
		r.usedAsPatch[s] = true
	}
	return patches
}

// patchSource returns the file or the inline text that an entry gives, or nil if it cannot be read.
func (r *reader) patchSource(entry node) *source {
	ref, inline := entry.get("path"), entry.get("patch")
	// An entry of patchesStrategicMerge is a bare string, which is either of the two.
	if strings.ContainsAny(entry.text(), "\n{") {
		inline = entry
	} else if entry.is(yaml.ScalarNode) {
		ref = entry
	}
	switch {
	case ref.exists():
		return r.loadReferenced(ref)
	case inline.exists():
		return r.parse(&source{name: inline.source.name, host: &inline}, []byte(inline.text()), false)
	}
	return nil
}

// newPatch takes an absent document for one that cannot be read.
func newPatch(entry, document node) *patch {
	p := &patch{written: document, body: &yaml.Node{Kind: yaml.SequenceNode}, fields: map[string]node{}}
	if target := entry.get("target"); target.is(yaml.MappingNode) {
		p.target = yamlfile.Standalone(target.Node)
	}
	if options := entry.get("options"); options.exists() {
		p.options = yamlfile.Standalone(options.Node)
	}
	switch {
	case document.is(yaml.SequenceNode) && !document.hasTemplate():
		for _, operation := range document.items() {
			p.addOperation(operation)
		}
	case document.is(yaml.MappingNode) && !document.hasTemplate():
		p.body = document.Node
		for key, value := range document.fields() {
			p.addField(key, value)
		}
		// These only say which object the patch is for, and how it is merged.
		for _, field := range []string{"apiVersion", "kind", "metadata", "metadata.name", "metadata.namespace", "$patch"} {
			delete(p.fields, field)
		}
	default:
		// Kustomize gets a JSON patch of nothing but the trace, which marks all that the real one may change.
		p.written = entry
		p.uncertain = &Note{entry.position(), Skipped, "this patch may change Pinion's objects, and is a template or cannot be read. Render it first, or correct it"}
		if p.target == nil {
			p.target = &yaml.Node{Kind: yaml.MappingNode}
		}
	}
	p.weight = weight(p.body, 0)
	for _, verbatim := range []*yaml.Node{p.target, p.options} {
		if verbatim != nil {
			for n := range yamlfile.All(verbatim) {
				p.weight += 1 + textSize(n)/bytesPerValue
			}
		}
	}
	return p
}

// maxFieldName is the length of the longest name in a trace. A field with a longer one is found from its parent.
const maxFieldName = 128

func (p *patch) addField(field string, value node) {
	if len(field) > maxFieldName {
		return
	}
	p.fields[field] = value
	for key, inner := range value.fields() {
		p.addField(field+"."+key, inner)
	}
}

var (
	pointerToField = strings.NewReplacer("/", ".", "~1", "/", "~0", "~")
	escapePointer  = strings.NewReplacer("/", "~1", "~", "~0")
)

// addOperation adds one operation of a JSON patch.
func (p *patch) addOperation(operation node) {
	field := pointerToField.Replace(strings.TrimPrefix(operation.text("path"), "/"))
	switch op := operation.text("op"); {
	case op == "copy" || op == "move":
		// The trace would not follow the value, and each copy may double an object's size.
		p.uncertain = &Note{operation.position(), Skipped, "this operation is not followed. Use add, replace or remove"}
		return
	case op == "test" && (field == versionField || field == "spec"):
		p.uncertain = &Note{operation.position(), Skipped, "this patch tests for one version, and fails with any other. Remove the test"}
	case (op == "add" || op == "replace") && operation.get("value").exists():
		p.addField(field, operation.get("value"))
	}
	p.body.Content = append(p.body.Content, operation.Node)
}

func (p *patch) isStrategicMerge() bool { return p.body.Kind == yaml.MappingNode }

// traced returns the patch's body, extended so that it also writes the trace.
func (p *patch) traced() *yaml.Node {
	keys := append(slices.Sorted(maps.Keys(p.fields)), p.id)
	if p.isStrategicMerge() {
		var pairs []string
		for _, key := range keys {
			pairs = append(pairs, key, p.id)
		}
		return withTrace(p.body, pairs...)
	}
	operations := slices.Clone(p.body.Content)
	for _, key := range keys {
		operations = append(operations, mappingOf("op", "add", "path", "/"+traceField+"/"+escapePointer.Replace(key), "value", p.id))
	}
	return &yaml.Node{Kind: yaml.SequenceNode, Content: operations}
}

// withTrace returns a mapping with a trace of the given keys and values.
func withTrace(mapping *yaml.Node, pairs ...string) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: append(slices.Clip(mapping.Content), stringNode(traceField), mappingOf(pairs...))}
}

func mappingOf(pairs ...string) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, text := range pairs {
		mapping.Content = append(mapping.Content, stringNode(text))
	}
	return mapping
}

func stringNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
}
