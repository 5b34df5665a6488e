package pin

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestAQueryForNodesThatWasLeftBehindIsDeletedAfterFiveMinutes(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	for age, kept := range map[time.Duration]bool{time.Minute: true, 5 * time.Minute: false} {
		order := &v1alpha1.AddOnOrder{
			ObjectMeta: metav1.ObjectMeta{Namespace: "edge-1", Name: "pinion-agent.nodes-1", CreationTimestamp: metav1.NewTime(time.Now().Add(-age))},
			Spec:       v1alpha1.AddOnOrderSpec{Action: v1alpha1.ActionCheck, ListNodes: &v1alpha1.NodeQuery{}},
		}
		hub, key := fake.NewClientBuilder().WithScheme(scheme).WithObjects(order).Build(), client.ObjectKeyFromObject(order)
		result, err := (&reconciler{client: hub, live: hub}).Reconcile(t.Context(), reconcile.Request{NamespacedName: key})
		if err != nil || (result.RequeueAfter > 0) != kept || result.RequeueAfter > 5*time.Minute-age {
			t.Errorf("after %s: %+v, %v", age, result, err)
		}
		if err := hub.Get(t.Context(), key, order); apierrors.IsNotFound(err) == kept {
			t.Errorf("after %s, reading the order gave %v", age, err)
		}
	}
}
