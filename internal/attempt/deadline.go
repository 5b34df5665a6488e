package attempt

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// maxExtensions bounds the restarts that move a deadline, in case the step is what crashes the agent.
const maxExtensions = 3

// Timing is what deadlines depend on beside the order. It differs between the agent,
// which watches workloads itself, and the hub, which waits for a klusterlet's reports.
type Timing struct {
	// MinRecovery is the least time for a recovery, so that a short timeout does not fail that too.
	MinRecovery time.Duration
	// Grace is the least time that is left after the process has started, so that its own absence fails no attempt.
	Grace time.Duration
}

// Budget is the time that an attempt, or its recovery, is given.
type Budget struct{ timeout, grace time.Duration }

// Timeout returns the time that an order allows its attempt.
func Timeout(order *v1alpha1.AddOnOrderSpec) time.Duration {
	return time.Duration(order.TimeoutSeconds) * time.Second
}

// Budget returns the time for the latest attempt, or for its recovery once that has begun.
func (t Timing) Budget(h History, order *v1alpha1.AddOnOrderSpec) Budget {
	timeout := Timeout(order)
	if h.State() == Recovering {
		timeout = max(timeout, t.MinRecovery)
	}
	return Budget{timeout: timeout, grace: min(timeout, t.Grace)}
}

// Deadline returns when an unfinished attempt or recovery times out. It is for a process
// that stores no Clock, and has been running since the given time.
func (t Timing) Deadline(h History, order *v1alpha1.AddOnOrderSpec, since time.Time) time.Time {
	start := h[0].StartedAt
	if recovery := h[0].Recovery; recovery != nil && recovery.StartedAt != nil {
		start = *recovery.StartedAt
	}
	budget := t.Budget(h, order)
	var clock Clock
	clock.Restart(budget, start.Time)
	clock.extend(budget, since)
	return clock.Deadline.Time
}

// Clock is the deadline of an attempt, or of its recovery once that has begun.
// Records store it, so later agents must be able to read its JSON.
type Clock struct {
	Deadline metav1.MicroTime `json:"deadline"`
	// Suspended is true while the deadline does not apply, as when nodes are left out.
	Suspended bool `json:"suspended,omitempty"`
	// Extensions counts the restarts of the process that moved the deadline.
	Extensions int `json:"extensions,omitempty"`
}

// Restart gives the work its whole timeout from now.
func (c *Clock) Restart(budget Budget, now time.Time) {
	*c = Clock{Deadline: metav1.NewMicroTime(now.Add(budget.timeout))}
}

// SetSuspended stops or starts the clock. After a suspension the work has its whole timeout again.
func (c *Clock) SetSuspended(suspended bool, budget Budget, now time.Time) {
	if c.Suspended && !suspended {
		c.Restart(budget, now)
	}
	c.Suspended = suspended
}

// Adjust moves the deadline by as much as an edit of the order has changed the timeout.
func (c *Clock) Adjust(before, after Budget) {
	c.Deadline = metav1.NewMicroTime(c.Deadline.Add(after.timeout - before.timeout))
}

// Resume corrects the deadline after the process has restarted.
func (c *Clock) Resume(budget Budget, now time.Time) {
	// More than a whole timeout can be left only if the cluster's time has been set back.
	if c.Suspended || c.Deadline.After(now.Add(budget.timeout)) {
		c.Restart(budget, now)
	}
	c.extend(budget, now)
}

// extend leaves the work at least its grace from the time at which the process started.
func (c *Clock) extend(budget Budget, since time.Time) {
	if least := since.Add(budget.grace); c.Deadline.Time.Before(least) && c.Extensions < maxExtensions {
		c.Deadline = metav1.NewMicroTime(least)
		c.Extensions++
	}
}

// CopyLimits updates the order of a running attempt with the fields that may be edited without
// making a new one. It copies nothing from an order for another attempt.
func CopyLimits(running, edited *v1alpha1.AddOnOrderSpec) {
	if running.Attempt == edited.Attempt {
		running.TimeoutSeconds, running.StableForSeconds = edited.TimeoutSeconds, edited.StableForSeconds
		running.OnFailure, running.Care = edited.OnFailure, *edited.Care.DeepCopy()
		running.Verify = edited.Verify.DeepCopy()
	}
}
