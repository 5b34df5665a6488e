package kubeobj

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// ObjectsIn yields the objects of a rendered manifest as they are written, and
// decodes one document at a time. As for Helm, a document with items stands for
// those. An error comes last, and may quote the manifest.
func ObjectsIn(manifest string) iter.Seq2[*unstructured.Unstructured, error] {
	return func(yield func(*unstructured.Unstructured, error) bool) {
		decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest))
		for {
			var (
				raw      runtime.RawExtension
				document map[string]any
			)
			err := decoder.Decode(&raw)
			if errors.Is(err, io.EOF) {
				return
			}
			if err == nil && len(raw.Raw) > 0 {
				err = json.Unmarshal(raw.Raw, &document) // unlike the decoder, this keeps integers whole
			}
			if err != nil {
				yield(nil, fmt.Errorf("read the manifest: %w", err))
				return
			}
			for _, o := range flatten(document) {
				if !yield(o, nil) {
					return
				}
			}
		}
	}
}

func flatten(document map[string]any) (objects []*unstructured.Unstructured) {
	items, isList := document["items"].([]any)
	if o := (&unstructured.Unstructured{Object: document}); !isList && o.GetKind() != "" {
		return append(objects, o)
	}
	for _, item := range items {
		inner, _ := item.(map[string]any)
		objects = append(objects, flatten(inner)...)
	}
	return objects
}
