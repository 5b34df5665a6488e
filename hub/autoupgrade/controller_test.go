package autoupgrade

import (
	"errors"
	"maps"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/revision"
)

// A rollout passes such a cluster by, so its old version must not call for one.
func TestAClusterThatIsBeingDeletedOrHasAProfileIsNotSelected(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clusterv1.Install(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	naming := func(addOn, cluster string) *v1alpha1.AddOnProfile {
		p := &v1alpha1.AddOnProfile{ObjectMeta: metav1.ObjectMeta{Name: addOn, UID: types.UID(addOn)}}
		p.Spec.Clusters.Matchers, p.Spec.AddOns = []v1alpha1.Matcher{{Value: cluster}}, []v1alpha1.ProfileAddOn{{Name: addOn, Version: "1.0.0"}}
		return p
	}
	r := &reconciler{revisions: revision.NewStore(nil, nil, ""), client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(
		naming("hello", "store"), naming("other", "staying"),
		&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: "store"}},
		&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: "staying"}},
		&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: "leaving", DeletionTimestamp: new(metav1.Now()), Finalizers: []string{"example.com/cleanup"}}},
	).Build()}
	selected, err := r.selected(t.Context(), "hello", &v1alpha1.ClusterSelector{All: true}, nil)
	if got := slices.Collect(maps.Keys(selected)); err != nil || !slices.Equal(got, []string{"staying"}) {
		t.Errorf("it selects %v: %v", got, err)
	}
}
