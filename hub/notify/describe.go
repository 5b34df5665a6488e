package notify

import (
	"cmp"
	"context"
	"slices"

	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/message"
)

// The cluster claims that an event carries.
const (
	claimID       = "id.k8s.io"
	claimPlatform = "platform.open-cluster-management.io"
	claimProduct  = "product.open-cluster-management.io"
	claimRegion   = "region.open-cluster-management.io"

	maxClaimBytes = 256
)

// describe returns the event with what other objects say about its cluster and
// releases. What has been deleted since is left out.
func describe(ctx context.Context, cache client.Reader, e event) event {
	release := func(addOn string, version v1alpha1.Version) *v1alpha1.AddOnRelease {
		releases, _ := index.ReleaseSet(ctx, cache, addOn) // a cache fails only as the hub stops
		return releases.Release(version)
	}
	if e.Rollout != nil {
		data := *e.Rollout
		data.Targets = slices.Clone(data.Targets)
		for i, target := range data.Targets {
			if found := release(target.AddOn, target.ToVersion); found != nil {
				data.Targets[i].Release = found.Name
			}
		}
		e.Rollout = &data
		return e
	}
	data := *e.Attempt
	if found := release(data.AddOn, cmp.Or(data.ToVersion, data.FromVersion)); found != nil {
		data.Release = found.Name
		if found.Spec.Helm != nil {
			data.HelmRelease = cmp.Or(data.HelmRelease, found.Spec.Site().Location.ReleaseName)
		}
	}
	if cluster, _ := index.Find[clusterv1.ManagedCluster](ctx, cache, client.ObjectKey{Name: data.managedCluster().Name}); cluster != nil {
		if data.ManagementCluster != nil {
			data.ManagementCluster = new(describeCluster(cluster))
		} else {
			data.Cluster = describeCluster(cluster)
		}
	}
	e.Attempt = &data
	return e
}

func describeCluster(cluster *clusterv1.ManagedCluster) clusterData {
	claims := map[string]string{}
	for _, claim := range cluster.Status.ClusterClaims {
		claims[claim.Name] = message.Truncate(claim.Value, maxClaimBytes)
	}
	return clusterData{
		Name: cluster.Name,
		ID:   cmp.Or(claims[claimID], string(cluster.UID)),
		Infrastructure: infrastructure{
			Platform: claims[claimPlatform], Product: claims[claimProduct], Region: claims[claimRegion],
			KubernetesVersion: message.Truncate(cluster.Status.Version.Kubernetes, maxClaimBytes),
		},
	}
}

func describeWorkloadCluster(cluster *v1alpha1.WorkloadIdentity) clusterData {
	return clusterData{
		Namespace: cluster.Namespace, Name: cluster.Name, ID: cluster.ID,
		Infrastructure: infrastructure{Platform: cluster.Platform, Region: cluster.Region, KubernetesVersion: cluster.KubernetesVersion},
	}
}
