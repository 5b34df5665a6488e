package index

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// Clusters returns the managed clusters that are not being deleted, in order of name.
func Clusters(ctx context.Context, cache client.Reader) ([]*clusterv1.ManagedCluster, error) {
	var list clusterv1.ManagedClusterList
	if err := cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list clusters: %w", err)
	}
	clusters := make([]*clusterv1.ManagedCluster, 0, len(list.Items))
	for i := range list.Items {
		if c := &list.Items[i]; c.DeletionTimestamp == nil {
			clusters = append(clusters, c)
		}
	}
	slices.SortFunc(clusters, func(a, b *clusterv1.ManagedCluster) int { return strings.Compare(a.Name, b.Name) })
	return clusters, nil
}

// ClusterAndCatalog returns, for a pin's key, its add-on's releases and settings and its
// cluster's Kubernetes version. Each is empty if its object is missing.
func ClusterAndCatalog(ctx context.Context, cache client.Reader, key client.ObjectKey) (plan.ClusterAndCatalog, error) {
	releases, err := Releases(ctx, cache, key.Name)
	if err != nil {
		return plan.ClusterAndCatalog{}, err
	}
	return clusterAndCatalog(ctx, cache, key, releases)
}

// LiveClusterAndCatalog is ClusterAndCatalog as the API server has them now.
func LiveClusterAndCatalog(ctx context.Context, live client.Reader, key client.ObjectKey) (plan.ClusterAndCatalog, error) {
	releases, err := LiveReleases(ctx, live, key.Name)
	if err != nil {
		return plan.ClusterAndCatalog{}, err
	}
	return clusterAndCatalog(ctx, live, key, releases)
}

func clusterAndCatalog(ctx context.Context, reader client.Reader, key client.ObjectKey, releases []v1alpha1.AddOnRelease) (plan.ClusterAndCatalog, error) {
	var (
		cluster clusterv1.ManagedCluster
		catalog v1alpha1.AddOnCatalog
	)
	err := errors.Join(
		client.IgnoreNotFound(reader.Get(ctx, client.ObjectKey{Name: key.Namespace}, &cluster)),
		client.IgnoreNotFound(reader.Get(ctx, client.ObjectKey{Name: v1alpha1.BaseAddOn(key.Name)}, &catalog)),
	)
	return plan.ClusterAndCatalog{Releases: policy.NewReleaseSet(key.Name, releases), Kubernetes: cluster.Status.Version.Kubernetes, Catalog: policy.CatalogSettings(&catalog)}, err
}

// ClusterAddOns returns a cluster's pins, and a way to find the releases of any add-on.
func ClusterAddOns(ctx context.Context, cache client.Reader, cluster string) (pins []*v1alpha1.AddOnPin, releasesOf func(addOn string) policy.ReleaseSet, err error) {
	list, err := ClusterPins(ctx, cache, cluster)
	for i := range list {
		pins = append(pins, &list[i])
	}
	return pins, func(addOn string) policy.ReleaseSet {
		releases, _ := ReleaseSet(ctx, cache, addOn) // a cache that has started gives no error
		return releases
	}, err
}

// Proposal returns what [plan.Check] needs to know of an edit of a pin. together gives the
// versions to which other add-ons on the cluster move at the same time.
func Proposal(ctx context.Context, cache client.Reader, edited *v1alpha1.AddOnPin, together map[string]v1alpha1.Version) (plan.Proposal, error) {
	key := client.ObjectKeyFromObject(edited)
	stored, errPin := Find[v1alpha1.AddOnPin](ctx, cache, key)
	order, errOrder := Find[v1alpha1.AddOnOrder](ctx, cache, key)
	known, errKnown := ClusterAndCatalog(ctx, cache, key)
	pins, releasesOf, errPins := ClusterAddOns(ctx, cache, key.Namespace)
	return plan.Proposal{
		Input:  plan.Input{Pin: edited, Order: order, ClusterAndCatalog: known},
		Stored: stored, Neighbours: plan.SettledNeighbours(key.Name, pins, together, releasesOf),
	}, errors.Join(errPin, errOrder, errKnown, errPins)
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
