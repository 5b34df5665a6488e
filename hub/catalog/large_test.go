package catalog

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func TestAFleetWithTheLongestNamesFailsWithLongErrors(t *testing.T) {
	const clusters, versions = 5000, 100
	pins := make([]v1alpha1.AddOnPin, clusters)
	for i := range pins {
		pins[i] = pin(fmt.Sprintf("%063d", i), v1alpha1.StateFailed, v1alpha1.Version(fmt.Sprintf("1.0.0+%0122d", i%versions)))
		pins[i].Status.Message = strings.Repeat("é", 2048)
	}
	got := summarize(&v1alpha1.AddOnCatalog{}, policy.ReleaseSet{}, pins, time.Now())

	if got.Clusters != (v1alpha1.ClusterCounts{Total: clusters, Failed: clusters}) || len(got.Versions) != v1alpha1.MaxCatalogVersions || got.Versions[0].Clusters != clusters/versions {
		t.Errorf("got %+v, with the versions %v", got.Clusters, got.Versions)
	}
	if said := meta.FindStatusCondition(got.Conditions, v1alpha1.ConditionStalled).Message; !strings.HasPrefix(said, "5000 of 5000 clusters") || !strings.Contains(said, " and 4997 more") {
		t.Errorf("it says %q", said)
	}
	if data, err := json.Marshal(got); err != nil || len(data) > 10<<10 {
		t.Errorf("it has %d bytes: %v", len(data), err)
	}
}
