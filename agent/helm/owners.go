package helm

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/health"
)

// liveSet holds objects of the cluster by their UIDs.
type liveSet map[types.UID]*metav1.PartialObjectMetadata

// dependence is one way in which garbage collection would take protected data.
type dependence struct {
	data *metav1.PartialObjectMetadata
	// owners lead from the data's own owner up to an object that is to be deleted.
	owners []*metav1.PartialObjectMetadata
}

func (d dependence) root() *metav1.PartialObjectMetadata { return d.owners[len(d.owners)-1] }

// custom reports whether an object is of a kind that an operator looks after.
func custom(o health.Object) bool {
	return !scheme.Scheme.IsGroupRegistered(schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).Group)
}

func (d dependence) throughOperator() bool {
	return slices.ContainsFunc(d.owners, func(o *metav1.PartialObjectMetadata) bool { return custom(nameOfLive(o)) })
}

// dependences finds the protected data that would go with the doomed objects.
func (in *inventory) dependences(doomed liveSet) ([]dependence, error) {
	candidates, err := in.ownable(doomed)
	if err != nil {
		return nil, err
	}
	var found []dependence
	known := map[types.UID][]*metav1.PartialObjectMetadata{}
	for _, data := range candidates {
		for _, ref := range data.OwnerReferences {
			owners, err := in.ownersUpTo(doomed, ref, data.Namespace, known)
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
			found = append(found, dependence{data: data, owners: owners})
		}
	}
	return found, nil
}

// ownable returns the protected objects that the doomed ones could own. An owner
// with a namespace can own only what is in that namespace.
func (in *inventory) ownable(doomed liveSet) ([]*metav1.PartialObjectMetadata, error) {
	namespaces, operated := map[string]bool{}, map[string]bool{}
	for _, o := range doomed {
		namespaces[o.Namespace] = true
		if custom(nameOfLive(o)) && o.Namespace != "" {
			operated[o.Namespace] = true
		}
	}
	var kinds []health.Object
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		kinds = append(kinds, coreObject(claimKind, namespace, ""))
	}
	if namespaces[""] {
		kinds = []health.Object{
			coreObject(claimKind, "", ""), coreObject(volumeKind, "", ""), coreObject("Namespace", "", ""),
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
	secrets := map[health.Object]bool{}
	for namespace := range operated {
		pods, err := in.podsIn(namespace)
		if err != nil {
			return nil, err
		}
		for _, c := range pods.consumers {
			for _, secret := range c.secrets {
				secrets[secret] = true
			}
		}
	}
	for secret := range secrets {
		live, err := in.live(secret)
		if err != nil {
			return nil, err
		}
		if live != nil {
			candidates = append(candidates, live)
		}
	}
	return candidates, nil
}

// ownersUpTo follows a reference upwards, and returns the owners as far as a
// doomed one, or nil if it meets none. known remembers the answers by owner.
func (in *inventory) ownersUpTo(doomed liveSet, ref metav1.OwnerReference, namespace string,
	known map[types.UID][]*metav1.PartialObjectMetadata,
) ([]*metav1.PartialObjectMetadata, error) {
	if root := doomed[ref.UID]; root != nil {
		return []*metav1.PartialObjectMetadata{root}, nil
	}
	if owners, seen := known[ref.UID]; seen {
		return owners, nil
	}
	known[ref.UID] = nil // this also ends a cycle of owners
	name := health.Object{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}
	scoped, err := namespaceFor(in.cluster.mapper, "any", schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
	if err != nil || (scoped != "" && namespace == "") {
		return nil, err // garbage collection cannot resolve such a reference either
	}
	if scoped != "" {
		name.Namespace = namespace
	}
	owner, err := in.live(name)
	if err != nil || owner == nil || owner.UID != ref.UID {
		return nil, err
	}
	for _, next := range owner.OwnerReferences {
		above, err := in.ownersUpTo(doomed, next, owner.Namespace, known)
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

// detach takes the data out of its owner's reach.
func (s *session) detach(d dependence) error {
	live, err := s.live(nameOfLive(d.data))
	if err != nil || live == nil {
		return err
	}
	patch := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
	live.OwnerReferences = slices.DeleteFunc(live.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == d.owners[0].UID })
	if err := s.delivery.client.Patch(s.ctx, live, patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("detach %s from its owner: %w", nameOfLive(d.data), err)
	}
	return nil
}
