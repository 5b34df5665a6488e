package delivery

import (
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// The core kinds that hold data, or the keys to it.
const (
	ClaimKind  = "PersistentVolumeClaim"
	VolumeKind = "PersistentVolume"
	SecretKind = "Secret"
)

// CoreObject names an object of Kubernetes' core API.
func CoreObject(kind, namespace, name string) health.Object {
	return health.Object{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name}
}

// IsCore reports whether an object is of the given kind of the core API.
func IsCore(o health.Object, kind string) bool { return o.APIVersion == "v1" && o.Kind == kind }

// IsStatefulSet reports whether an object is one of Kubernetes' own StatefulSets.
func IsStatefulSet(o health.Object) bool { return o.APIVersion == "apps/v1" && o.Kind == "StatefulSet" }

// Protected reports whether deleting an object could destroy users' data. No
// delivery ever deletes one.
func Protected(o health.Object) bool { return v1alpha1.ObjectReference(o).Protected() }

// IsCRD reports whether an object is a CustomResourceDefinition.
func IsCRD(o health.Object) bool { return v1alpha1.ObjectReference(o).IsCRD() }

// IsDaemonSet reports whether an object is one of Kubernetes' own DaemonSets.
func IsDaemonSet(o health.Object) bool { return o.APIVersion == "apps/v1" && o.Kind == "DaemonSet" }
