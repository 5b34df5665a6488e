package klusterlet

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	operatorv1 "open-cluster-management.io/api/operator/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// HubVersion returns the version of OCM that a hub's ClusterManagers name, if there is just one. While its
// operator is still rolling a higher version out, the last answer stands.
func HubVersion(managers []unstructured.Unstructured, last v1alpha1.Version) v1alpha1.Version {
	var manager operatorv1.ClusterManager
	if len(managers) != 1 || runtime.DefaultUnstructuredConverter.FromUnstructured(managers[0].Object, &manager) != nil {
		return ""
	}
	named := VersionOf(manager.Spec.RegistrationImagePullSpec)
	changing := manager.Status.ObservedGeneration < manager.Generation || meta.IsStatusConditionTrue(manager.Status.Conditions, operatorv1.ConditionProgressing)
	if changing && last != "" && version.Lower(last, named) {
		return last
	}
	return named
}
