package drift

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Expected is an object as its release's manifest has it.
type Expected struct {
	kubeobj.Ref
	// fields is JSON, which is a fraction of the size of maps. It is nil if
	// the object need only exist.
	fields []byte
	kept   keptPaths
}

// Parse reads a release's manifest. installed are its objects as they are named
// on the cluster, and namespace is the release's.
func Parse(manifest, namespace string, installed []kubeobj.Ref, rules ...v1alpha1.IgnoredFields) ([]Expected, error) {
	var all []Expected
	for u, err := range kubeobj.ObjectsIn(manifest) {
		if err != nil {
			// The parser's own words could quote a Secret.
			return nil, errors.New("the release's manifest is not valid YAML")
		}
		o := kubeobj.RefOf(u)
		if o.Name == "" {
			continue
		}
		o.Namespace = cmp.Or(o.Namespace, namespace)
		if !slices.Contains(installed, o) {
			o.Namespace = ""
		}
		e, err := expect(o, u, rules...)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(e.kept, wholeObject) {
			all = append(all, e)
		}
	}
	return all, nil
}

func expect(o kubeobj.Ref, u *unstructured.Unstructured, rules ...v1alpha1.IgnoredFields) (Expected, error) {
	e := Expected{Ref: o, kept: keptIn(u, rules)}
	if o.IsCRD() {
		// A newer schema than the release's is left in place on purpose.
		return e, nil
	}

	fields := normalized(u)
	metadata, _ := fields["metadata"].(map[string]any)
	fields["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}
	delete(fields, "status")
	if o.IsSecret() {
		foldStringData(fields)
	}
	var err error
	if e.fields, err = json.Marshal(fields); err != nil {
		return e, fmt.Errorf("encode %s: %w", o, err)
	}
	return e, nil
}

// normalized returns a built-in object's fields as the API server spells them:
// quantities are canonical, and what is unknown or empty is dropped.
func normalized(u *unstructured.Unstructured) map[string]any {
	typed, err := scheme.Scheme.New(u.GroupVersionKind())
	if err != nil {
		return u.Object
	}
	if data, err := json.Marshal(u.Object); err != nil || json.Unmarshal(data, typed) != nil {
		return u.Object
	}
	spelled, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return u.Object
	}
	keepOnly(spelled, u.Object)
	return spelled
}

// keepOnly removes the zero values that a Go type has added to what was written.
func keepOnly(spelled, written any) {
	switch spelled := spelled.(type) {
	case map[string]any:
		written, _ := written.(map[string]any)
		for key, value := range spelled {
			if written[key] == nil {
				delete(spelled, key)
			} else {
				keepOnly(value, written[key])
			}
		}
	case []any:
		written, _ := written.([]any)
		for i := range min(len(spelled), len(written)) {
			keepOnly(spelled[i], written[i])
		}
	}
}

func foldStringData(secret map[string]any) {
	plain, _ := secret["stringData"].(map[string]any)
	data, ok := secret["data"].(map[string]any)
	if !ok {
		data = map[string]any{}
	}
	for key, value := range plain {
		text, _ := value.(string)
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	secret["data"] = data
	delete(secret, "stringData")
}
