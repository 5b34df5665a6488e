package agentaddon

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// This file is frozen: see layouts.

const (
	layout1Container = "agent"
	layout1HubDir    = "/var/run/pinion/hub"
	layout1ProxyDir  = "/var/run/pinion/proxy"
	layout1CacheDir  = "/var/cache/pinion"
	layout1User      = int64(65532)
)

func layout1(t renderInput) []runtime.Object {
	const name = v1alpha1.AgentName
	namespace := installNamespace(t.config)
	labels := map[string]string{"app.kubernetes.io/name": name}
	kind := func(apiVersion, kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}
	}
	deployment := &appsv1.Deployment{
		TypeMeta: kind("apps/v1", "Deployment"),
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Labels: labels,
			Annotations: map[string]string{v1alpha1.AgentVersionAnnotation: string(t.version)},
		},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(1)),
			// Two agents would each take the other's steps for their own.
			Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: layout1Pod(t, namespace)},
		},
	}
	objects := []runtime.Object{
		&corev1.Namespace{
			TypeMeta: kind("v1", "Namespace"),
			// It holds the agent's records and users' Secrets.
			ObjectMeta: metav1.ObjectMeta{Name: namespace, Annotations: map[string]string{addonv1beta1.DeletionOrphanAnnotationKey: ""}},
		},
		&corev1.ServiceAccount{TypeMeta: kind("v1", "ServiceAccount"), ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}},
		&rbacv1.ClusterRoleBinding{
			TypeMeta:   kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}},
		},
		deployment,
	}
	if bundle := t.config.ProxyConfig.CABundle; len(bundle) > 0 {
		authority := &corev1.ConfigMap{
			TypeMeta:   kind("v1", "ConfigMap"),
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name + "-proxy-ca", Labels: labels},
			BinaryData: map[string][]byte{"ca.crt": bundle},
		}
		layout1Trust(&deployment.Spec.Template, authority)
		objects = append(objects, authority)
	}
	return objects
}

func layout1Pod(t renderInput, namespace string) corev1.PodSpec {
	pod := corev1.PodSpec{
		ServiceAccountName: v1alpha1.AgentName,
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(layout1User), RunAsGroup: new(layout1User),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		TerminationGracePeriodSeconds: new(int64(60)),
		Containers: []corev1.Container{{
			Name:            layout1Container,
			Image:           layout1Image(t.release.Image, t.config.Registries),
			ImagePullPolicy: corev1.PullIfNotPresent,
			Args: []string{
				"--cluster-name=" + t.cluster,
				"--release=" + string(t.version),
				"--namespace=" + namespace,
				"--hub-kubeconfig=" + layout1HubDir + "/kubeconfig",
				"--cache-dir=" + layout1CacheDir,
			},
			Env:       layout1Proxy(t.config.ProxyConfig),
			Resources: layout1Resources(t.config.ResourceRequirements),
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				ReadOnlyRootFilesystem:   new(true),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			VolumeMounts:             []corev1.VolumeMount{{Name: "hub", MountPath: layout1HubDir, ReadOnly: true}, {Name: "cache", MountPath: layout1CacheDir}},
		}},
		Volumes: []corev1.Volume{
			{Name: "hub", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: v1alpha1.AgentName + "-hub-kubeconfig"}}},
			{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		},
	}
	if placement := t.config.NodePlacement; placement != nil {
		pod.NodeSelector, pod.Tolerations = placement.NodeSelector, placement.Tolerations
	}
	return pod
}

// layout1Image applies the last mirror that matches. A mirror without a source matches every image.
// addon-framework's OverrideImage would let the source example/pin match example/pinion, and may change with its version.
func layout1Image(image string, mirrors []addonv1beta1.ImageMirror) string {
	for _, m := range slices.Backward(mirrors) {
		source, mirror := strings.TrimSuffix(m.Source, "/"), strings.TrimSuffix(m.Mirror, "/")
		if source == "" {
			return path.Join(mirror, path.Base(image))
		}
		if rest, ok := strings.CutPrefix(image, source); ok && (rest == "" || strings.ContainsAny(rest[:1], "/:@")) {
			return strings.TrimPrefix(mirror+rest, "/")
		}
	}
	return image
}

// layout1Resources applies the last requirements that match.
func layout1Resources(requirements []addonv1beta1.ContainerResourceRequirements) corev1.ResourceRequirements {
	for _, r := range slices.Backward(requirements) {
		matches := func(pattern, name string) bool {
			matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
			return matched
		}
		if slices.EqualFunc(strings.Split(r.ContainerID, ":"), []string{"deployments", v1alpha1.AgentName, layout1Container}, matches) {
			return r.Resources
		}
	}
	// Memory grows with the charts, so there is no limit that suits every fleet.
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("64Mi"),
	}}
}

func layout1Proxy(proxy addonv1beta1.ProxyConfig) []corev1.EnvVar {
	if proxy.HTTPProxy == "" && proxy.HTTPSProxy == "" {
		return nil
	}
	return []corev1.EnvVar{
		{Name: "HTTP_PROXY", Value: proxy.HTTPProxy},
		{Name: "HTTPS_PROXY", Value: proxy.HTTPSProxy},
		// The cluster's own API server is never behind the proxy.
		{Name: "NO_PROXY", Value: strings.TrimPrefix(proxy.NoProxy+",$(KUBERNETES_SERVICE_HOST)", ",")},
	}
}

// layout1Trust makes a pod trust a proxy's authority, and restart when that changes.
func layout1Trust(pod *corev1.PodTemplateSpec, authority *corev1.ConfigMap) {
	pod.Annotations = map[string]string{v1alpha1.GroupName + "/proxy-ca": fmt.Sprintf("%x", sha256.Sum256(authority.BinaryData["ca.crt"]))}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "proxy", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: authority.Name}},
	}})
	container := &pod.Spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "proxy", MountPath: layout1ProxyDir, ReadOnly: true})
	container.Args = append(container.Args, "--hub-proxy-ca="+layout1ProxyDir+"/ca.crt")
	container.Env = append(container.Env, corev1.EnvVar{Name: "SSL_CERT_DIR", Value: "/etc/ssl/certs:" + layout1ProxyDir})
}
