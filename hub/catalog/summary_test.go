package catalog

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func pin(cluster string, state v1alpha1.State, current v1alpha1.Version) v1alpha1.AddOnPin {
	return v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: cluster}, Status: v1alpha1.AddOnPinStatus{State: state, CurrentVersion: current}}
}

func TestEachPinCountsOnce(t *testing.T) {
	silent, edited := pin("d", v1alpha1.StateSucceeded, "1.9.0"), pin("e", v1alpha1.StateSucceeded, "1.9.0")
	silent.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReachable, Status: metav1.ConditionFalse}}
	edited.Generation++
	got := summarize(&v1alpha1.AddOnCatalog{}, policy.ReleaseSet{}, []v1alpha1.AddOnPin{
		pin("a", v1alpha1.StateSucceeded, "1.10.0"), pin("b", v1alpha1.StateFailed, "1.9.0"), pin("c", v1alpha1.StateInProgress, ""), silent, edited,
	}, time.Now())

	if want := (v1alpha1.ClusterCounts{Total: 5, Succeeded: 1, InProgress: 1, Pending: 1, Failed: 1, Unreachable: 1}); got.Clusters != want {
		t.Errorf("got %+v", got.Clusters)
	}
	if versions := fmt.Sprint(got.Versions); versions != "[{1.9.0 3} {1.10.0 1}]" {
		t.Errorf("got %s", versions)
	}
	if !meta.IsStatusConditionTrue(got.Conditions, v1alpha1.ConditionStalled) {
		t.Errorf("a failure must stall the catalog: %+v", got.Conditions)
	}
}

func TestALargeFailedFleetStaysSmall(t *testing.T) {
	var pins []v1alpha1.AddOnPin
	for i := range 5000 {
		pins = append(pins, pin(fmt.Sprint(strings.Repeat("x", 59), i), v1alpha1.StateFailed, v1alpha1.Version(fmt.Sprint("1.0.", i))))
	}
	got := summarize(&v1alpha1.AddOnCatalog{}, policy.ReleaseSet{}, pins, time.Now())
	if data, err := json.Marshal(got); err != nil || got.Clusters.Failed != 5000 || len(data) > 4<<10 {
		t.Errorf("%d failed, in %d bytes: %v", got.Clusters.Failed, len(data), err)
	}
}
