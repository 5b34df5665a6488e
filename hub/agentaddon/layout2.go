package agentaddon

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// This file is frozen: see layouts.

// The klusterlet's operator copies its own pull Secret, if it has one, into each namespace with the label.
const (
	layout2NamespaceLabel = "addon.open-cluster-management.io/namespace"
	layout2PullSecret     = "open-cluster-management-image-pull-credentials"
)

// layout2 is layout1 with the klusterlet's credentials for a private registry.
func layout2(t renderInput) []runtime.Object {
	objects := layout1(t)
	for _, object := range objects {
		switch object := object.(type) {
		case *corev1.Namespace:
			object.Labels = map[string]string{layout2NamespaceLabel: "true"}
		case *appsv1.Deployment:
			// The pod names it, since the klusterlet updates only the metadata of an existing ServiceAccount.
			object.Spec.Template.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: layout2PullSecret}}
		}
	}
	return objects
}
