package kubeobj

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// AsCRD returns nil for nil, for any other object, and for a CRD that is malformed.
func AsCRD(o *unstructured.Unstructured) *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if o == nil || !RefOf(o).IsCRD() || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, crd) != nil {
		return nil
	}
	return crd
}

// SameSchemas reports whether two CRDs define the same versions in the same way.
func SameSchemas(a, b *unstructured.Unstructured) bool {
	first, second := AsCRD(a), AsCRD(b)
	return first != nil && second != nil && equality.Semantic.DeepEqual(first.Spec.Versions, second.Spec.Versions)
}
