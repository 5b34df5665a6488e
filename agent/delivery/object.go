package delivery

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// NameOf names an object of a manifest or a plan.
func NameOf(o *unstructured.Unstructured) health.Object {
	return health.Object{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// IdentityOf is NameOf without the version, since an object is the same at
// every version of its API.
func IdentityOf(o *unstructured.Unstructured) health.Object {
	name := NameOf(o)
	name.APIVersion = o.GroupVersionKind().Group
	return name
}

// Protected reports whether deleting an object could destroy users' data. No
// delivery ever deletes one.
func Protected(o health.Object) bool { return v1alpha1.ObjectReference(o).Protected() }

// IsCRD reports whether an object is a CustomResourceDefinition.
func IsCRD(o health.Object) bool { return v1alpha1.ObjectReference(o).IsCRD() }

// IsDaemonSet reports whether an object is one of Kubernetes' own DaemonSets.
func IsDaemonSet(o health.Object) bool { return o.APIVersion == "apps/v1" && o.Kind == "DaemonSet" }
