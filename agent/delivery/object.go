package delivery

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/health"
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
