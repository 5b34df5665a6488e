package index

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/selector"
)

// Placements reads the Placements of some selectors, which may be nil, and says why one cannot be used, if so. Their
// decisions are written in several objects, one after another, so they count only when the sum is right.
func Placements(ctx context.Context, live client.Reader, selectors ...*v1alpha1.ClusterSelector) (decided selector.Placements, problem string, err error) {
	decided = selector.Placements{}
	for _, clusters := range selectors {
		if clusters == nil || clusters.PlacementRef == nil || decided[*clusters.PlacementRef] != nil {
			continue
		}
		ref := *clusters.PlacementRef
		decided[ref] = sets.New[string]()
		placement, err := Find[clusterv1beta1.Placement](ctx, live, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name})
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, "", fmt.Errorf("read the Placement %s/%s: %w", ref.Namespace, ref.Name, err)
		}
		if placement != nil {
			if decided[ref], err = Placed(ctx, live, ref); err != nil {
				return nil, "", err
			}
		}
		if fault := placementProblem(placement, decided[ref].Len()); fault != "" && problem == "" {
			problem = fmt.Sprintf("the Placement %s/%s %s", ref.Namespace, ref.Name, fault)
		}
	}
	return decided, problem, nil
}

func placementProblem(placement *clusterv1beta1.Placement, decided int) string {
	if placement == nil {
		return "does not exist: create it, or abort"
	}
	if c := meta.FindStatusCondition(placement.Status.Conditions, clusterv1beta1.PlacementConditionMisconfigured); c != nil && meta.IsStatusConditionTrue(placement.Status.Conditions, c.Type) {
		return "is misconfigured: " + c.Message
	}
	if int(placement.Status.NumberOfSelectedClusters) != decided {
		return "has not finished writing its decisions"
	}
	return ""
}
