package preflight

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const (
	// noProgram is in no image. A kubelet pulls an image before it finds that
	// out, so the image needs no shell and none of its code runs.
	noProgram = "/pinion-pre-pull-runs-nothing"
	nobody    = 65534

	tooLate = "not done within the pin's timeout"
)

// The reasons for which a container waits after its image has failed to come, or has come.
var (
	pullFailed = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed"}
	pullPassed = []string{"CreateContainerError", "CreateContainerConfigError", "RunContainerError", "CrashLoopBackOff"}
)

// imagesByNode leaves out unhealthy nodes, which have checks of their own, and
// cordoned ones for all but DaemonSets.
func imagesByNode(nodes []corev1.Node, workloads []workload) map[string][]string {
	images := map[string][]string{}
	for i := range nodes {
		n := &nodes[i]
		for _, w := range workloads {
			if !kubeobj.NodeReady(n) || lowOnDisk(n) || !w.fits(n) || (n.Spec.Unschedulable && w.Kind != "DaemonSet") {
				continue
			}
			for _, c := range slices.Concat(w.pod.InitContainers, w.pod.Containers) {
				if c.Image != "" && c.ImagePullPolicy != corev1.PullNever && !slices.Contains(images[n.Name], c.Image) {
					images[n.Name] = append(images[n.Name], c.Image)
				}
			}
		}
	}
	return images
}

func accountOf(pod corev1.PodSpec) string {
	return cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount, "default")
}

// pullPod meets the restricted Pod Security Standard, and reserves nothing, so that a full node takes it.
func pullPod(meta metav1.ObjectMeta, node string, images []string, secrets []corev1.LocalObjectReference) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: *meta.DeepCopy(), Spec: corev1.PodSpec{
		NodeName:                     node,
		RestartPolicy:                corev1.RestartPolicyNever,
		ImagePullSecrets:             secrets,
		Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}}
	for i, image := range images {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
			Name: fmt.Sprint("image-", i), Image: image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{noProgram},
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.Quantity{}, corev1.ResourceMemory: resource.Quantity{}}},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		})
	}
	return pod
}

// judgePull returns a pod's findings, once nothing more is to be waited for.
func judgePull(pod *corev1.Pod, late bool) (found []v1alpha1.Finding, done bool) {
	for _, c := range pod.Spec.Containers {
		var status corev1.ContainerStatus
		if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Name }); i >= 0 {
			status = pod.Status.ContainerStatuses[i]
		}
		waiting, ended := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{}), status.State.Terminated
		var cause string
		switch {
		case status.ImageID != "" || status.State.Running != nil || slices.Contains(pullPassed, waiting.Reason),
			ended != nil && ended.Reason != "ContainerStatusUnknown":
			continue
		case slices.Contains(pullFailed, waiting.Reason):
			cause = cmp.Or(backOffPrefix.ReplaceAllString(waiting.Message, ""), waiting.Reason)
		case pod.Status.Phase == corev1.PodFailed:
			cause = "the pod that pulls it was ended: " + cmp.Or(pod.Status.Reason, "Failed")
		case late:
			cause = tooLate
		default:
			return nil, false
		}
		found = append(found, notPulled(pod.Spec.NodeName, c.Image, cause))
	}
	return found, true
}

// backOffPrefix is what a kubelet puts before the same cause between its tries.
var backOffPrefix = regexp.MustCompile(`^Back-off pulling image "[^"]*": (ErrImagePull: )?`)

// withoutGeneratedNames takes the random part out of generated names, so that a message stays the same.
func withoutGeneratedNames(text, prefix string) string {
	return regexp.MustCompile(regexp.QuoteMeta(prefix)+`\w+`).ReplaceAllLiteralString(text, prefix)
}

func notPulled(node, image, cause string) v1alpha1.Finding {
	return onNode(node, v1alpha1.CheckImageNotPulled, "Check the image's name, its pull secret and the node's way to the registry", "%s was not pulled: %s", image, cause)
}
