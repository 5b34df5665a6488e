package storage

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// Holders returns those of an add-on's objects that must stay for its data to stay
// usable: the Secrets that open a volume, and whatever owns protected data. It is for
// a delivery whose deletions the agent does not make itself.
//
// The hub has each StatefulSet retain its claims, but one still owns those of pods that
// it no longer has, and OCM may be told never to update it.
func Holders(ctx context.Context, c client.Client, objects []kubeobj.Ref) ([]kubeobj.Ref, error) {
	var (
		holders = sets.New[kubeobj.Ref]()
		all     = LiveSet{}
		names   = map[types.UID]kubeobj.Ref{}
		whole   []*unstructured.Unstructured
	)
	for _, name := range objects {
		if name.Protected() && !name.IsCore(kubeobj.VolumeKind) {
			continue
		}
		o, err := kubeobj.Get(ctx, c, name)
		switch {
		case Unconvertible(name, err):
			holders.Insert(name)
		case err != nil:
			return nil, err
		case o != nil:
			whole = append(whole, o)
			if !name.Protected() {
				metadata := meta.AsPartialObjectMetadata(o)
				metadata.APIVersion, metadata.Kind = name.APIVersion, name.Kind
				all[o.GetUID()], names[o.GetUID()] = metadata, name
			}
		}
	}

	consumers := ConsumersOf(whole)
	in := NewInventory(ctx, c, func() ([]Consumer, error) { return consumers, nil })
	dependences, err := in.Dependences(all)
	if err != nil {
		return nil, err
	}
	named := sets.New[kubeobj.Ref]()
	for _, d := range dependences {
		root := d.Root().UID
		holders.Insert(names[root])
		// An operator may read a key without giving it to a pod.
		at := slices.IndexFunc(whole, func(o *unstructured.Unstructured) bool { return o.GetUID() == root })
		named.Insert(ConsumerOf(whole[at]).Secrets...)
	}
	for uid, name := range names {
		if !name.IsSecret() {
			continue
		}
		opens, err := in.Opens(all[uid])
		if err != nil {
			return nil, err
		}
		if len(opens) > 0 || named.Has(name) {
			holders.Insert(name)
		}
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o kubeobj.Ref) bool { return !holders.Has(o) }), nil
}
