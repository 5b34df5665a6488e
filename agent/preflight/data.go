package preflight

import (
	"cmp"
	"fmt"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// checkData warns of data that a step parts from the add-on, or gives to it.
// Nothing is lost either way, but a workload may start with other data than its owner expects.
// It blocks a step that may give a volume's workload a key that the volume does not know,
// and one that has an operator delete what the agent cannot see.
func checkData(plan *delivery.Plan) []v1alpha1.Finding {
	var found []v1alpha1.Finding
	warn := func(name v1alpha1.Check, object fmt.Stringer, remedy, message string) {
		found = append(found, v1alpha1.Finding{Name: name, Severity: v1alpha1.SeverityWarning, Object: object.String(), Message: message, Remedy: remedy})
	}
	for _, kept := range plan.Kept {
		if kept.Why != "" || kept.Kind == "PersistentVolumeClaim" || kept.Kind == "PersistentVolume" {
			warn(v1alpha1.CheckDataLeftBehind, kept.Ref,
				"If the new version needs this data, keep the old names or migrate it first",
				"it stays on the cluster, outside the add-on: "+cmp.Or(kept.Why, "the new manifests lack it"))
		}
	}
	keep := "annotate it with helm.sh/resource-policy=keep"
	if plan.ByOCM {
		keep = "first move to a template that annotates it with addon.open-cluster-management.io/deletion-orphan"
	}
	for _, name := range plan.Finalized {
		found = append(found, blocking(v1alpha1.CheckResourceDeleted, name.String(),
			"To keep it, "+keep+". If it is meant to go, waive ResourceDeleted",
			"the new manifests lack it, and its operator may delete what it stands for, such as a database elsewhere"))
	}
	for _, key := range plan.ReplacedKeys {
		found = append(found, blocking(v1alpha1.CheckKeyReplaced, key.Secret.String(),
			"Give the present key in valuesFrom. If the new one is meant to differ, waive KeyReplaced",
			"the chart generates a key in %s for a volume that exists, and the agent cannot tell which of the present ones it stands for", key.Field))
	}
	for _, w := range plan.Writes {
		if w.Owner.ReleaseName != "" && !w.Foreign {
			warn(v1alpha1.CheckDataTakenOver, kubeobj.RefOf(w.Object), "To start afresh instead, give the new one another name",
				fmt.Sprintf("it was kept from the Helm release %s, and the step takes it over as it is", w.Owner))
		}
	}
	return found
}
