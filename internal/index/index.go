// Package index has the reads that the hub's controllers, admission and the dashboard share. It
// writes nothing, and finds an add-on's objects without scanning or copying the
// fleet's. What it returns may be shared with the cache: read it, never change it.
package index

import (
	"context"
	"errors"
	"fmt"

	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/policy"
)

const byAddOn = "addOn"

// Register adds the indexes. Call it before the cache starts.
func Register(ctx context.Context, indexer client.FieldIndexer) error {
	key := func(o client.Object) []string { return []string{AddOnOf(o)} }
	return errors.Join(
		indexer.IndexField(ctx, &v1alpha1.AddOnRelease{}, byAddOn, key),
		indexer.IndexField(ctx, &v1alpha1.AddOnPin{}, byAddOn, pinKeys),
		indexer.IndexField(ctx, &workv1.ManifestWork{}, byAddOn, key),
		indexer.IndexField(ctx, &v1alpha1.AddOnRelease{}, byConfig, configKeys),
	)
}

// pinKeys finds the pin of an instance by its name, and among the instances of its add-on.
func pinKeys(pin client.Object) []string {
	if base := v1alpha1.BaseAddOn(pin.GetName()); base != pin.GetName() {
		return []string{pin.GetName(), instancesKey(base)}
	}
	return []string{pin.GetName()}
}

func instancesKey(addOn string) string { return addOn + ".*" }

// OwnerCache says how to cache pins, releases and profiles: with no more of their managed fields than shows who owns them.
func OwnerCache() cache.ByObject {
	return cache.ByObject{Transform: func(o any) (any, error) {
		if object, ok := o.(client.Object); ok {
			gitops.TrimManagedFields(object)
		}
		return o, nil
	}}
}

// AddOnOf returns the add-on that an object is about. Most kinds are named after it.
func AddOnOf(o client.Object) string {
	switch o := o.(type) {
	case *v1alpha1.AddOnRelease:
		return o.Spec.AddOn
	case *workv1.ManifestWork:
		return ocmconfig.AddOnOf(o)
	default:
		return o.GetName()
	}
}

// Releases returns the releases of an add-on, or of the one that a name is an instance of.
func Releases(ctx context.Context, cache client.Reader, addOn string) ([]v1alpha1.AddOnRelease, error) {
	var list v1alpha1.AddOnReleaseList
	if err := cache.List(ctx, &list, client.MatchingFields{byAddOn: v1alpha1.BaseAddOn(addOn)}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the releases of %s: %w", addOn, err)
	}
	return list.Items, nil
}

// ReleaseSet returns the versions of an add-on.
func ReleaseSet(ctx context.Context, cache client.Reader, addOn string) (policy.ReleaseSet, error) {
	releases, err := Releases(ctx, cache, addOn)
	return policy.NewReleaseSet(addOn, releases), err
}

// Pins returns the pins of an add-on, on every cluster.
func Pins(ctx context.Context, cache client.Reader, addOn string) ([]v1alpha1.AddOnPin, error) {
	return pins(ctx, cache, client.MatchingFields{byAddOn: addOn})
}

// PinsWithInstances returns the pins of an add-on and of its instances, on every cluster.
func PinsWithInstances(ctx context.Context, cache client.Reader, addOn string) ([]v1alpha1.AddOnPin, error) {
	own, errOwn := Pins(ctx, cache, addOn)
	instances, errInstances := pins(ctx, cache, client.MatchingFields{byAddOn: instancesKey(addOn)})
	return append(own, instances...), errors.Join(errOwn, errInstances)
}

// FreshPins returns the pins of some add-ons by cluster, with the writes that fresh knows of.
func FreshPins(ctx context.Context, cache, live client.Reader, fresh *Fresh[v1alpha1.AddOnPin, *v1alpha1.AddOnPin], addOns []string) (map[string][]*v1alpha1.AddOnPin, error) {
	byCluster := map[string][]*v1alpha1.AddOnPin{}
	for _, addOn := range addOns {
		cached, err := Pins(ctx, cache, addOn)
		if err != nil {
			return nil, err
		}
		named, err := fresh.Named(ctx, live, addOn, cached)
		if err != nil {
			return nil, err
		}
		for cluster, pin := range named {
			byCluster[cluster] = append(byCluster[cluster], pin)
		}
	}
	return byCluster, nil
}

// ClusterPins returns the pins of a cluster.
func ClusterPins(ctx context.Context, cache client.Reader, cluster string) ([]v1alpha1.AddOnPin, error) {
	return pins(ctx, cache, client.InNamespace(cluster))
}

func pins(ctx context.Context, cache client.Reader, which client.ListOption) ([]v1alpha1.AddOnPin, error) {
	var list v1alpha1.AddOnPinList
	if err := cache.List(ctx, &list, which, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list pins: %w", err)
	}
	return list.Items, nil
}

// Requests turns the result of a look-up into work for a controller. An event
// handler has no way to return an error, and a started cache gives none.
func Requests[T any, P interface {
	*T
	client.Object
}](items []T, _ error) []reconcile.Request {
	requests := make([]reconcile.Request, len(items))
	for i := range items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(P(&items[i]))
	}
	return requests
}

// Find returns a copy of an object, or nil if there is none.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey) (*T, error) {
	object := new(T)
	if err := reader.Get(ctx, key, P(object)); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}
