package storage

import (
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// LiveSet holds objects of the cluster by their UIDs.
type LiveSet map[types.UID]*metav1.PartialObjectMetadata

// Dependence is one way in which garbage collection would take protected data.
type Dependence struct {
	Data *metav1.PartialObjectMetadata
	// Owners lead from the data's own owner up to an object that is to be deleted.
	Owners []*metav1.PartialObjectMetadata
}

// Root returns the object that is to be deleted.
func (d Dependence) Root() *metav1.PartialObjectMetadata { return d.Owners[len(d.Owners)-1] }

// ThroughOperator reports whether a custom resource is among the owners.
func (d Dependence) ThroughOperator() bool {
	return slices.ContainsFunc(d.Owners, func(o *metav1.PartialObjectMetadata) bool { return kubeobj.RefOf(o).IsCustom() })
}

// Dependences finds the protected data that would go with the objects that are to be deleted.
func (in *Inventory) Dependences(deleting LiveSet) ([]Dependence, error) {
	candidates, err := in.candidatesFor(deleting)
	if err != nil {
		return nil, err
	}
	var found []Dependence
	known := map[types.UID][]*metav1.PartialObjectMetadata{}
	for _, data := range candidates {
		for _, ref := range data.OwnerReferences {
			owners, err := in.ownersUpTo(deleting, ref, data.Namespace, known)
			if unreadable, ok := errors.AsType[unreadableOwner](err); ok {
				// Any resource of that operator's may be above it.
				for _, root := range deleting {
					if root.GroupVersionKind().Group == unreadable.group {
						found = append(found, Dependence{Data: data, Owners: []*metav1.PartialObjectMetadata{root}})
					}
				}
				clear(known)
				continue
			}
			if err != nil {
				return nil, err
			}
			if len(owners) == 0 {
				continue
			}
			if ref.Kind == "Pod" {
				pods, err := in.podsIn(data.Namespace)
				if err != nil {
					return nil, err
				}
				if slices.Contains(pods.ephemeral, data.Name) {
					continue
				}
			}
			found = append(found, Dependence{Data: data, Owners: owners})
		}
	}
	return found, nil
}

// candidatesFor returns the protected objects that those to be deleted could own. An owner
// with a namespace can own only what is in that namespace.
func (in *Inventory) candidatesFor(deleting LiveSet) ([]*metav1.PartialObjectMetadata, error) {
	namespaces, operated := map[string]bool{}, map[string]bool{}
	for _, o := range deleting {
		namespaces[o.Namespace] = true
		if kubeobj.RefOf(o).IsCustom() && o.Namespace != "" {
			operated[o.Namespace] = true
		}
	}
	var kinds []kubeobj.Ref
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		kinds = append(kinds, kubeobj.CoreRef(kubeobj.ClaimKind, namespace, ""))
	}
	if namespaces[""] {
		kinds = []kubeobj.Ref{
			kubeobj.CoreRef(kubeobj.ClaimKind, "", ""), kubeobj.CoreRef(kubeobj.VolumeKind, "", ""), kubeobj.CoreRef("Namespace", "", ""),
			{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
		}
	}
	var candidates []*metav1.PartialObjectMetadata
	for _, kind := range kinds {
		items, err := in.list(kind)
		if err != nil {
			return nil, err
		}
		for i := range items {
			candidates = append(candidates, &items[i])
		}
	}

	// Operators generate keys too, and make their custom resources the owners.
	secrets := map[kubeobj.Ref]bool{}
	for namespace := range operated {
		pods, err := in.podsIn(namespace)
		if err != nil {
			return nil, err
		}
		for _, c := range pods.consumers {
			for _, secret := range c.Secrets {
				secrets[secret] = true
			}
		}
	}
	for secret := range secrets {
		live, err := kubeobj.GetMetadata(in.ctx, in.client, secret)
		if err != nil {
			return nil, err
		}
		if live != nil {
			candidates = append(candidates, live)
		}
	}
	return candidates, nil
}

// Unconvertible reports whether a custom resource could not be read because its
// conversion webhook is down, which the step may be about to repair.
func Unconvertible(o kubeobj.Ref, err error) bool {
	return o.IsCustom() && kubeobj.IsConversionDown(err)
}

// unreadableOwner is the error of such a resource, of this API group, in a chain of owners.
type unreadableOwner struct {
	error
	group string
}

// ownersUpTo follows a reference upwards, and returns the owners as far as one that is to be deleted, or nil if it meets
// none. known remembers the answers by owner.
func (in *Inventory) ownersUpTo(deleting LiveSet, ref metav1.OwnerReference, namespace string,
	known map[types.UID][]*metav1.PartialObjectMetadata,
) ([]*metav1.PartialObjectMetadata, error) {
	if root := deleting[ref.UID]; root != nil {
		return []*metav1.PartialObjectMetadata{root}, nil
	}
	if owners, seen := known[ref.UID]; seen {
		return owners, nil
	}
	known[ref.UID] = nil // this also ends a cycle of owners
	name := kubeobj.Ref{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}
	scoped, err := kubeobj.NamespaceFor(in.client.RESTMapper(), "any", schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
	if err != nil || (scoped != "" && namespace == "") {
		return nil, err // garbage collection cannot resolve such a reference either
	}
	if scoped != "" {
		name.Namespace = namespace
	}
	owner, err := kubeobj.GetMetadata(in.ctx, in.client, name)
	if Unconvertible(name, err) {
		return nil, unreadableOwner{err, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group}
	}
	if err != nil || owner == nil || owner.UID != ref.UID {
		return nil, err
	}
	for _, next := range owner.OwnerReferences {
		above, err := in.ownersUpTo(deleting, next, owner.Namespace, known)
		if err != nil {
			return nil, err
		}
		if len(above) > 0 {
			known[ref.UID] = append([]*metav1.PartialObjectMetadata{owner}, above...)
			break
		}
	}
	return known[ref.UID], nil
}
