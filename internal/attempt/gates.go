package attempt

import (
	"cmp"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Doubts are the signs that a pin may not be what its owner wants now. The agent finds them in
// its record, and the hub in the order and the pin's history. A confirmed pin has none.
type Doubts struct {
	// Restored is true if the pin or its order is marked as restored from a backup.
	Restored bool
	// Older is true if the cluster has acted on a later generation of the same pin. A restore of etcd leaves no other mark.
	Older bool
	// New is true if the cluster has never acted on this pin.
	New bool
	// Unasked is true if the hub created the pin by itself, and the cluster has the add-on from an earlier pin.
	Unasked bool
	// LostAttempt is true if the order may have been tried already, and its report is gone.
	LostAttempt bool
}

// Diverged holds back an order that would change the cluster, until a person confirms its pin.
// A pin that is only new may do anything but lower the version. running is empty if nothing is installed.
func Diverged(order *v1alpha1.AddOnOrderSpec, running v1alpha1.Version, doubts Doubts) *policy.Refusal {
	var cause string
	switch {
	case doubts.Restored:
		cause = "was restored from a backup"
	case doubts.Older:
		cause = "is older than one that the cluster has seen"
	case doubts.Unasked && running != "" && order.Action != v1alpha1.ActionUninstall:
		cause = "was made by a profile, with nobody's say"
	case doubts.New && order.Action != v1alpha1.ActionUninstall && version.Lower(order.Version, running):
		cause = "is new to the cluster"
	case doubts.LostAttempt:
		cause = "has lost the record of its last attempt"
	default:
		return nil
	}

	switch isAgent := order.Site().Delivery == v1alpha1.DeliveryAgent; {
	case isAgent && running == order.Version:
		return policy.Refuse(v1alpha1.ReasonDiverged,
			"the agent's configuration differs from its AddOnDeploymentConfig, and the pin %s. Nothing was changed: edit that config to match, or retry to apply it as it is", cause)
	case isAgent && running == "":
		return policy.Refuse(v1alpha1.ReasonDiverged, "this pin %s, and the hub knows of no agent on the cluster. Nothing was changed: retry to go ahead", cause)
	case running == "":
		return policy.Refuse(v1alpha1.ReasonDiverged, "this pin %s, and the add-on is not installed. Nothing was changed: retry to go ahead", cause)
	default:
		return policy.Refuse(v1alpha1.ReasonDiverged,
			"the cluster runs %s, which differs from this pin, and the pin %s. Nothing was changed: edit the pin to match, or retry to apply it as it is", running, cause)
	}
}

// Replanning holds back an order that was planned from another version than the one found, which is empty if nothing is installed.
func Replanning(found v1alpha1.Version) *policy.Refusal {
	return policy.Refuse(v1alpha1.ReasonReplanning, "the cluster has %s; the hub is planning the way from there", cmp.Or(found, "nothing installed"))
}
