package request

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestRollBackFromLeavesTheVersionOrChangesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		previous v1alpha1.Version
		want     v1alpha1.Version
		refusal  string
	}{
		"after an upgrade":         {previous: "1.0.0", want: "1.0.0"},
		"after a change of values": {previous: "1.1.0", refusal: "was to its settings"},
		"after a rollback":         {previous: "1.2.0", refusal: "was a rollback"},
	} {
		t.Run(name, func(t *testing.T) {
			pin := &v1alpha1.AddOnPin{Spec: v1alpha1.AddOnPinSpec{DesiredVersion: "1.1.0", Values: &runtime.RawExtension{Raw: []byte(`{"a":1}`)}}}
			pin.Status.State, pin.Status.CurrentVersion = v1alpha1.StateSucceeded, "1.1.0"
			pin.Status.LastGoodTarget, pin.Status.PreviousTarget = new(pin.Spec.Target()), &v1alpha1.PinTarget{Version: c.previous}
			before := pin.DeepCopy()
			_, err := RollBackFrom(pin, "1.1.0")
			if c.refusal == "" && (err != nil || pin.Spec.DesiredVersion != c.want) {
				t.Errorf("got %s and %v, want %s", pin.Spec.DesiredVersion, err, c.want)
			}
			if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal) || !reflect.DeepEqual(pin, before)) {
				t.Errorf("got %v and %+v, want %q and no edit", err, pin.Spec, c.refusal)
			}
		})
	}
}
