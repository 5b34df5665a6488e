package pin

import (
	"cmp"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// gates are asked in order about a step that has not started. While one refuses,
// the order is withdrawn and the pin gives that refusal as its reason to wait.
var gates = []func(snapshot, *v1alpha1.AddOnOrderSpec) *policy.Refusal{ocmNotReady}

func held(s snapshot, order *v1alpha1.AddOnOrderSpec) *policy.Refusal {
	for _, gate := range gates {
		if refusal := gate(s, order); refusal != nil {
			return refusal
		}
	}
	return nil
}

func ocmNotReady(s snapshot, order *v1alpha1.AddOnOrderSpec) *policy.Refusal {
	switch addOn := s.ocm.AddOn; {
	case len(order.Configs) == 0:
		return nil
	case order.Action == v1alpha1.ActionApply:
		return cmp.Or(s.ocm.Disabled(s.pin.Name), s.ocm.Exposed())
	case addOn != nil && addOn.Labels[v1alpha1.CreatedLabel] != "true":
		return cmp.Or(s.ocm.Exposed(), policy.Refuse(v1alpha1.ReasonAddOnNotOwned,
			"Pinion did not create the ManagedClusterAddOn, and leaves it to you: delete it, or take the cluster out of its Placement. To keep the add-on, set deletionPolicy to Keep"))
	default:
		return s.ocm.Exposed()
	}
}
