package delivery

import (
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// AppliedByAnnotation says, as ADDON@VERSION, whose schema a CRD has. A bare @
// stands for someone other than Pinion.
const AppliedByAnnotation = v1alpha1.GroupName + "/applied-by"

// AppliedBy returns the add-on and the version whose schema a live CRD has. Both
// are empty if it is someone else's, and marked is false if no step has said.
func AppliedBy(crd metav1.Object) (addOn string, version v1alpha1.Version, marked bool) {
	addOn, applied, marked := strings.Cut(crd.GetAnnotations()[AppliedByAnnotation], "@")
	if !marked {
		return "", "", false
	}
	return addOn, v1alpha1.Version(applied), true
}

// AsCRD returns nil for nil, for any other object, and for a CRD that is malformed.
func AsCRD(o *unstructured.Unstructured) *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if o == nil || !IsCRD(NameOf(o)) || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, crd) != nil {
		return nil
	}
	return crd
}

// SameSchemas reports whether two CRDs define the same versions in the same way.
func SameSchemas(a, b *unstructured.Unstructured) bool {
	first, second := AsCRD(a), AsCRD(b)
	return first != nil && second != nil && equality.Semantic.DeepEqual(first.Spec.Versions, second.Spec.Versions)
}
