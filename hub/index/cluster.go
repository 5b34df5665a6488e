package index

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// Surroundings returns, for a pin's key, its cluster's Kubernetes version and its
// add-on's fleet-wide settings. Each is empty if its object is missing.
func Surroundings(ctx context.Context, reader client.Reader, key client.ObjectKey) (kubernetes string, settings v1alpha1.AddOnCatalogSpec, err error) {
	var (
		cluster clusterv1.ManagedCluster
		catalog v1alpha1.AddOnCatalog
	)
	if err = client.IgnoreNotFound(reader.Get(ctx, client.ObjectKey{Name: key.Namespace}, &cluster)); err == nil {
		err = client.IgnoreNotFound(reader.Get(ctx, client.ObjectKey{Name: key.Name}, &catalog))
	}
	return cluster.Status.Version.Kubernetes, catalog.Spec, err
}

// Neighbours returns the other add-ons on the cluster of a pin's key.
func Neighbours(ctx context.Context, cache client.Reader, key client.ObjectKey) (policy.Neighbours, error) {
	pins, err := ClusterPins(ctx, cache, key.Namespace)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(pins, func(a, b v1alpha1.AddOnPin) int { return strings.Compare(a.Name, b.Name) })
	var neighbours policy.Neighbours
	for i := range pins {
		pin := &pins[i]
		if pin.Name == key.Name {
			continue
		}
		offer, err := Offer(ctx, cache, pin.Name)
		if err != nil {
			return nil, err
		}
		neighbours = append(neighbours, policy.Neighbour{Pin: pin, Current: offer.Release(pin.Status.CurrentVersion), Desired: offer.Release(pin.Spec.DesiredVersion)})
	}
	return neighbours, nil
}

// Placed returns the clusters that a Placement's decisions name.
func Placed(ctx context.Context, reader client.Reader, ref v1alpha1.PlacementReference) (sets.Set[string], error) {
	var pages clusterv1beta1.PlacementDecisionList
	if err := reader.List(ctx, &pages, client.InNamespace(ref.Namespace), client.MatchingLabels{clusterv1beta1.PlacementLabel: ref.Name}); err != nil {
		return nil, fmt.Errorf("read the decisions of the Placement %s/%s: %w", ref.Namespace, ref.Name, err)
	}
	clusters := sets.New[string]()
	for _, page := range pages.Items {
		for _, decision := range page.Status.Decisions {
			clusters.Insert(decision.ClusterName)
		}
	}
	return clusters, nil
}
