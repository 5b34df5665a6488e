// Package pinned lets an add-on that is built on addon-framework render the
// version that each cluster is pinned to.
//
// Each AddOnRelease of the add-on names an AddOnDeploymentConfig whose variable
// [VersionVariable] holds the release's version. Pinion puts that config on the
// ManagedClusterAddOn, and this package renders the manifests of that version.
// The manager needs no rights on Pinion's kinds.
//
// What is rendered depends on the cluster's config alone, so a manager that
// learns a new version changes no cluster. For a version that is absent or
// unknown nothing is rendered: the cluster keeps what it has, and its
// ManagedClusterAddOn and its pin say why.
package pinned

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"open-cluster-management.io/addon-framework/pkg/agent"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

// VersionVariable is the customized variable that holds the version.
const VersionVariable = v1alpha1.VersionVariable

// namedVersions bounds the versions that an error lists.
const namedVersions = 10

// The reasons for which nothing is rendered.
var (
	ErrNoVersion      = errors.New("the cluster has no version")
	ErrUnknownVersion = errors.New("the add-on's manager does not know the version")
)

var deploymentConfigs = schema.GroupVersionResource{Group: addonv1beta1.GroupName, Version: addonv1beta1.GroupVersion.Version, Resource: string(v1alpha1.ConfigDeployment)}

// Renderer renders one version. Every [agent.AgentAddon] is one.
type Renderer interface {
	Manifests(context.Context, *clusterv1.ManagedCluster, *addonv1beta1.ManagedClusterAddOn) ([]runtime.Object, error)
}

// Versions holds the renderer of each version, such as "1.2.0". Keep a version,
// and what it renders, unchanged for as long as it has an AddOnRelease.
type Versions map[string]Renderer

// ConfigGetter reads AddOnDeploymentConfigs, as the result of addon-framework's
// utils.NewAddOnDeploymentConfigGetter does.
type ConfigGetter interface {
	Get(ctx context.Context, namespace, name string) (*addonv1beta1.AddOnDeploymentConfig, error)
}

type addOn struct {
	options  agent.AgentAddonOptions
	configs  ConfigGetter
	versions map[v1alpha1.Version]Renderer
}

// New returns an add-on that renders each cluster's version. The options hold
// for all versions; New adds support for AddOnDeploymentConfigs to them, and
// has the framework wait until OCM has resolved a cluster's configs.
func New(options agent.AgentAddonOptions, configs ConfigGetter, versions Versions) (agent.AgentAddon, error) {
	if len(versions) == 0 || configs == nil {
		return nil, fmt.Errorf("the add-on %s needs a config getter and at least one version", options.AddonName)
	}
	a := &addOn{options: options, configs: configs, versions: map[v1alpha1.Version]Renderer{}}
	for text, renderer := range versions {
		v, err := version.Parse(text)
		switch {
		case err != nil:
			return nil, err
		case renderer == nil:
			return nil, fmt.Errorf("the version %s has no renderer", v)
		case a.versions[v] != nil:
			return nil, fmt.Errorf("the version %s is given twice: drop one spelling", v)
		}
		a.versions[v] = renderer
	}
	a.options.ConfigCheckEnabled = true
	if !slices.ContainsFunc(options.SupportedConfigGVRs, func(r schema.GroupVersionResource) bool {
		return r.GroupResource() == deploymentConfigs.GroupResource()
	}) {
		a.options.SupportedConfigGVRs = append(slices.Clone(options.SupportedConfigGVRs), deploymentConfigs)
	}
	return a, nil
}

func (a *addOn) GetAgentAddonOptions() agent.AgentAddonOptions { return a.options }

// Manifests fails rather than guess. On an error the framework leaves the
// cluster's ManifestWorks as they are.
func (a *addOn) Manifests(ctx context.Context, cluster *clusterv1.ManagedCluster, managed *addonv1beta1.ManagedClusterAddOn) ([]runtime.Object, error) {
	v, err := Version(ctx, a.configs, managed)
	if err != nil {
		return nil, err
	}
	renderer := a.versions[v]
	if renderer == nil {
		var known []string
		for _, v := range slices.Backward(slices.SortedFunc(maps.Keys(a.versions), version.Compare)) {
			known = append(known, string(v))
		}
		return nil, fmt.Errorf("%w %s, only %s: upgrade the manager, or pin one of those", ErrUnknownVersion, v, message.List(known, namedVersions))
	}
	return renderer.Manifests(ctx, cluster, managed)
}

// Version returns the version that a cluster is to run, without a leading "v".
// It reads the configs that the framework stamps on the ManifestWorks, so the
// stamp always tells which version they hold.
func Version(ctx context.Context, configs ConfigGetter, managed *addonv1beta1.ManagedClusterAddOn) (v1alpha1.Version, error) {
	var found v1alpha1.Version
	for _, ref := range managed.Status.ConfigReferences {
		if ref.Group != deploymentConfigs.Group || ref.Resource != deploymentConfigs.Resource || ref.DesiredConfig == nil {
			continue
		}
		name := ref.DesiredConfig.Namespace + "/" + ref.DesiredConfig.Name
		config, err := configs.Get(ctx, ref.DesiredConfig.Namespace, ref.DesiredConfig.Name)
		if err != nil {
			return "", fmt.Errorf("read the AddOnDeploymentConfig %s: %w", name, err)
		}
		for _, variable := range config.Spec.CustomizedVariables {
			if variable.Name != VersionVariable {
				continue
			}
			v, err := version.Parse(variable.Value)
			if err != nil {
				return "", fmt.Errorf("%s in the AddOnDeploymentConfig %s: %w", VersionVariable, name, err)
			}
			if found != "" && found != v {
				return "", fmt.Errorf("the cluster's AddOnDeploymentConfigs set %s to both %s and %s: set it in one", VersionVariable, found, v)
			}
			found = v
		}
	}
	if found == "" {
		return "", fmt.Errorf("%w: pin it, or give it an AddOnDeploymentConfig that sets %s", ErrNoVersion, VersionVariable)
	}
	return found, nil
}
