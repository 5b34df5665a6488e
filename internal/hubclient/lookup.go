package hubclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/selector"
)

var clusterKind = clusterv1.SchemeGroupVersion.WithKind("ManagedCluster")

// Releases returns the releases of every add-on.
func (c *Client) Releases(ctx context.Context) ([]v1alpha1.AddOnRelease, error) {
	var list v1alpha1.AddOnReleaseList
	err := c.List(ctx, &list)
	return list.Items, err
}

// ReadableReleases is like Releases, but returns none to a user who may not read them.
// It lists them only once, for the commands that ask about each of many clusters.
func (c *Client) ReadableReleases(ctx context.Context) ([]v1alpha1.AddOnRelease, error) {
	if c.readableReleases == nil {
		releases, err := c.Releases(ctx)
		if IgnoreForbidden(err) != nil {
			return nil, err
		}
		c.readableReleases = &releases
	}
	return *c.readableReleases, nil
}

// ReleasesOf returns an add-on's releases, or an error if it has none.
func (c *Client) ReleasesOf(ctx context.Context, addOn string) ([]v1alpha1.AddOnRelease, error) {
	releases, err := c.Releases(ctx)
	if err != nil {
		return nil, err
	}
	known := sets.New[string]()
	for _, release := range releases {
		known.Insert(release.Spec.AddOn)
	}
	switch {
	case len(known) == 0:
		return nil, fmt.Errorf("unknown add-on %q: the hub has no releases yet, so start with pinion publish", addOn)
	case !known.Has(addOn):
		return nil, fmt.Errorf("unknown add-on %q: use one of %s, or publish it first", addOn, message.List(sets.List(known), maxNamed))
	}
	return slices.DeleteFunc(releases, func(r v1alpha1.AddOnRelease) bool { return r.Spec.AddOn != addOn }), nil
}

// CheckAddOn refuses an add-on without releases, if the user may read releases.
func (c *Client) CheckAddOn(ctx context.Context, addOn string) error {
	_, err := c.ReleasesOf(ctx, addOn)
	return IgnoreForbidden(err)
}

// ClusterLabels returns the labels of each cluster. It reads only their metadata, which is a small part of them.
func (c *Client) ClusterLabels(ctx context.Context) (map[string]map[string]string, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(clusterKind)
	err := c.List(ctx, &list)
	labels := make(map[string]map[string]string, len(list.Items))
	for _, cluster := range list.Items {
		labels[cluster.Name] = cluster.Labels
	}
	return labels, err
}

// ClusterNames returns the names of the clusters, sorted.
func (c *Client) ClusterNames(ctx context.Context) ([]string, error) {
	labels, err := c.ClusterLabels(ctx)
	return slices.Sorted(maps.Keys(labels)), err
}

// Cluster returns the metadata of a cluster, or an error that names the known ones.
func (c *Client) Cluster(ctx context.Context, name string) (*metav1.PartialObjectMetadata, error) {
	if name == "" {
		return nil, errors.New("the cluster's name is empty: give the name of a ManagedCluster")
	}
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		cluster := &metav1.PartialObjectMetadata{}
		cluster.SetGroupVersionKind(clusterKind)
		if err := c.Get(ctx, client.ObjectKey{Name: name}, cluster); !apierrors.IsNotFound(err) {
			return cluster, err
		}
	}
	if known, _ := c.ClusterNames(ctx); len(known) > 0 {
		return nil, fmt.Errorf("unknown cluster %q: use one of %s", name, message.List(known, maxNamed))
	}
	return nil, fmt.Errorf("unknown cluster %q: the hub has no ManagedCluster of that name", name)
}

// CheckClusters refuses a cluster that the hub does not manage, if the user may read ManagedClusters. Tenants may not.
func (c *Client) CheckClusters(ctx context.Context, names ...string) error {
	for _, name := range names {
		if _, err := c.Cluster(ctx, name); IgnoreForbidden(err) != nil {
			return err
		}
	}
	return nil
}

// SelectClusters returns the clusters that a selector matches now.
func (c *Client) SelectClusters(ctx context.Context, spec *v1alpha1.ClusterSelector) ([]clusterv1.ManagedCluster, error) {
	compiled, errs := selector.Compile(spec, field.NewPath("clusters"))
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	var list clusterv1.ManagedClusterList
	if err := c.List(ctx, &list); err != nil {
		return nil, err
	}
	clusters := slices.DeleteFunc(list.Items, func(cluster clusterv1.ManagedCluster) bool { return !compiled.Matches(cluster.Name, cluster.Labels) })
	if spec.PlacementRef == nil {
		return clusters, nil
	}
	placed, err := index.Placed(ctx, c, *spec.PlacementRef)
	return slices.DeleteFunc(clusters, func(cluster clusterv1.ManagedCluster) bool { return !placed.Has(cluster.Name) }), err
}

// Schedules returns every MaintenanceSchedule, compiled from a time on.
func (c *Client) Schedules(ctx context.Context, from time.Time) (schedules []*calendar.Schedule, err error) {
	var list v1alpha1.MaintenanceScheduleList
	err = c.List(ctx, &list)
	for i := range list.Items {
		schedules = append(schedules, calendar.Compile(&list.Items[i], from))
	}
	return schedules, err
}

// Rollouts returns every rollout, the newest first.
func (c *Client) Rollouts(ctx context.Context) ([]v1alpha1.AddOnRollout, error) {
	var list v1alpha1.AddOnRolloutList
	err := c.List(ctx, &list)
	slices.SortFunc(list.Items, func(a, b v1alpha1.AddOnRollout) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return list.Items, err
}

// RolloutNames returns the names of [Client.Rollouts].
func (c *Client) RolloutNames(ctx context.Context) ([]string, error) {
	rollouts, err := c.Rollouts(ctx)
	return namesOf(rollouts), err
}

// Rollout returns a rollout, or an error that names the known ones.
func (c *Client) Rollout(ctx context.Context, name string) (*v1alpha1.AddOnRollout, error) {
	rollout, err := index.Find[v1alpha1.AddOnRollout](ctx, c, client.ObjectKey{Name: name})
	if rollout != nil || err != nil {
		return rollout, err
	}
	if known, _ := c.RolloutNames(ctx); len(known) > 0 {
		return nil, fmt.Errorf("unknown rollout %q: use one of %s", name, message.List(known, maxNamed))
	}
	return nil, fmt.Errorf("unknown rollout %q: start one with pinion upgrade", name)
}

func namesOf[T any, P interface {
	*T
	metav1.Object
}](objects []T) (names []string) {
	for i := range objects {
		names = append(names, P(&objects[i]).GetName())
	}
	return names
}
