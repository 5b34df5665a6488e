package preflight

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// crdChange is a CRD that a step writes.
type crdChange struct {
	// live is nil if the step creates it.
	live, next *apiextensionsv1.CustomResourceDefinition
	bundled    bool
}

// crdChangesOf returns the CRDs that a step writes.
func crdChangesOf(plan *delivery.Plan) (crds []crdChange) {
	for _, w := range plan.Writes {
		if w.Left || w.Foreign {
			continue
		}
		if next := kubeobj.AsCRD(w.Object); next != nil {
			crds = append(crds, crdChange{live: kubeobj.AsCRD(w.Live), next: next, bundled: w.Bundled})
		}
	}
	return crds
}

func (d crdChange) String() string { return "CustomResourceDefinition " + d.next.Name }

func versionOf(crd *apiextensionsv1.CustomResourceDefinition, name string) *apiextensionsv1.CustomResourceDefinitionVersion {
	for i := range crd.Spec.Versions {
		if crd.Spec.Versions[i].Name == name {
			return &crd.Spec.Versions[i]
		}
	}
	return nil
}

// checkVersionsAndScope finds the changes of a CRD that would strand its objects.
func checkVersionsAndScope(d crdChange) (found []v1alpha1.Finding) {
	if d.live == nil {
		return nil
	}
	if d.live.Spec.Scope != d.next.Spec.Scope {
		found = append(found, blocking(v1alpha1.CheckScopeChanged, d.String(), "Keep the scope, or give the new kind another name",
			"its scope changes from %s to %s", d.live.Spec.Scope, d.next.Spec.Scope))
	}
	for _, stored := range d.live.Status.StoredVersions {
		if versionOf(d.next, stored) == nil {
			found = append(found, blocking(v1alpha1.CheckStoredVersionDropped, d.String(),
				"Migrate the objects to a version that stays, then remove this one from the CRD's status.storedVersions",
				"the version %s is dropped, and objects may still be stored in it", stored))
		}
	}
	return found
}
