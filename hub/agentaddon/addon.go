package agentaddon

import (
	"context"
	"errors"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"open-cluster-management.io/addon-framework/pkg/agent"
	"open-cluster-management.io/addon-framework/pkg/utils"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	worklisters "open-cluster-management.io/api/client/work/listers/work/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
)

// configKind is the one kind of config that the agent takes.
var configKind = addonv1beta1.ConfigGroupResource{Group: addonv1beta1.GroupName, Resource: string(v1alpha1.ConfigDeployment)}

// addOn answers addon-framework's questions about the agent.
type addOn struct {
	client  client.Client
	live    client.Reader
	works   worklisters.ManifestWorkLister
	configs *configStore
}

func (a *addOn) GetAgentAddonOptions() agent.AgentAddonOptions {
	return agent.AgentAddonOptions{
		AddonName:             v1alpha1.AgentName,
		SupportedConfigGVRs:   []schema.GroupVersionResource{utils.AddOnDeploymentConfigGVR},
		ManifestConfigs:       feedbackRules,
		HealthProber:          &agent.HealthProber{Type: agent.HealthProberTypeWork, WorkProber: &agent.WorkHealthProber{HealthChecker: a.checkHealth}},
		AgentInstallNamespace: a.namespace,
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

// namespace tells OCM where to put the agent's credentials. They move with the
// agent, and not with an edit that has yet to be applied.
func (a *addOn) namespace(ctx context.Context, addOn *addonv1beta1.ManagedClusterAddOn) (string, error) {
	order, err := index.Find[v1alpha1.AddOnOrder](ctx, a.client, keyOf(addOn.Namespace))
	if err != nil {
		return "", err
	}
	if id := selectedConfig(order); id != "" {
		config, err := a.configs.read(ctx, id)
		return installNamespace(config), err
	}
	if running := readWork(workOf(a.works, addOn.Namespace)); running.namespace != "" {
		return running.namespace, nil
	}
	config, err := a.configs.wanted(ctx, addOn)
	return installNamespace(config), err
}

// Manifests renders the release and the configuration that are selected for a cluster.
// Returning nothing, or an error, leaves the cluster's ManifestWork as it is.
func (a *addOn) Manifests(ctx context.Context, cluster *clusterv1.ManagedCluster, addOn *addonv1beta1.ManagedClusterAddOn) ([]runtime.Object, error) {
	order, err := index.Find[v1alpha1.AddOnOrder](ctx, a.client, keyOf(cluster.Name))
	if err != nil || selectedConfig(order) == "" {
		return nil, err
	}
	if workOf(a.works, cluster.Name) == nil && !configured(addOn) {
		return nil, nil
	}
	releases, err := index.ReleaseSet(ctx, a.client, v1alpha1.AgentName)
	if err != nil {
		return nil, err
	}
	release := releases.Release(selected(order))
	if release == nil {
		return nil, fmt.Errorf("%s %s has no AddOnRelease: create it, or pin another version", v1alpha1.AgentName, selected(order))
	}
	config, err := a.configs.read(ctx, selectedConfig(order))
	if err != nil {
		return nil, err
	}
	return render(renderInput{cluster: cluster.Name, version: selected(order), release: *release.Spec.Agent, config: config})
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

// selectedConfig returns the configuration to deploy, or "" to change nothing.
func selectedConfig(order *v1alpha1.AddOnOrder) v1alpha1.AgentConfigID {
	if selected(order) == "" {
		return ""
	}
	return order.Spec.Selection.AgentConfigs.Selected
}
