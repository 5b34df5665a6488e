package attempt

import (
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// Waiting words a gate's refusal of an attempt for the order's status.
func Waiting(id v1alpha1.AttemptID, refusal *policy.Refusal) *v1alpha1.Waiting {
	return &v1alpha1.Waiting{Attempt: id, Reason: refusal.Reason, Message: message.Cap(refusal.Message)}
}

// Summarize sets the conditions of an order's next status. They are about the attempt
// that the order asks for, so neither the outcome nor the wait of an earlier one counts.
func Summarize(status *v1alpha1.AddOnOrderStatus, order *v1alpha1.AddOnOrder, now time.Time) {
	write := conditions.For(&status.Observed, order.Generation, now)
	switch id := order.Spec.Attempt; {
	case status.Waiting != nil && status.Waiting.Attempt == id:
		write.SummarizeBriefly(conditions.Waiting(status.Waiting.Reason), status.Waiting.Reason)
	case History(status.Attempts).IsLatest(id):
		latest := status.Attempts[0]
		write.SummarizeBriefly(conditions.Of(latest.State, latest.Reason, latest.Recovery), latest.Reason)
	default:
		write.SummarizeBriefly(conditions.Reconciling, v1alpha1.ReasonWaitingForAgent)
	}
}
