package waves

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/profile"
)

func TestOnlyAPersonsRolloutMovesWhatAProfileNames(t *testing.T) {
	stores := &v1alpha1.AddOnProfile{ObjectMeta: metav1.ObjectMeta{Name: "stores"}}
	stores.Spec.Clusters, stores.Spec.AddOns = *named("", "c0").Clusters, []v1alpha1.ProfileAddOn{{Name: "hello", Version: "1.0.0"}}
	for automatic, want := range map[string]int{"true": 1, "": 2} {
		w := newWorld(2)
		w.Rollout.Labels = map[string]string{v1alpha1.AutomaticLabel: automatic}
		w.Profiles = profile.NewFleet([]profile.Profile{profile.Of(stores)}, nil)
		for i := range w.Clusters {
			w.Clusters[i].Object = &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: w.Clusters[i].Name}}
		}
		if got := Select(w.Snapshot, w.now).Candidates(); len(got) != want || got[want-1].Cluster != "c1" {
			t.Errorf("automatic=%q: it would move %d clusters, want %d with c1 last", automatic, len(got), want)
		}
	}
}
