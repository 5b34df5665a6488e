package agentaddon

import (
	"context"
	"errors"
	"fmt"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"open-cluster-management.io/addon-framework/pkg/agent"
	"open-cluster-management.io/addon-framework/pkg/utils"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	worklisters "open-cluster-management.io/api/client/work/listers/work/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/index"
)

// configKind is the one kind of config that the agent takes.
var configKind = addonv1beta1.ConfigGroupResource{Group: addonv1beta1.GroupName, Resource: string(v1alpha1.ConfigDeployment)}

// addOn answers addon-framework's questions about the agent.
type addOn struct {
	client client.Client
	live   client.Reader
	works  worklisters.ManifestWorkLister
	// configs is the cache whose changes addon-framework follows, so it is never behind them.
	configs toolscache.GenericLister
}

func (a *addOn) GetAgentAddonOptions() agent.AgentAddonOptions {
	return agent.AgentAddonOptions{
		AddonName:           v1alpha1.AgentName,
		SupportedConfigGVRs: []schema.GroupVersionResource{utils.AddOnDeploymentConfigGVR},
		ManifestConfigs:     feedbackRules,
		HealthProber:        &agent.HealthProber{Type: agent.HealthProberTypeWork, WorkProber: &agent.WorkHealthProber{HealthChecker: a.checkHealth}},
		AgentInstallNamespace: func(ctx context.Context, addOn *addonv1beta1.ManagedClusterAddOn) (string, error) {
			config, err := a.config(ctx, addOn)
			return installNamespace(config), err
		},
		Registration: &agent.RegistrationOption{
			Configurations: func(_ context.Context, cluster *clusterv1.ManagedCluster, _ *addonv1beta1.ManagedClusterAddOn) ([]agent.RegistrationConfig, error) {
				return []agent.RegistrationConfig{&agent.KubeClientRegistration{User: agentUser(cluster.Name), Groups: []string{agentGroup(cluster.Name)}}}, nil
			},
			CSRApproveCheck: func(ctx context.Context, cluster *clusterv1.ManagedCluster, _ *addonv1beta1.ManagedClusterAddOn, csr *certificatesv1.CertificateSigningRequest) bool {
				err := checkRequest(cluster, csr)
				if err != nil {
					log.FromContext(ctx).Info("Leaving a certificate request unapproved", "request", csr.Name, "cluster", cluster.Name, "cause", err.Error())
				}
				return err == nil
			},
			PermissionConfig: a.bind,
		},
	}
}

// checkHealth gives the ManagedClusterAddOn its Available condition.
func (a *addOn) checkHealth(_ []agent.FieldResult, cluster *clusterv1.ManagedCluster, _ *addonv1beta1.ManagedClusterAddOn) error {
	if !readWork(workOf(a.works, cluster.Name)).ready() {
		return errors.New("the agent's pod is not ready: see the AddOnPin of the same name")
	}
	return nil
}

// Manifests renders the release that is selected for a cluster. Returning
// nothing, or an error, leaves the cluster's ManifestWork as it is.
func (a *addOn) Manifests(ctx context.Context, cluster *clusterv1.ManagedCluster, addOn *addonv1beta1.ManagedClusterAddOn) ([]runtime.Object, error) {
	order, err := index.Find[v1alpha1.AddOnOrder](ctx, a.client, keyOf(cluster.Name))
	if err != nil || selected(order) == "" {
		return nil, err
	}
	if workOf(a.works, cluster.Name) == nil && !configured(addOn) {
		return nil, nil
	}
	offer, err := index.Offer(ctx, a.client, v1alpha1.AgentName)
	if err != nil {
		return nil, err
	}
	release := offer.Release(selected(order))
	if release == nil {
		return nil, fmt.Errorf("%s %s has no AddOnRelease: create it, or pin another version", v1alpha1.AgentName, selected(order))
	}
	config, err := a.config(ctx, addOn)
	if err != nil {
		return nil, err
	}
	return render(target{cluster: cluster.Name, version: selected(order), release: *release.Spec.Agent, config: config})
}

// selected returns the version to deploy, or "" to change nothing. A selection
// for an attempt that the order knows nothing of has come back from a backup.
func selected(order *v1alpha1.AddOnOrder) v1alpha1.Version {
	if order == nil {
		return ""
	}
	if id := order.Spec.Selection.Attempt; id != "" && order.Status.Attempt(id) == nil {
		return ""
	}
	return order.Spec.Selection.Version
}

// configured reports whether OCM has said which configs an add-on gets.
func configured(addOn *addonv1beta1.ManagedClusterAddOn) bool {
	return meta.IsStatusConditionTrue(addOn.Status.Conditions, addonv1beta1.ManagedClusterAddOnConditionConfigured)
}

// config returns a cluster's AddOnDeploymentConfig, which is empty if it has none.
func (a *addOn) config(ctx context.Context, addOn *addonv1beta1.ManagedClusterAddOn) (spec addonv1beta1.AddOnDeploymentConfigSpec, err error) {
	management, err := index.Find[addonv1beta1.ClusterManagementAddOn](ctx, a.client, client.ObjectKey{Name: addOn.Name})
	if err != nil {
		return spec, err
	}
	if management != nil {
		if management.Spec.InstallStrategy.Placements, err = a.selecting(ctx, management.Spec.InstallStrategy.Placements, addOn.Namespace); err != nil {
			return spec, err
		}
	}
	ref, err := configOf(addOn, management)
	if err != nil || ref == nil {
		return spec, err
	}
	var config addonv1beta1.AddOnDeploymentConfig
	object, err := a.configs.ByNamespace(ref.Namespace).Get(ref.Name)
	if found, ok := object.(*unstructured.Unstructured); ok {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, &config)
	}
	if err != nil {
		return spec, fmt.Errorf("read the AddOnDeploymentConfig %s/%s: %w", ref.Namespace, ref.Name, err)
	}
	return config.Spec, nil
}

// selecting returns those of the Placements that have configs and select a cluster.
func (a *addOn) selecting(ctx context.Context, placements []addonv1beta1.PlacementStrategy, cluster string) ([]addonv1beta1.PlacementStrategy, error) {
	var selecting []addonv1beta1.PlacementStrategy
	for _, placement := range placements {
		if len(placement.Configs) == 0 {
			continue
		}
		placed, err := index.Placed(ctx, a.client, v1alpha1.PlacementReference{Namespace: placement.Namespace, Name: placement.Name})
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
			return nil, fmt.Errorf("the status names the AddOnDeploymentConfig %s/%s, and no spec does. If this lasts, check OCM's add-on manager",
				chosen.Namespace, chosen.Name)
		}
		return &chosen, nil
	}
	return nil, nil
}
