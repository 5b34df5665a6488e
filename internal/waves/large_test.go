package waves

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestAFleetWithTheLongestNamesFailsWithLongErrors(t *testing.T) {
	const clusters, cause = 5000, "field is immutable"
	for _, budget := range []string{"0%", "99%", "100%"} {
		w := newWorld(clusters, v1alpha1.Wave{Name: "all", MaxConcurrency: new(intstr.FromString("100%")), MaxFailures: new(intstr.FromString(budget))})
		for i := range w.Clusters {
			name := fmt.Sprintf("%063d", i)
			w.Clusters[i].Name, w.pin(i).Namespace = name, name
		}
		p := w.decide()
		w.Rollout.Status = p.Status
		for i, e := range p.Edits {
			w.setPin(i, e.After)
			w.report(i, v1alpha1.StateFailed).pin(i).Status.Message = strings.Repeat("é", 2048) + cause
		}
		status, all := w.step().step().Rollout.Status, v1alpha1.RolloutCounts{Total: clusters, Failed: clusters}

		if status.State != v1alpha1.RolloutFinished || status.Clusters != all || status.Waves[0].Clusters != all || len(status.Failed) != v1alpha1.MaxNotedClusters {
			t.Errorf("maxFailures %s: %s with %+v, of which %d are named", budget, status.State, status.Clusters, len(status.Failed))
		}
		for _, note := range status.Failed {
			if len(note.Cluster) != 63 || len(note.Message) > maxNote || !strings.HasSuffix(note.Message, cause) {
				t.Fatalf("maxFailures %s: a note is %+v", budget, note)
			}
		}
		if data, err := json.Marshal(w.Rollout); err != nil || len(data) > 36<<10 || len(status.Message) > v1alpha1.MaxMessageBytes {
			t.Errorf("maxFailures %s: %d bytes, saying %q: %v", budget, len(data), status.Message, err)
		}
	}
}

func TestAForecastListsItsFirstChangesAndCountsAll(t *testing.T) {
	for _, clusters := range []int{v1alpha1.MaxForecast, 5000} {
		status := newWorld(clusters).with(func(w *world) { w.Rollout.Spec.DryRun = true }).Rollout.Status
		if len(status.Forecast) != v1alpha1.MaxForecast || int(status.Clusters.Total) != clusters {
			t.Errorf("of %d clusters it lists %d, and counts %+v", clusters, len(status.Forecast), status.Clusters)
		}
	}
}
