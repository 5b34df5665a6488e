package patch

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8sjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/filters/patchstrategicmerge"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// maxObjectBytes is the most that an API server takes in one request. Each copy in a JSON patch can double an object.
const maxObjectBytes = 3 << 20

// mergeInto applies a strategic merge patch, which never changes an object's kind, name or namespace.
func mergeInto(o *unstructured.Unstructured, patch map[string]any) (*unstructured.Unstructured, error) {
	own := (&unstructured.Unstructured{Object: patch}).DeepCopy()
	own.SetGroupVersionKind(o.GroupVersionKind())
	own.SetName(o.GetName())
	own.SetNamespace(o.GetNamespace())
	patchNode, patchErr := nodeOf(own)
	objectNode, objectErr := nodeOf(o)
	if patchErr != nil || objectErr != nil {
		return nil, errMisfit
	}
	// The library's errors quote the object.
	merged, err := patchstrategicmerge.Filter{Patch: patchNode}.Filter([]*kyaml.RNode{objectNode})
	if err != nil {
		return nil, errMisfit
	}
	if len(merged) == 0 || merged[0].IsNilOrEmpty() {
		return nil, nil
	}
	// A merged value takes the quoting of the one that it replaces, so only its tag tells its type.
	var content map[string]any
	if merged[0].YNode().Decode(&content) != nil {
		return nil, errMisfit
	}
	data, err := json.Marshal(content)
	if err != nil {
		return nil, errMisfit
	}
	patched, err := objectOf(data)
	if err == nil && !hasAllOf(patched.Object, own.Object) {
		return nil, errMisfit
	}
	return patched, err
}

// hasAllOf reports whether a merge has set all that its patch sets. The library says nothing
// of an item that lacks the key by which its list is merged, and may empty the whole list.
func hasAllOf(merged, patch any) bool {
	switch patch := patch.(type) {
	case nil:
	case map[string]any:
		fields, _ := merged.(map[string]any)
		for key, value := range patch {
			if key != directive && patch[directive] != "delete" && !hasAllOf(fields[key], value) {
				return false
			}
		}
	case []any:
		items, _ := merged.([]any)
		for _, wanted := range patch {
			// An item that only deletes or gives a directive needs no counterpart.
			if !hasAllOf(nil, wanted) && !slices.ContainsFunc(items, func(item any) bool { return hasAllOf(item, wanted) }) {
				return false
			}
		}
	default:
		return merged == patch
	}
	return true
}

func nodeOf(o *unstructured.Unstructured) (*kyaml.RNode, error) {
	data, err := json.Marshal(o.Object)
	if err != nil {
		return nil, err
	}
	file, err := yamlfile.Decode(data)
	if err != nil {
		return nil, err
	}
	return kyaml.NewRNode(file.Documents[0]), nil
}

// runOperations applies a JSON patch with the library that kustomize uses. Kustomize's own
// filter would round large numbers, and not say which operation failed.
func runOperations(o *unstructured.Unstructured, operations jsonpatch.Patch) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(o.Object)
	if err != nil {
		return nil, errMisfit
	}
	for i, operation := range operations {
		path, _ := operation.Path() // parseOperations has seen it
		name := fmt.Sprintf("operation %d (%s %s)", i+1, operation.Kind(), path)
		switch data, err = (jsonpatch.Patch{operation}).Apply(data); {
		case errors.Is(err, jsonpatch.ErrTestFailed):
			return nil, fmt.Errorf("%s finds another value", name)
		case err != nil:
			return nil, fmt.Errorf("%s names a place that the object lacks", name)
		case len(data) > maxObjectBytes:
			return nil, fmt.Errorf("%s leaves the object with more than %d MiB", name, maxObjectBytes>>20)
		}
	}
	return objectOf(data)
}

func objectOf(data []byte) (*unstructured.Unstructured, error) {
	o := &unstructured.Unstructured{}
	if k8sjson.Unmarshal(data, &o.Object) != nil || o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName()+o.GetGenerateName() == "" {
		return nil, errors.New("it leaves the object without its apiVersion, kind or name")
	}
	return o, nil
}
