// Package klusterlet has the rules for the reserved add-on that is OCM's klusterlet. It is pure.
//
// The user supplies OCM's chart. This package knows the names of that chart's values (settings.go), and what
// OCM's operator makes of a Klusterlet object (this file). running.go says which klusterlets Pinion
// can take over, check.go what a step may not do to one, and turn.go when it may move.
package klusterlet

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	operatorv1 "open-cluster-management.io/api/operator/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

const (
	// OperatorName is the name of the operator's Deployment, and the value of its label "app".
	OperatorName = "klusterlet"
	// PullSecret is the Secret with which the agents' images are pulled, if it exists.
	PullSecret = "open-cluster-management-image-pull-credentials"

	defaultNamespace = "open-cluster-management-agent"
)

// Kind is that of the object from which OCM's operator makes the klusterlet's agents.
var Kind = schema.GroupVersionKind{Group: operatorv1.GroupName, Version: "v1", Kind: "Klusterlet"}

// Decode returns an object as a Klusterlet, with the defaults that OCM's operator applies. It returns nil if it is none.
func Decode(o *unstructured.Unstructured) *operatorv1.Klusterlet {
	var k operatorv1.Klusterlet
	if o == nil || o.GroupVersionKind().GroupKind() != Kind.GroupKind() || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &k) != nil {
		return nil
	}
	k.Spec.Namespace = cmp.Or(k.Spec.Namespace, defaultNamespace)
	k.Spec.DeployOption.Mode = cmp.Or(k.Spec.DeployOption.Mode, operatorv1.InstallModeDefault)
	return &k
}

// Agent is a Deployment that OCM's operator makes for a Klusterlet. It has no owner reference to that.
type Agent struct{ Namespace, Name, Image string }

// Agents returns those of a decoded Klusterlet. A hosted one has none on its own cluster.
func Agents(k *operatorv1.Klusterlet) []Agent {
	switch spec := &k.Spec; spec.DeployOption.Mode {
	case operatorv1.InstallModeSingleton:
		return []Agent{{spec.Namespace, k.Name + "-agent", spec.ImagePullSpec}}
	case operatorv1.InstallModeDefault:
		return []Agent{{spec.Namespace, k.Name + "-registration-agent", spec.RegistrationImagePullSpec}, {spec.Namespace, k.Name + "-work-agent", spec.WorkImagePullSpec}}
	default:
		return nil
	}
}

// imageName is an image's name in its parts. Each may be empty.
type imageName struct{ registry, repository, tag, digest string }

func parseImage(image string) (n imageName) {
	image, n.digest, _ = strings.Cut(image, "@")
	if at := strings.LastIndex(image, "/"); at >= 0 {
		n.registry, image = image[:at], image[at+1:]
	}
	n.repository, n.tag, _ = strings.Cut(image, ":")
	return n
}

// VersionOf returns the version that an image's tag names, if it names one.
func VersionOf(image string) v1alpha1.Version {
	v, _ := version.Parse(parseImage(image).tag) // it is empty after an error
	return v
}
