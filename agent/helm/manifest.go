package helm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/pinion-fleet/pinion/agent/health"
)

// document is the part of a manifest's document that names its objects.
type document struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"metadata"`
	Items []document `json:"items"`
}

// named returns the objects in a manifest, with their namespaces as written.
func named(manifest string) ([]health.Object, error) {
	var objects []health.Object
	var add func(document)
	add = func(doc document) {
		for _, item := range doc.Items {
			add(item)
		}
		if doc.Kind != "" && doc.Metadata.Name != "" && len(doc.Items) == 0 {
			objects = append(objects, health.Object{APIVersion: doc.APIVersion, Kind: doc.Kind, Namespace: doc.Metadata.Namespace, Name: doc.Metadata.Name})
		}
	}
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest))
	for {
		var doc document
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("read the manifest: %w", err)
		}
		add(doc)
	}
}

// objects returns the objects in a manifest as they are on the cluster. A kind
// that is no longer served is taken to be namespaced.
func (d *Delivery) objects(manifest, namespace string) ([]health.Object, error) {
	objects, err := named(manifest)
	if err != nil {
		return nil, err
	}
	for i := range objects {
		o := &objects[i]
		gvk := schema.FromAPIVersionAndKind(o.APIVersion, o.Kind)
		mapping, err := d.client.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("look up the kind %s: %w", o.Kind, err)
		}
		o.Namespace = cmp.Or(o.Namespace, namespace)
		if err == nil && mapping.Scope.Name() == meta.RESTScopeNameRoot {
			o.Namespace = ""
		}
	}
	return objects, nil
}

func objectOf(info *resource.Info) health.Object {
	gvk := info.Mapping.GroupVersionKind
	o := health.Object{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Name: info.Name}
	if info.Namespaced() {
		o.Namespace = info.Namespace
	}
	return o
}

func objectsOf(resources kube.ResourceList) []health.Object {
	objects := make([]health.Object, len(resources))
	for i, info := range resources {
		objects[i] = objectOf(info)
	}
	return objects
}
