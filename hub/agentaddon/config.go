package agentaddon

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// configSpec is a configuration of the agent.
type configSpec = addonv1beta1.AddOnDeploymentConfigSpec

// knownConfigs are the configurations that a decision about one cluster may need.
type knownConfigs struct {
	cluster  string
	releases policy.ReleaseSet
	specs    map[v1alpha1.AgentConfigID]configSpec
}

// add makes a configuration known, without the parts that the agent ignores.
func (k knownConfigs) add(spec configSpec) v1alpha1.AgentConfigID {
	spec.CustomizedVariables, spec.AgentInstallNamespace = nil, installNamespace(spec)
	id := v1alpha1.NoAgentConfig
	if sum := digest(spec); sum != digest(configSpec{AgentInstallNamespace: v1alpha1.DefaultNamespace}) {
		id = v1alpha1.AgentConfigID(v1alpha1.AgentConfigPrefix + sum)
	}
	k.specs[id] = spec
	return id
}

// track returns the order's configurations once they have taken in the wanted
// one. It never selects anything that would change the cluster: that is for the pin.
func (k knownConfigs) track(s snapshot) v1alpha1.AgentConfigs {
	spec, wanted := &s.order.Spec, k.add(*s.wanted)
	configs := spec.Selection.AgentConfigs
	if configs.Wanted == "" {
		// The order is new, or was made by a hub that did not follow configurations.
		running := wanted
		if release := k.release(s.deployed.version); release != nil && !k.isDeployed(wanted, s.deployed) {
			running = k.add(configIn(s.work, *release))
		}
		configs = v1alpha1.AgentConfigs{Ordered: running, Selected: running, Fallback: running}
		if s.failedBefore && len(s.order.Status.Attempts) == 0 {
			// The lost order had failed, and another request would try that again unasked.
			configs.Ordered = wanted
		}
	}
	// An edit that leaves the pod as it is makes no request.
	orWanted := func(id v1alpha1.AgentConfigID, v v1alpha1.Version) v1alpha1.AgentConfigID {
		if pod := k.pod(v, id); pod != "" && pod == k.pod(v, wanted) {
			return wanted
		}
		return id
	}
	return v1alpha1.AgentConfigs{
		Wanted:   wanted,
		Ordered:  orWanted(configs.Ordered, spec.Version),
		Selected: orWanted(configs.Selected, spec.Selection.Version),
		Fallback: orWanted(configs.Fallback, spec.Selection.Fallback),
	}
}

// isDeployed reports whether a cluster's work has a configuration. Without the
// work's release nothing can be rendered, so no difference can be applied either.
func (k knownConfigs) isDeployed(id v1alpha1.AgentConfigID, d workSummary) bool {
	return k.release(d.version) == nil || k.pod(d.version, id) == d.pod
}

// release returns a version's delivery, or nil.
func (k knownConfigs) release(v v1alpha1.Version) *v1alpha1.AgentDelivery {
	if release := k.releases.Release(v); release != nil {
		return release.Spec.Agent
	}
	return nil
}

// pod returns the podDigest of a version under a configuration, or "" if they cannot be rendered.
func (k knownConfigs) pod(v v1alpha1.Version, id v1alpha1.AgentConfigID) string {
	config, known := k.specs[id]
	release := k.release(v)
	if !known || release == nil {
		return ""
	}
	objects, _ := render(renderInput{cluster: k.cluster, version: v, release: *release, config: config}) // an unknown layout gives no objects
	for _, object := range objects {
		if deployment, ok := object.(*appsv1.Deployment); ok {
			return podDigest(deployment)
		}
	}
	return ""
}

// podDigest changes whenever a Deployment would replace the agent's pod.
func podDigest(deployment *appsv1.Deployment) string {
	return digest(deployment.Spec.Template)
}

func digest[T configSpec | corev1.PodTemplateSpec](value T) string {
	data, _ := json.Marshal(value) // API types always encode
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:16])
}

// configIn returns a configuration under which a release renders a work. It gives
// a step its way back when the hub has no note of what is deployed.
func configIn(work *workv1.ManifestWork, release v1alpha1.AgentDelivery) configSpec {
	deployment := manifestOf[appsv1.Deployment](work, "Deployment")
	pod := deployment.Spec.Template.Spec
	config := configSpec{
		AgentInstallNamespace: deployment.Namespace,
		NodePlacement:         &addonv1beta1.NodePlacement{NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations},
		ProxyConfig:           addonv1beta1.ProxyConfig{CABundle: manifestOf[corev1.ConfigMap](work, "ConfigMap").BinaryData["ca.crt"]},
	}
	for _, container := range pod.Containers {
		if container.Image != release.Image {
			config.Registries = []addonv1beta1.ImageMirror{{Source: release.Image, Mirror: container.Image}}
		}
		config.ResourceRequirements = []addonv1beta1.ContainerResourceRequirements{{ContainerID: "*:*:*", Resources: container.Resources}}
		for _, variable := range container.Env {
			switch variable.Name {
			case "HTTP_PROXY":
				config.ProxyConfig.HTTPProxy = variable.Value
			case "HTTPS_PROXY":
				config.ProxyConfig.HTTPSProxy = variable.Value
			case "NO_PROXY":
				// The last entry is the cluster's own API server, which the layout adds.
				config.ProxyConfig.NoProxy = variable.Value[:max(strings.LastIndex(variable.Value, ","), 0)]
			}
		}
	}
	return config
}

// configIDs lists the configurations that an order names, each once.
func configIDs(configs v1alpha1.AgentConfigs) []v1alpha1.AgentConfigID {
	ids := []v1alpha1.AgentConfigID{configs.Wanted, configs.Ordered, configs.Selected, configs.Fallback}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id v1alpha1.AgentConfigID) bool { return id == "" })
}
