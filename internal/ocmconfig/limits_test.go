package ocmconfig

import (
	"fmt"
	"strings"
	"testing"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/limittest"
)

func TestAnAddOnHasAtMost1000Objects(t *testing.T) {
	limittest.Run(t, "at the limit and far above", 96, func(t *testing.T) {
		for count, listed := range map[int]int{v1alpha1.MaxDeliveredObjects: v1alpha1.MaxDeliveredObjects, 20 * v1alpha1.MaxDeliveredObjects: 0} {
			manifests := make([]string, count)
			for i := range manifests {
				manifests[i] = strings.Replace(deployment, `"name": "hello`, fmt.Sprint(`"name": "hello-`, i), 1)
			}
			got := State{Works: []workv1.ManifestWork{workOf(refs{one}, manifests...)}}.Delivered(v1alpha1.Selection{}, offer)
			if len(got.Objects) != listed || strings.Contains(got.Problem, "limit of 1000") != (listed == 0) {
				t.Errorf("of %d objects it lists %d, and says %q", count, len(got.Objects), got.Problem)
			}
		}
	})
}
