package health

import (
	"strconv"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

func judgeClaim(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) diagnosis {
	switch name := volume.GetPersistentVolumeClaimClass(claim); {
	case claim.Status.Phase == corev1.ClaimBound:
		return diagnosis{}
	case claim.Status.Phase == corev1.ClaimLost:
		return troubled("has lost its volume %s", claim.Spec.VolumeName)
	case claim.Spec.VolumeName != "":
		return progressing("is not bound to volume %s", claim.Spec.VolumeName)
	case name == "":
		return progressing("is not bound, and has no StorageClass")
	case class == nil:
		return troubled("is not bound, and StorageClass %s does not exist", name)
	case ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer &&
		claim.Annotations[volume.AnnSelectedNode] == "":
		// If one of the add-on's pods needs it, that pod holds up the diagnosis.
		return diagnosis{}
	default:
		return progressing("is not bound: waiting for a volume from StorageClass %s", class.Name)
	}
}

func judgeCRD(crd *apiextensionsv1.CustomResourceDefinition) diagnosis {
	if names := apihelpers.FindCRDCondition(crd, apiextensionsv1.NamesAccepted); names != nil && names.Status == apiextensionsv1.ConditionFalse {
		return troubled("%s", withDetail("its names are not accepted", names.Message))
	}
	if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		return progressing("is not established")
	}
	return diagnosis{}
}

// judgeByConvention judges a kind that has no rule of its own, with kstatus.
func judgeByConvention(object *unstructured.Unstructured) diagnosis {
	result, err := status.Compute(withNumericGeneration(object))
	switch {
	case err != nil:
		return unreadable(err)
	case readinessIsStale(object):
		return unobserved()
	case result.Status == status.CurrentStatus:
		return diagnosis{}
	case result.Status == status.FailedStatus:
		return troubled("%s", withDetail("is Stalled", result.Message))
	default:
		return progressing("%s", withDetail("is not ready", result.Message))
	}
}

// withNumericGeneration converts an observedGeneration that is a string, as on an Argo
// Rollout, which kstatus cannot read. One that is no number says nothing.
func withNumericGeneration(object *unstructured.Unstructured) *unstructured.Unstructured {
	text, isText, _ := unstructured.NestedString(object.Object, "status", "observedGeneration")
	if !isText {
		return object
	}
	object = object.DeepCopy()
	fields := object.Object["status"].(map[string]any)
	delete(fields, "observedGeneration")
	// A hash may be all digits, but is then far beyond any generation.
	if seen, err := strconv.ParseInt(text, 10, 64); err == nil && seen <= object.GetGeneration() {
		fields["observedGeneration"] = seen
	}
	return object
}

// readinessIsStale reports whether the Ready condition is about an earlier
// generation. Many kinds record that only there, where kstatus does not look.
func readinessIsStale(object *unstructured.Unstructured) bool {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	conditions, _ := field.([]any)
	for _, item := range conditions {
		if c, _ := item.(map[string]any); c["type"] == "Ready" {
			seen, _ := c["observedGeneration"].(int64)
			return seen > 0 && seen < object.GetGeneration()
		}
	}
	return false
}
