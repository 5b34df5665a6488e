package helm

import (
	"cmp"
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// refsIn returns the objects in a manifest, with their namespaces as written.
func refsIn(manifest string) ([]kubeobj.Ref, error) {
	var objects []kubeobj.Ref
	for o, err := range kubeobj.ObjectsIn(manifest) {
		if err != nil {
			return nil, err
		}
		if o.GetName() != "" {
			objects = append(objects, kubeobj.RefOf(o))
		}
	}
	return objects, nil
}

// placedRefsIn names the objects in a manifest as they are on the cluster.
func (d *Delivery) placedRefsIn(manifest, namespace string) ([]kubeobj.Ref, error) {
	objects, err := refsIn(manifest)
	if err != nil {
		return nil, err
	}
	for i := range objects {
		o := &objects[i]
		gvk := o.GVK()
		if o.Namespace, err = kubeobj.NamespaceFor(d.client.RESTMapper(), cmp.Or(o.Namespace, namespace), gvk.GroupKind(), gvk.Version); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// decode returns the objects of a manifest and of hooks whole, each in the namespace that it would have on the cluster.
func (s *session) decode(manifest string, hooks ...*releasev1.Hook) ([]*unstructured.Unstructured, error) {
	return s.decodeEach(manifest, hooks, func(*unstructured.Unstructured) (bool, error) { return true, nil })
}

// decodeStored is decode for a stored revision, with its objects as they are served now.
func (s *session) decodeStored(manifest string, hooks ...*releasev1.Hook) ([]*unstructured.Unstructured, error) {
	return s.decodeEach(manifest, hooks, s.moveToServed)
}

func (s *session) decodeEach(manifest string, hooks []*releasev1.Hook, keep func(*unstructured.Unstructured) (bool, error)) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, part := range append([]*releasev1.Hook{{Path: "the templates", Manifest: manifest}}, hooks...) {
		for o, err := range kubeobj.ObjectsIn(part.Manifest) {
			if err != nil {
				return nil, fmt.Errorf("%s: %w", part.Path, err)
			}
			if kept, err := keep(o); err != nil {
				return nil, err
			} else if !kept {
				continue
			}
			if err := s.setNamespace(o); err != nil {
				return nil, err
			}
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// setNamespace gives an object the namespace that it would have on the cluster.
func (s *session) setNamespace(o *unstructured.Unstructured) error {
	namespace, err := s.namespaceOf(o)
	o.SetNamespace(namespace)
	return err
}

func (s *session) namespaceOf(o *unstructured.Unstructured) (string, error) {
	return kubeobj.NamespaceFor(s.cluster.mapper, cmp.Or(o.GetNamespace(), s.step.At.Namespace), o.GroupVersionKind().GroupKind())
}

// moveToServed gives a stored object the version of its API that is served now, and reports whether there is one.
func (s *session) moveToServed(o *unstructured.Unstructured) (bool, error) {
	mapping, err := kubeobj.ServedMapping(s.cluster.mapper, o.GroupVersionKind())
	if mapping == nil || mapping.GroupVersionKind == o.GroupVersionKind() {
		return mapping != nil, err
	}
	o.SetGroupVersionKind(mapping.GroupVersionKind)
	err = s.setNamespace(o)
	s.converted.Insert(kubeobj.IdentityOf(o))
	return true, err
}

// asServed is decodeStored for a manifest that Helm is to read.
func (s *session) asServed(manifest string) (string, error) {
	objects, err := s.decodeStored(manifest)
	var text strings.Builder
	for _, o := range objects {
		data, encodeErr := o.MarshalJSON()
		err = cmp.Or(err, encodeErr)
		text.Write(data)
	}
	return text.String(), err
}

func refsOfResources(resources kube.ResourceList) []kubeobj.Ref { return refsOf(objectsOf(resources)) }

// objectsOf returns the objects themselves. Helm builds all of them as unstructured.
func objectsOf(resources kube.ResourceList) []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, len(resources))
	for i, info := range resources {
		objects[i] = info.Object.(*unstructured.Unstructured)
	}
	return objects
}

func refsOf(objects []*unstructured.Unstructured) []kubeobj.Ref {
	names := make([]kubeobj.Ref, len(objects))
	for i, o := range objects {
		names[i] = kubeobj.RefOf(o)
	}
	return names
}

type objectSet map[kubeobj.Ref]*unstructured.Unstructured

func byIdentity(objects []*unstructured.Unstructured) objectSet {
	set := objectSet{}
	for _, o := range objects {
		set[kubeobj.IdentityOf(o)] = o
	}
	return set
}
