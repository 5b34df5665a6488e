package patch

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// What a patch may come to, with its aliases written out.
const (
	maxValues = 50_000
	maxBytes  = 256 << 10
	maxDepth  = 100
)

// directive is the key by which a strategic merge patch deletes or replaces.
const directive = "$patch"

const neitherKind = "is neither a strategic merge patch, which is a mapping such as spec: {replicas: 2}, nor a JSON patch, " +
	"which is a list of op, path and value. Give the patch itself, and not the name of a file"

// parsed is a patch that is well formed. One of merge and operations is set.
type parsed struct {
	target     target
	merge      map[string]any
	operations jsonpatch.Patch
}

// parse returns nil if there are errors.
func parse(written v1alpha1.Patch, path *field.Path) (*parsed, field.ErrorList) {
	var (
		p    parsed
		errs field.ErrorList
	)
	if written.Target != nil {
		p.target, errs = parseTarget(*written.Target, path.Child("target"))
	}
	content, problem := decode(written.Patch)
	switch content := content.(type) {
	case map[string]any:
		p.merge, problem = content, mergeProblem(content)
	case []any:
		p.operations, problem = parseOperations(content)
	default:
		if problem == "" {
			problem = neitherKind
		}
	}
	switch own := (&unstructured.Unstructured{Object: p.merge}); {
	case problem != "":
		errs = append(errs, invalid(path.Child("patch"), "%s", problem)...)
	case written.Target != nil:
	case p.merge == nil:
		errs = append(errs, field.Required(path.Child("target"), "a JSON patch does not say what it is for. Add a target, such as {kind: Deployment, name: web}"))
	case own.GetKind() == "" || own.GetName() == "":
		errs = append(errs, field.Required(path.Child("target"), "the patch does not say what it is for. Give it a kind and a metadata.name, or add a target, such as {kind: Deployment}"))
	default:
		p.target = targetNamedBy(own)
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return &p, nil
}

// decode reads a patch's text as Kubernetes would, or says why it cannot.
func decode(text string) (content any, problem string) {
	file, err := yamlfile.Decode([]byte(text))
	switch {
	case err != nil:
		return nil, err.Error()
	case len(file.Documents) == 0:
		return nil, "is empty. Write a patch, or remove the entry"
	case len(file.Documents) > 1:
		return nil, fmt.Sprintf("has %d documents. Give each an entry of its own", len(file.Documents))
	}
	top := file.Documents[0]
	if yamlfile.Size(top) > maxValues || depthOf(top) > maxDepth {
		return nil, fmt.Sprintf("has more than %d keys and values or %d levels, with its aliases written out. Make it smaller", maxValues, maxDepth)
	}
	for first, repeated := range yamlfile.RepeatedKeys(top) {
		return nil, fmt.Sprintf("has the key %q in line %d and again in line %d. Join the two", first.Value, first.Line, repeated.Line)
	}
	if content, err = yamlfile.Value(top); err != nil {
		return nil, err.Error()
	}
	if data, _ := json.Marshal(content); len(data) > maxBytes { // it was decoded from JSON
		return nil, fmt.Sprintf("has more than %d KiB, with its aliases written out. Make it smaller", maxBytes>>10)
	}
	return content, ""
}

func depthOf(n *yaml.Node) (depth int) {
	if n.Kind == yaml.AliasNode {
		return depthOf(n.Alias)
	}
	for _, child := range n.Content {
		depth = max(depth, depthOf(child))
	}
	return depth + 1
}

// mergeProblem says what keeps a strategic merge patch from doing what it seems to, if anything.
func mergeProblem(patch map[string]any) string {
	_, hasMetadata := patch["metadata"]
	_, metadataIsMapping := patch["metadata"].(map[string]any)
	switch {
	case len(patch) == 0:
		return "is empty. Write a patch, or remove the entry"
	case patch["op"] != nil && patch["path"] != nil:
		return "is one operation of a JSON patch, and such a patch is a list. Put a dash before op"
	case patch[directive] == "replace":
		return "has $patch: replace at its top, where it changes nothing. Put it under spec"
	case hasMetadata && !metadataIsMapping:
		return "has a metadata that is not a mapping. Indent its fields below it, or remove it"
	}
	return directiveProblem(patch)
}

func directiveProblem(content any) string {
	children, _ := content.([]any)
	fields, _ := content.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		name, _, _ := strings.Cut(key, "/")
		how, _ := fields[key].(string)
		switch {
		case key == directive && !slices.Contains([]string{"delete", "replace", "merge"}, how):
			return "has a $patch that is not delete, replace or merge. Use one of those"
		case slices.Contains([]string{"$retainKeys", "$setElementOrder", "$deleteFromPrimitiveList"}, name):
			return fmt.Sprintf("has %s, which kustomize does not know. Use $patch: replace, or a JSON patch", name)
		}
		children = append(children, fields[key])
	}
	for _, child := range children {
		if problem := directiveProblem(child); problem != "" {
			return problem
		}
	}
	return ""
}

// parseOperations reads a JSON patch. The library finds a malformed operation only as it applies it.
func parseOperations(items []any) (operations jsonpatch.Patch, problem string) {
	if len(items) == 0 {
		return nil, "is empty. Write a patch, or remove the entry"
	}
	for i, item := range items {
		fields, _ := item.(map[string]any)
		op, _ := fields["op"].(string)
		_, hasValue := fields["value"]
		switch {
		case !slices.Contains([]string{"add", "remove", "replace", "move", "copy", "test"}, op):
			return nil, fmt.Sprintf("is a list, and so a JSON patch, but item %d has no known op. Use add, remove, replace, move, copy or test", i+1)
		case !isPointer(fields["path"]):
			return nil, fmt.Sprintf("has no path that starts with a slash in operation %d. Write it as /spec/replicas, with ~1 for a slash in a key", i+1)
		case (op == "move" || op == "copy") && !isPointer(fields["from"]):
			return nil, fmt.Sprintf("has no from that starts with a slash in operation %d. Say what to %s, as in /spec/replicas", i+1, op)
		case (op == "add" || op == "replace" || op == "test") && !hasValue:
			return nil, fmt.Sprintf("has no value in operation %d. Give the value to %s", i+1, op)
		}
	}
	data, _ := json.Marshal(items)              // they were decoded from JSON
	operations, _ = jsonpatch.DecodePatch(data) // this asks only for a list of mappings
	return operations, ""
}

func isPointer(value any) bool {
	text, _ := value.(string)
	return strings.HasPrefix(text, "/")
}
