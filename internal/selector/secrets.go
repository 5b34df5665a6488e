package selector

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// derivedLabels starts the labels that OCM's hub sets from what a cluster reports of its add-ons.
const derivedLabels = "feature.open-cluster-management.io/"

// CheckGuardsSecrets refuses a selector that decides who gets a Secret, if a cluster can bring itself into it.
func CheckGuardsSecrets(clusters *v1alpha1.ClusterSelector, path *field.Path) (errs field.ErrorList) {
	if clusters.PlacementRef != nil {
		errs = append(errs, field.Forbidden(path.Child("placementRef"), "a Placement may choose by what clusters report of themselves, so it cannot decide which get a Secret: select by label"))
	}
	var keys []string
	for _, matcher := range clusters.Matchers {
		keys = append(keys, matcher.Key)
	}
	if labels := clusters.LabelSelector; labels != nil {
		keys = slices.AppendSeq(keys, maps.Keys(labels.MatchLabels))
		for _, requirement := range labels.MatchExpressions {
			keys = append(keys, requirement.Key)
		}
	}
	slices.Sort(keys)
	if i := slices.IndexFunc(keys, func(key string) bool { return strings.HasPrefix(key, derivedLabels) }); i >= 0 {
		errs = append(errs, field.Forbidden(path, fmt.Sprintf("the label %s follows what a cluster reports of itself, so it cannot decide which get a Secret: select by another", keys[i])))
	}
	return errs
}
