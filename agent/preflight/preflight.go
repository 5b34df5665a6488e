// Package preflight finds what would go wrong in a step before it starts.
//
// Check and Changes write nothing. The same facts give the same words, and
// what cannot be known before the step is no finding, because people permanently waive a check that raises false alarms.
// Findings may quote values, so callers redact them.
//
// Puller is the one part that writes: pods, and their pull secrets, in the
// agent's own namespace. It never runs anything that an image holds.
package preflight

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Check runs the checks of readiness and those on CRDs and data. Waivers are not applied.
func Check(ctx context.Context, c client.Reader, plan *delivery.Plan, disk Disk) ([]v1alpha1.Finding, error) {
	onNodes, err := checkNodes(ctx, c, workloadsOf(plan), disk)
	if err != nil {
		return nil, err
	}
	emptied, err := checkDaemonSets(ctx, c, plan)
	if err != nil {
		return nil, err
	}
	crds := crdChangesOf(plan)
	return slices.Concat(checkRendered(plan), CheckPatches(plan), checkObjects(plan, crds), checkFields(ctx, c, plan, crds), checkData(plan), onNodes, emptied), nil
}

// checkRendered says why a plan for OCM's klusterlet has no manifests.
func checkRendered(plan *delivery.Plan) []v1alpha1.Finding {
	switch {
	case plan.Unusable != "":
		return []v1alpha1.Finding{blocking(v1alpha1.CheckTemplateUnusable, "AddOnTemplate", "Mend the AddOnDeploymentConfig, or publish a release with another template",
			"OCM cannot render the add-on: %s", plan.Unusable)}
	case plan.Unknown != "":
		return []v1alpha1.Finding{{
			Name: v1alpha1.CheckManifestsUnknown, Severity: v1alpha1.SeverityWarning, Object: "Manifests",
			Message: "nothing was checked, and there is no diff: " + plan.Unknown, Remedy: "Try the version on a few clusters first",
		}}
	default:
		return nil
	}
}

func blocking(name v1alpha1.Check, object, remedy, format string, args ...any) v1alpha1.Finding {
	return v1alpha1.Finding{Name: name, Severity: v1alpha1.SeverityBlocking, Object: object, Message: fmt.Sprintf(format, args...), Remedy: remedy}
}
