package ocmconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	addonv1alpha1 "open-cluster-management.io/api/addon/v1alpha1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
)

// The variables that OCM itself gives a template. It also sets them in each container.
const (
	hubKubeconfigVariable    = "HUB_KUBECONFIG"
	clusterNameVariable      = "CLUSTER_NAME"
	installNamespaceVariable = "INSTALL_NAMESPACE"
)

// defaultNamespace is where OCM puts what it adds to a template, unless a config names another.
const defaultNamespace = "open-cluster-management-agent-addon"

// Rendering is all that OCM renders a template from.
type Rendering struct {
	Template addonv1alpha1.AddOnTemplateSpec
	// Config is empty if the cluster has no AddOnDeploymentConfig.
	Config  addonv1beta1.AddOnDeploymentConfigSpec
	Cluster string
	// ClusterRegistries is the ManagedCluster's annotation that overrides images, if it has one.
	ClusterRegistries string
}

// Objects returns what OCM 1.3 puts into the add-on's ManifestWorks. An error means that OCM
// fails too. It quotes no manifest and no variable, since those may be secret.
func (r Rendering) Objects() ([]*unstructured.Unstructured, error) {
	mirrors, err := r.mirrors()
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	variables := r.variables()
	for i, manifest := range r.Template.AgentSpec.Workload.Manifests {
		o, err := substitute(string(manifest.Raw), variables)
		if err == nil {
			err = r.completeWorkload(o, mirrors)
		}
		if err == nil {
			err = moveToNamespace(o, r.Config.AgentInstallNamespace)
		}
		if err != nil {
			return nil, fmt.Errorf("manifest %d of the template, a %s: %w", i+1, headerOf(manifest).Kind, err)
		}
		if !isPreDeleteHook(o) {
			objects = append(objects, o)
		}
	}
	if bundle := r.Config.ProxyConfig.CABundle; len(bundle) > 0 {
		objects = append(objects, r.proxyCAConfigMap(bundle))
	}
	return objects, nil
}

// variables returns the value of each. A config may replace the path of the hub's kubeconfig, and neither of OCM's other two.
func (r Rendering) variables() map[string]string {
	variables := map[string]string{}
	if r.Template.Registration != nil {
		variables[hubKubeconfigVariable] = hubKubeconfigFolder + "/kubeconfig"
	}
	for _, v := range r.Config.CustomizedVariables {
		variables[v.Name] = v.Value
	}
	variables[clusterNameVariable] = r.Cluster
	if r.Config.AgentInstallNamespace != "" {
		variables[installNamespaceVariable] = r.Config.AgentInstallNamespace
	}
	return variables
}

// mirrors returns the config's overrides of images, or else the cluster's.
func (r Rendering) mirrors() ([]addonv1beta1.ImageMirror, error) {
	var annotation struct {
		Registries []addonv1beta1.ImageMirror `json:"registries"`
	}
	if r.ClusterRegistries != "" && json.Unmarshal([]byte(r.ClusterRegistries), &annotation) != nil {
		return nil, fmt.Errorf("the ManagedCluster's annotation %s is not JSON with a list of registries", clusterv1.ClusterImageRegistriesAnnotationKey)
	}
	if r.Config.Registries != nil {
		return r.Config.Registries, nil
	}
	return annotation.Registries, nil
}

// substitute replaces each {{NAME}} in a manifest's JSON. Like OCM it escapes nothing, and an unknown name gives nothing.
func substitute(manifest string, variables map[string]string) (*unstructured.Unstructured, error) {
	var text strings.Builder
	for {
		before, rest, opened := strings.Cut(manifest, "{{")
		text.WriteString(before)
		if !opened {
			break
		}
		name, after, closed := strings.Cut(rest, "}}")
		if !closed {
			return nil, errors.New("it has {{ with no }} after it")
		}
		text.WriteString(variables[name])
		manifest = after
	}
	o := &unstructured.Unstructured{}
	if o.UnmarshalJSON([]byte(text.String())) != nil {
		return nil, errors.New("it is not valid JSON once its variables are put in. OCM escapes no quote, backslash or line break in a value")
	}
	return o, nil
}

// completeWorkload makes OCM's changes to the pods of a Deployment or a DaemonSet. It changes no other kind.
func (r Rendering) completeWorkload(o *unstructured.Unstructured, mirrors []addonv1beta1.ImageMirror) (err error) {
	var (
		typed    runtime.Object
		pod      *corev1.PodSpec
		resource string
	)
	switch gvk := o.GroupVersionKind(); {
	case gvk.Group == appsv1.GroupName && gvk.Kind == "Deployment":
		deployment := &appsv1.Deployment{}
		typed, pod, resource = deployment, &deployment.Spec.Template.Spec, "deployments"
	case gvk.Group == appsv1.GroupName && gvk.Kind == "DaemonSet":
		set := &appsv1.DaemonSet{}
		typed, pod, resource = set, &set.Spec.Template.Spec, "daemonsets"
	default:
		return nil
	}
	if fits := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed) == nil; !fits {
		return nil // OCM hands it on as it is, and the dry run says what is wrong
	}
	if err := r.completePod(pod, resource+":"+o.GetName(), mirrors); err != nil {
		return err
	}
	o.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return err
}

// moveToNamespace puts an object into a config's install namespace, if there is one.
// That also renames every Namespace, and moves every subject of a binding.
func moveToNamespace(o *unstructured.Unstructured, namespace string) error {
	if namespace == "" {
		return nil
	}
	if o.GetNamespace() != "" {
		o.SetNamespace(namespace)
	}
	switch o.GetKind() {
	case "Namespace":
		o.SetName(namespace)
	case "RoleBinding", "ClusterRoleBinding":
		field, present := o.Object["subjects"]
		if !present {
			return errors.New("it has no subjects, which OCM needs in order to move them to the install namespace")
		}
		subjects, _ := field.([]any)
		for _, item := range subjects {
			if subject, ok := item.(map[string]any); ok {
				subject["namespace"] = namespace
			}
		}
	}
	return nil
}

// isPreDeleteHook reports whether OCM keeps an object back until the add-on is deleted.
func isPreDeleteHook(o *unstructured.Unstructured) bool {
	_, labelled := o.GetLabels()[addonv1beta1.AddonPreDeleteHookAnnotationKey]
	_, annotated := o.GetAnnotations()[addonv1beta1.AddonPreDeleteHookAnnotationKey]
	return (labelled || annotated) && slices.Contains([]string{"Job", "Pod"}, o.GetKind())
}
