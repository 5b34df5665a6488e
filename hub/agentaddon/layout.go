package agentaddon

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// currentLayout is the layout of this version's agent.
const currentLayout = 2

// layouts render the manifests around an agent's image. A layout that has been
// released is frozen, as any change to it would restart agents across a fleet
// when its hub is upgraded: add another instead. Each has a Deployment named
// after the agent, with v1alpha1.AgentVersionAnnotation.
var layouts = map[int32]func(renderInput) []runtime.Object{1: layout1, 2: layout2}

// ocmNamespace is what the API server fills into an AddOnDeploymentConfig that
// sets no agentInstallNamespace.
const ocmNamespace = "open-cluster-management-agent-addon"

// renderInput is all that a cluster's manifests depend on.
type renderInput struct {
	cluster string
	version v1alpha1.Version
	release v1alpha1.AgentDelivery
	config  addonv1beta1.AddOnDeploymentConfigSpec
}

func render(t renderInput) ([]runtime.Object, error) {
	if err := checkLayout(t.version, t.release); err != nil {
		return nil, err
	}
	return layouts[t.release.Layout](t), nil
}

func checkLayout(v v1alpha1.Version, release v1alpha1.AgentDelivery) error {
	if layouts[release.Layout] == nil {
		return fmt.Errorf("%s %s has layout %d, which this hub does not know. Nothing was changed: upgrade the hub first",
			v1alpha1.AgentName, v, release.Layout)
	}
	return nil
}

// installNamespace returns where an agent runs. OCM's default counts as not set,
// or adding a config for a proxy would move the agent away from its records.
func installNamespace(config addonv1beta1.AddOnDeploymentConfigSpec) string {
	if namespace := config.AgentInstallNamespace; namespace != "" && namespace != ocmNamespace {
		return namespace
	}
	return v1alpha1.DefaultNamespace
}
