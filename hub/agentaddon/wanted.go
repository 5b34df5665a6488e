package agentaddon

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
)

// configured reports whether OCM has said which configs an add-on gets.
func configured(addOn *addonv1beta1.ManagedClusterAddOn) bool {
	return meta.IsStatusConditionTrue(addOn.Status.Conditions, addonv1beta1.ManagedClusterAddOnConditionConfigured)
}

// wanted returns a cluster's AddOnDeploymentConfig, which is empty if it has none.
func (c *configStore) wanted(ctx context.Context, addOn *addonv1beta1.ManagedClusterAddOn) (spec addonv1beta1.AddOnDeploymentConfigSpec, err error) {
	management, err := index.Find[addonv1beta1.ClusterManagementAddOn](ctx, c.client, client.ObjectKey{Name: addOn.Name})
	if err != nil {
		return spec, err
	}
	if management != nil {
		if management.Spec.InstallStrategy.Placements, err = c.placementsSelecting(ctx, management.Spec.InstallStrategy.Placements, addOn.Namespace); err != nil {
			return spec, err
		}
	}
	ref, err := configOf(addOn, management)
	if err != nil || ref == nil {
		return spec, err
	}
	if spec, err = c.cached(ref.Namespace, ref.Name); err != nil {
		return spec, fmt.Errorf("read the AddOnDeploymentConfig %s/%s: %w", ref.Namespace, ref.Name, err)
	}
	return spec, nil
}

// placementsSelecting returns those of the Placements that have configs and select a cluster.
func (c *configStore) placementsSelecting(ctx context.Context, placements []addonv1beta1.PlacementStrategy, cluster string) ([]addonv1beta1.PlacementStrategy, error) {
	var selecting []addonv1beta1.PlacementStrategy
	for _, placement := range placements {
		if len(placement.Configs) == 0 {
			continue
		}
		placed, err := index.Placed(ctx, c.client, v1alpha1.PlacementReference{Namespace: placement.Namespace, Name: placement.Name})
		if err != nil {
			return nil, err
		}
		if placed.Has(cluster) {
			selecting = append(selecting, placement)
		}
	}
	return selecting, nil
}

// configOf names the config that OCM has chosen for an add-on, if any. OCM notes
// that in a status which the cluster can write too, so a spec must name it as
// well: another cluster's config may hold a proxy's password.
func configOf(addOn *addonv1beta1.ManagedClusterAddOn, management *addonv1beta1.ClusterManagementAddOn) (*addonv1beta1.ConfigReferent, error) {
	named := slices.Clone(addOn.Spec.Configs)
	if management != nil {
		named = append(named, management.Spec.DefaultConfigs...)
		for _, placement := range management.Spec.InstallStrategy.Placements {
			named = append(named, placement.Configs...)
		}
	}
	for _, ref := range slices.Backward(addOn.Status.ConfigReferences) {
		if ref.ConfigGroupResource != configKind || ref.DesiredConfig == nil {
			continue
		}
		chosen := ref.DesiredConfig.ConfigReferent
		if !slices.Contains(named, addonv1beta1.AddOnConfig{ConfigGroupResource: configKind, ConfigReferent: chosen}) {
			return nil, fmt.Errorf("use the AddOnDeploymentConfig %s/%s, which the ManagedClusterAddOn's status names and no spec does. If this lasts, check OCM's add-on manager",
				chosen.Namespace, chosen.Name)
		}
		return &chosen, nil
	}
	return nil, nil
}
