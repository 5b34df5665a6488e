package delivery

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
