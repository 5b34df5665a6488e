package hub

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// prerequisites are the APIs that the hub cannot start without, each with what
// its absence means. The first that is missing is the one to report.
var prerequisites = []struct{ groupVersion, resource, advice string }{
	{"cluster.open-cluster-management.io/v1", "managedclusters",
		"this cluster is not an Open Cluster Management hub: install OCM 1.2 or later first ('clusteradm init')"},
	{"addon.open-cluster-management.io/v1beta1", "managedclusteraddons",
		"this hub's Open Cluster Management is older than 1.2: upgrade it first"},
	{"addon.open-cluster-management.io/v1beta1", "addondeploymentconfigs",
		"this hub's Open Cluster Management is too old: upgrade it first"},
	{"addon.open-cluster-management.io/v1alpha1", "addontemplates", "OCM's add-on management is not fully installed"},
	{"work.open-cluster-management.io/v1", "manifestworks", "OCM's work API is not installed"},
	{v1alpha1.GroupVersion.String(), "addonpins", "Pinion's CRDs are not installed: install its chart, or apply them"},
}

// checkPrerequisites gives one clear error where the controllers would each
// wait, for minutes, for caches that can never sync.
func checkPrerequisites(config *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return fmt.Errorf("connect to the hub cluster: %w", err)
	}
	for _, need := range prerequisites {
		served, err := client.ServerResourcesForGroupVersion(need.groupVersion)
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("connect to the hub cluster: %w", err)
		}
		if err != nil || !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == need.resource }) {
			return fmt.Errorf("%s (it does not serve %s in %s)", need.advice, need.resource, need.groupVersion)
		}
	}
	return nil
}
