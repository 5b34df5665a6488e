package preflight

import (
	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// CheckPatches finds the patches that would not do what they were written for.
func CheckPatches(plan *delivery.Plan) (found []v1alpha1.Finding) {
	object := "HelmRelease " + plan.At.String()
	for _, outcome := range plan.Patches {
		switch {
		case outcome.Err != nil:
			found = append(found, blocking(v1alpha1.CheckPatchFailed, object, "Mend the patch, or narrow its target. 'helm template' shows the objects",
				"%s cannot be applied: %v", outcome.Name, outcome.Err))
		case outcome.Matched:
		case plan.Intermediate:
			// Patches are written for the version that the pin asks for, and an earlier one may lack the object.
			finding := blocking(v1alpha1.CheckPatchUnmatched, object, "If this version needs it too, widen the patch's target",
				"%s matches nothing in this version, which is only on the way", outcome.Name)
			finding.Severity = v1alpha1.SeverityWarning
			found = append(found, finding)
		default:
			found = append(found, blocking(v1alpha1.CheckPatchUnmatched, object, "Correct the patch's target, or remove the patch. If this cluster is meant to lack the object, waive PatchUnmatched",
				"%s matches nothing that the chart renders", outcome.Name))
		}
	}
	return found
}
