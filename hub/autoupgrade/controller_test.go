package autoupgrade

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// A rollout passes such a cluster by, so its old version must not call for one.
func TestAClusterThatIsBeingDeletedIsNotSelected(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := clusterv1.Install(scheme); err != nil {
		t.Fatal(err)
	}
	r := &reconciler{client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(
		&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: "staying"}},
		&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: "leaving", DeletionTimestamp: new(metav1.Now()), Finalizers: []string{"example.com/cleanup"}}},
	).Build()}
	selected, err := r.selected(t.Context(), &v1alpha1.ClusterSelector{All: true})
	if got := sets.List(selected); err != nil || !slices.Equal(got, []string{"staying"}) {
		t.Errorf("it selects %v: %v", got, err)
	}
}
