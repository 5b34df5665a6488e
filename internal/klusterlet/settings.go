package klusterlet

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Settings are the chart's values that give a klusterlet as it ran when it was adopted. They stay on the
// cluster, hold no secret, and lie under all the values from the hub. Records store them, so later agents must read their JSON.
type Settings struct {
	// Values are for every version.
	Values *runtime.RawExtension `json:"values,omitempty"`
	// Images name the images that ran. They are for the version ImagesFor alone, so that none stays through an upgrade.
	Images    *runtime.RawExtension `json:"images,omitempty"`
	ImagesFor v1alpha1.Version      `json:"imagesFor,omitempty"`
}

// notCarried are the values that name an image's version, and those from which the chart makes Secrets. The
// Secrets stay as they are: applying an old bootstrap kubeconfig again could undo a move to another hub.
var notCarried = []v1alpha1.ValuePath{
	"images.tag", "images.overrides", "images.imageCredentials",
	"bootstrapHubKubeConfig", "multiHubBootstrapHubKubeConfigs", "grpcConfig", "externalManagedKubeConfig",
}

// Carried returns those values of a Helm release that an adoption must not lose.
func Carried(installed values.Values) values.Values {
	_, rest := values.Split(installed, notCarried)
	return rest
}

// Installation is what is known about a klusterlet beside its objects.
type Installation struct {
	// ByHelm is true if it has a Helm release, and Values are then that release's.
	ByHelm bool
	Values values.Values
	// Version is what the pin or that release says it is. It may be empty.
	Version v1alpha1.Version
}

// Derive returns the settings of a klusterlet that nothing refuses.
func (r *Running) Derive(installed Installation) *Settings {
	settings := &Settings{}
	var derived values.Values
	if installed.ByHelm {
		derived = Carried(installed.Values)
		_, derived = values.Split(derived, derived.SecretLooking())
	} else if len(r.Operators) > 0 {
		derived = operatorValues(&r.Operators[0])
	}

	spec, _, _ := unstructured.NestedMap(r.Klusterlets[0].Object, "spec")
	derived = values.Merge(derived, pick(spec, "priorityClassName"))
	derived = values.Merge(derived, values.Values{"klusterlet": map[string]any(
		pick(spec, "externalServerURLs", "resourceRequirement", "nodePlacement", "registrationConfiguration", "workConfiguration"))})

	if len(r.Operators) > 0 {
		operator := operatorImage(&r.Operators[0])
		if registry := parseImage(operator).registry; registry != "" {
			derived = values.Merge(derived, values.Values{"images": map[string]any{"registry": registry}})
		}
		k := Decode(&r.Klusterlets[0])
		settings.Images = imageValues(operator, k.Spec.RegistrationImagePullSpec, k.Spec.WorkImagePullSpec).Raw()
		settings.ImagesFor = r.Version(installed.Version)
	}
	settings.Values = derived.Raw()
	return settings
}

// pick returns those of an object's fields that it has, and that are not empty maps.
func pick(object map[string]any, keys ...string) values.Values {
	picked := values.Values{}
	for _, key := range keys {
		if fields, isMap := object[key].(map[string]any); object[key] != nil && (!isMap || len(fields) > 0) {
			picked[key] = object[key]
		}
	}
	return picked
}

func operatorValues(operator *unstructured.Unstructured) values.Values {
	pod, _, _ := unstructured.NestedMap(operator.Object, "spec", "template", "spec")
	container := operatorContainer(operator)
	derived := values.Merge(pick(pod, "affinity", "nodeSelector", "tolerations"), pick(container, "resources", "securityContext"))
	derived["images"] = map[string]any(pick(container, "imagePullPolicy"))
	if context := pod["securityContext"]; context != nil {
		derived["podSecurityContext"] = context
	}
	if replicas, found, _ := unstructured.NestedInt64(operator.Object, "spec", "replicas"); found {
		derived["replicaCount"] = replicas
	}
	if args, _, _ := unstructured.NestedStringSlice(container, "args"); slices.Contains(args, "--enable-sync-labels") {
		derived["enableSyncLabels"] = true
	}
	return derived
}

// imageValues names three images by their common tag if the chart can, and otherwise one by one.
func imageValues(operator, registration, work string) values.Values {
	name := parseImage(operator)
	usual := func(image, repository string) bool { return image == name.registry+"/"+repository+":"+name.tag }
	if usual(operator, "registration-operator") && usual(registration, "registration") && usual(work, "work") {
		return values.Values{"images": map[string]any{"tag": name.tag}}
	}
	return values.Values{"images": map[string]any{"overrides": map[string]any{"operatorImage": operator, "registrationImage": registration, "workImage": work}}}
}

// Values returns the values that lie under the hub's at a version. Those that identify the cluster are read from the
// Klusterlet each time, since the chart's defaults would give it another name or mode. Nothing may refuse the klusterlet.
func (r *Running) Values(settings *Settings, at v1alpha1.Version) values.Values {
	under, _ := values.FromRaw(settings.Values) // Derive wrote both
	if version.Same(at, settings.ImagesFor) {
		images, _ := values.FromRaw(settings.Images)
		under = values.Merge(under, images)
	}
	k := Decode(&r.Klusterlets[0])
	return values.Merge(under, values.Values{"klusterlet": map[string]any{
		"name": k.Name, "namespace": k.Spec.Namespace, "clusterName": k.Spec.ClusterName, "mode": string(k.Spec.DeployOption.Mode),
	}})
}
