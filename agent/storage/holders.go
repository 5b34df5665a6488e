package storage

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/lookup"
)

// Holders returns those of an add-on's objects that must stay for its data to stay
// usable: the Secrets that open a volume, and whatever owns protected data. It is for
// a delivery whose deletions the agent does not make itself.
//
// The hub has each StatefulSet retain its claims, but one still owns those of pods that
// it no longer has, and OCM may be told never to update it.
func Holders(ctx context.Context, c client.Client, objects []health.Object) ([]health.Object, error) {
	var (
		holders = sets.New[health.Object]()
		all     = LiveSet{}
		names   = map[types.UID]health.Object{}
		whole   []*unstructured.Unstructured
	)
	for _, name := range objects {
		if delivery.Protected(name) && !delivery.IsCore(name, delivery.VolumeKind) {
			continue
		}
		o, err := lookup.Whole(ctx, c, name)
		switch {
		case Unconvertible(name, err):
			holders.Insert(name)
		case err != nil:
			return nil, err
		case o != nil:
			whole = append(whole, o)
			if !delivery.Protected(name) {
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
	named := sets.New[health.Object]()
	for _, d := range dependences {
		root := d.Root().UID
		holders.Insert(names[root])
		// An operator may read a key without giving it to a pod.
		at := slices.IndexFunc(whole, func(o *unstructured.Unstructured) bool { return o.GetUID() == root })
		named.Insert(ConsumerOf(whole[at]).Secrets...)
	}
	for uid, name := range names {
		if !delivery.IsSecret(name) {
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
	return slices.DeleteFunc(slices.Clone(objects), func(o health.Object) bool { return !holders.Has(o) }), nil
}
