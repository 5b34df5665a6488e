package policy

import (
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// withdrawalGrace is how long a change that was taken back in Git still may not
// start: a GitOps tool can apply the commit that made it after the fact.
const withdrawalGrace = time.Hour

// AwaitsTurn says why a rollout's claim keeps a pin from starting, or returns nil. That is so for a version
// that the rollout has put in Git and not let start, and for a claim that cannot be read, which may be such a one.
func AwaitsTurn(pin *v1alpha1.AddOnPin, now time.Time) *Refusal {
	claim, err := pin.Claim()
	switch {
	case pin.DeletionTimestamp != nil:
		return nil
	case err != nil:
		return UnreadableClaim(pin, err)
	case claim == nil || claim.State == v1alpha1.ClaimGranted || claim.From == claim.To || !version.Same(pin.Spec.DesiredVersion, claim.To):
		return nil
	case pin.Spec.Retry != "" && pin.Spec.Retry != claim.Retry:
		// A person has asked for it since.
		return nil
	}
	const anyway = "To go ahead regardless, run 'pinion retry %s --cluster %s'"
	if claim.State != v1alpha1.ClaimWithdrawn {
		return Refuse(v1alpha1.ReasonWaitingForRollout, "AddOnRollout %s put this version in Git, and has not given the cluster its turn. "+anyway, claim.Rollout, pin.Name, pin.Namespace)
	}
	until := claim.At.Add(withdrawalGrace)
	if !now.Before(until) {
		return nil
	}
	refusal := Refuse(v1alpha1.ReasonWaitingForRollout, "AddOnRollout %s has just withdrawn this version, so it waits until %s. "+anyway,
		claim.Rollout, until.UTC().Format(time.RFC3339), pin.Name, pin.Namespace)
	refusal.Until = until
	return refusal
}

// UnreadableClaim explains an error of [v1alpha1.AddOnPin.Claim], on the pin and on a rollout that meets it.
func UnreadableClaim(pin *v1alpha1.AddOnPin, err error) *Refusal {
	return Refuse(v1alpha1.ReasonInvalidRollout,
		"a rollout's claim on the pin %s/%s cannot be read: %v. Correct it, or empty it with 'kubectl annotate addonpin %[2]s -n %[1]s --overwrite %[4]s='. "+
			"Once it is emptied, the pin's version no longer waits for a turn, and no undo can take the pin back",
		pin.Namespace, pin.Name, err, v1alpha1.ClaimAnnotation)
}
