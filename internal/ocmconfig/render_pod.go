package ocmconfig

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	addonv1alpha1 "open-cluster-management.io/api/addon/v1alpha1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
)

// Where OCM mounts what it gives an add-on's containers.
const (
	managedFolder       = "/managed/"
	hubKubeconfigFolder = managedFolder + "hub-kubeconfig"
	proxyCAFolder       = managedFolder + "proxy-ca"
	proxyCAFile         = "ca-bundle.crt"
)

// completePod makes OCM's changes to a pod, in OCM's order. Init containers get none of them.
// workload is the start of a container's ID, such as deployments:proxy.
func (r Rendering) completePod(pod *corev1.PodSpec, workload string, mirrors []addonv1beta1.ImageMirror) error {
	variables := r.variables()
	if r.Template.Registration != nil {
		addVariable(pod, hubKubeconfigVariable, variables[hubKubeconfigVariable])
	}
	addVariable(pod, clusterNameVariable, r.Cluster)
	if namespace := r.Config.AgentInstallNamespace; namespace != "" {
		addVariable(pod, installNamespaceVariable, namespace)
	}
	if err := r.addCredentials(pod); err != nil {
		return err
	}
	// OCM disregards tolerations that come without a node selector.
	if placement := r.Config.NodePlacement; placement != nil && placement.NodeSelector != nil {
		pod.NodeSelector, pod.Tolerations = placement.NodeSelector, placement.Tolerations
	}
	r.addProxy(pod)
	for i := range pod.Containers {
		container := &pod.Containers[i]
		container.Image = mirrored(container.Image, mirrors)
		for _, requirement := range r.Config.ResourceRequirements {
			matches, err := namesContainer(requirement.ContainerID, workload+":"+container.Name)
			if err != nil {
				return err
			}
			if matches {
				container.Resources = requirement.Resources
			}
		}
	}
	return nil
}

func (r Rendering) addCredentials(pod *corev1.PodSpec) error {
	fromSecret := func(suffix string) corev1.VolumeSource {
		return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: r.Template.AddonName + "-" + suffix}}
	}
	for _, registration := range r.Template.Registration {
		switch registration.Type {
		case addonv1alpha1.RegistrationTypeKubeClient:
			addVolume(pod, "hub-kubeconfig", hubKubeconfigFolder, fromSecret("hub-kubeconfig"))
		case addonv1alpha1.RegistrationTypeCustomSigner:
			if registration.CustomSigner == nil {
				return errors.New("the template has a registration of the type CustomSigner with no customSigner")
			}
			signer := strings.ReplaceAll(registration.CustomSigner.SignerName, "/", "-")
			addVolume(pod, "cert-"+strings.ReplaceAll(signer, ".", "-"), managedFolder+signer, fromSecret(signer+"-client-cert"))
		}
	}
	return nil
}

func (r Rendering) addProxy(pod *corev1.PodSpec) {
	proxy := r.Config.ProxyConfig
	for _, v := range []corev1.EnvVar{{Name: "HTTP_PROXY", Value: proxy.HTTPProxy}, {Name: "HTTPS_PROXY", Value: proxy.HTTPSProxy}, {Name: "NO_PROXY", Value: proxy.NoProxy}} {
		if v.Value != "" {
			addVariable(pod, v.Name, v.Value)
			addVariable(pod, strings.ToLower(v.Name), v.Value)
		}
	}
	if len(proxy.CABundle) > 0 && proxy.HTTPProxy+proxy.HTTPSProxy+proxy.NoProxy != "" {
		addVariable(pod, "CA_BUNDLE_FILE_PATH", path.Join(proxyCAFolder, proxyCAFile))
		source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: r.proxyCAName()}}
		addVolume(pod, "proxy-ca-bundle", proxyCAFolder, corev1.VolumeSource{ConfigMap: source})
	}
}

func (r Rendering) proxyCAName() string { return r.Template.AddonName + "-proxy-ca" }

func (r Rendering) proxyCAConfigMap(bundle []byte) *unstructured.Unstructured {
	o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{proxyCAFile: string(bundle)}}}
	o.SetNamespace(cmp.Or(r.Config.AgentInstallNamespace, defaultNamespace))
	o.SetName(r.proxyCAName())
	return o
}

func addVariable(pod *corev1.PodSpec, name, value string) {
	for i := range pod.Containers {
		pod.Containers[i].Env = append(pod.Containers[i].Env, corev1.EnvVar{Name: name, Value: value})
	}
}

func addVolume(pod *corev1.PodSpec, name, folder string, source corev1.VolumeSource) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	for i := range pod.Containers {
		pod.Containers[i].VolumeMounts = append(pod.Containers[i].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: folder})
	}
}

// mirrored applies the last mirror that changes an image. One with no source keeps only the last part of the name.
func mirrored(image string, mirrors []addonv1beta1.ImageMirror) string {
	result := image
	for _, m := range mirrors {
		source, mirror := strings.TrimSuffix(m.Source, "/"), strings.TrimSuffix(m.Mirror, "/")
		rest, matches := strings.CutPrefix(image, source)
		changed := mirror + rest
		if source == "" {
			changed = strings.TrimPrefix(mirror+"/"+image[strings.LastIndex(image, "/")+1:], "/")
		}
		if matches && changed != image {
			result = changed
		}
	}
	return result
}

// namesContainer reports whether a containerID of a config matches a container's. OCM takes each of its parts but * for a regular expression.
func namesContainer(pattern, id string) (bool, error) {
	parts := strings.Split(pattern, ":")
	if len(parts) != 3 {
		return false, fmt.Errorf("the AddOnDeploymentConfig's containerID %q does not have three parts", pattern)
	}
	for i := range parts {
		if parts[i] == "*" {
			parts[i] = ".+"
		}
	}
	matches, _ := regexp.MatchString("^"+strings.Join(parts, ":")+"$", id) // OCM skips a malformed one
	return matches, nil
}
