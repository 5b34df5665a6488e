// Package kubeobj names, decodes and reads the Kubernetes objects of an add-on,
// whatever their kind. It never writes to the cluster.
package kubeobj

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// The core kinds that hold data, the keys to it, or configuration.
const (
	ClaimKind     = "PersistentVolumeClaim"
	VolumeKind    = "PersistentVolume"
	SecretKind    = "Secret"
	ConfigMapKind = "ConfigMap"
)

// Ref names one object. Records store it, so later agents must be able to read its JSON.
type Ref v1alpha1.ObjectReference

// RefOf names an object that carries its kind, as unstructured objects and those from GetMetadata do.
func RefOf(o client.Object) Ref {
	apiVersion, kind := o.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	return Ref{APIVersion: apiVersion, Kind: kind, Namespace: o.GetNamespace(), Name: o.GetName()}
}

// IdentityOf is RefOf without the version, since an object is the same at every version of its API.
func IdentityOf(o client.Object) Ref {
	gvk := o.GetObjectKind().GroupVersionKind()
	return Ref{APIVersion: gvk.Group, Kind: gvk.Kind, Namespace: o.GetNamespace(), Name: o.GetName()}
}

// CoreRef names an object of Kubernetes' core API.
func CoreRef(kind, namespace, name string) Ref {
	return Ref{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name}
}

// String gives "Deployment hello/hello" or "ClusterRole hello".
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Strings returns the String of each object, in their order.
func Strings(refs []Ref) []string {
	texts := make([]string, len(refs))
	for i, r := range refs {
		texts[i] = r.String()
	}
	return texts
}

// GVK returns the object's group, version and kind.
func (r Ref) GVK() schema.GroupVersionKind { return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind) }

// IsCore reports whether the object is of the given kind of the core API.
func (r Ref) IsCore(kind string) bool { return r.APIVersion == "v1" && r.Kind == kind }

// IsSecret reports whether the object is a Secret.
func (r Ref) IsSecret() bool { return r.IsCore(SecretKind) }

// IsStatefulSet reports whether the object is one of Kubernetes' own StatefulSets.
func (r Ref) IsStatefulSet() bool { return r.APIVersion == "apps/v1" && r.Kind == "StatefulSet" }

// IsDaemonSet reports whether the object is one of Kubernetes' own DaemonSets.
func (r Ref) IsDaemonSet() bool { return r.APIVersion == "apps/v1" && r.Kind == "DaemonSet" }

// IsCRD reports whether the object is a CustomResourceDefinition.
func (r Ref) IsCRD() bool { return v1alpha1.ObjectReference(r).IsCRD() }

// IsCustom reports whether the object is a custom resource.
func (r Ref) IsCustom() bool { return !BuiltInGroups.Has(r.GVK().Group) }

// RunsToCompletion reports whether the object is a Job or a Pod, which may end and be cleaned up.
func (r Ref) RunsToCompletion() bool {
	return r.IsCore("Pod") || (r.APIVersion == "batch/v1" && r.Kind == "Job")
}

// Protected reports whether deleting the object could destroy users' data. No delivery ever deletes one.
func (r Ref) Protected() bool { return v1alpha1.ObjectReference(r).Protected() }

// BuiltInGroups are Kubernetes' own API groups. They are listed because the
// suffix k8s.io is no guide: the Gateway API's custom resources have it too.
var BuiltInGroups = sets.New(
	"", "apps", "autoscaling", "batch", "extensions", "policy",
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io",
	"certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io",
	"flowcontrol.apiserver.k8s.io", "networking.k8s.io", "node.k8s.io",
	"rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io",
)
