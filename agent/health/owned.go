package health

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// maxOwnerDepth bounds the custom resources between one of the release's and its workload.
const maxOwnerDepth = 3

var (
	// ownedAnywhere are looked for in every namespace when a custom resource has none.
	ownedAnywhere = []schema.GroupKind{deploymentKind, statefulSetKind, daemonSetKind}
	// ownedNearby are looked for in a custom resource's own namespace. To follow
	// every pod and ReplicaSet of a cluster would cost too much.
	ownedNearby = append([]schema.GroupKind{replicaSetKind, podKind}, ownedAnywhere...)
)

// customResources are the UIDs of an add-on's custom resources, by namespace.
type customResources map[string]sets.Set[types.UID]

func (r customResources) add(o metav1.Object) {
	if r[o.GetNamespace()] == nil {
		r[o.GetNamespace()] = sets.New[types.UID]()
	}
	r[o.GetNamespace()].Insert(o.GetUID())
}

// customOwners returns the references of an object that name custom resources.
func customOwners(o metav1.Object) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(o.GetOwnerReferences()), func(ref metav1.OwnerReference) bool { return !(kubeobj.Ref{APIVersion: ref.APIVersion}).IsCustom() })
}

// owned returns the workloads that operators have made for the given resources.
func (g *gatherer) owned(ctx context.Context, roots customResources) (found []kubeobj.Ref, err error) {
	for namespace, uids := range roots {
		kinds := ownedNearby
		if namespace == "" {
			kinds = ownedAnywhere
		}
		for _, kind := range kinds {
			gvk := kind.WithVersion("v1")
			candidates, listErr := g.dependents(ctx, gvk, namespace)
			err = errors.Join(err, listErr)
			for _, candidate := range candidates {
				descends, chainErr := g.descends(ctx, candidate, uids, maxOwnerDepth)
				if err = errors.Join(err, chainErr); descends {
					found = append(found, kubeobj.Ref{
						APIVersion: gvk.GroupVersion().String(), Kind: kind.Kind, Namespace: candidate.Namespace, Name: candidate.Name,
					})
				}
			}
		}
	}
	return found, err
}

// dependents returns the objects of a kind that any custom resource owns. An empty namespace means all.
func (g *gatherer) dependents(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]*metav1.PartialObjectMetadata, error) {
	return contents[*metav1.PartialObjectMetadata](g.feed(ctx, query{kind: kind, namespace: namespace, form: ownersOnly}))
}

// descends reports whether an object's owners lead to one of the roots, through at most depth others.
func (g *gatherer) descends(ctx context.Context, o *metav1.PartialObjectMetadata, roots sets.Set[types.UID], depth int) (bool, error) {
	if slices.ContainsFunc(o.OwnerReferences, func(ref metav1.OwnerReference) bool { return roots.Has(ref.UID) }) {
		return true, nil
	}
	if depth == 0 {
		return false, nil
	}
	for _, ref := range o.OwnerReferences {
		// The owner may be some other add-on's, so that it cannot be read says nothing about this one.
		owners, err := g.dependents(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), o.Namespace)
		if errors.Is(err, errLoading) {
			return false, err
		}
		if at := slices.IndexFunc(owners, func(owner *metav1.PartialObjectMetadata) bool { return owner.UID == ref.UID }); at >= 0 {
			if descends, err := g.descends(ctx, owners[at], roots, depth-1); descends || err != nil {
				return descends, err
			}
		}
	}
	return false, nil
}
