package helm

import (
	"cmp"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/lookup"
)

// named returns the objects in a manifest, with their namespaces as written.
func named(manifest string) ([]health.Object, error) {
	var objects []health.Object
	for o, err := range delivery.ObjectsIn(manifest) {
		if err != nil {
			return nil, err
		}
		if o.GetName() != "" {
			objects = append(objects, delivery.NameOf(o))
		}
	}
	return objects, nil
}

// objects names the objects in a manifest as they are on the cluster.
func (d *Delivery) objects(manifest, namespace string) ([]health.Object, error) {
	objects, err := named(manifest)
	if err != nil {
		return nil, err
	}
	for i := range objects {
		o := &objects[i]
		gvk := schema.FromAPIVersionAndKind(o.APIVersion, o.Kind)
		if o.Namespace, err = lookup.Namespace(d.client.RESTMapper(), cmp.Or(o.Namespace, namespace), gvk.GroupKind(), gvk.Version); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// decode returns a manifest's objects whole, each in the namespace that it would have on the cluster.
func (s *session) decode(manifest string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for o, err := range delivery.ObjectsIn(manifest) {
		if err != nil {
			return nil, err
		}
		namespace, err := lookup.Namespace(s.cluster.mapper, cmp.Or(o.GetNamespace(), s.step.At.Namespace), o.GroupVersionKind().GroupKind())
		if err != nil {
			return nil, err
		}
		o.SetNamespace(namespace)
		objects = append(objects, o)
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

// contentOf returns the object itself. Helm builds all of them as unstructured.
func contentOf(info *resource.Info) *unstructured.Unstructured {
	return info.Object.(*unstructured.Unstructured)
}

func contentsOf(resources kube.ResourceList) []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, len(resources))
	for i, info := range resources {
		objects[i] = contentOf(info)
	}
	return objects
}
