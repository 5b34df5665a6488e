package notify

import (
	"time"

	"github.com/pinion-fleet/pinion/internal/calendar"
)

const (
	minBackoff = time.Second
	maxBackoff = 5 * time.Minute
)

// retryPolicy decides which event a sink gets next, and when. It does no I/O and reads
// no clock.
//
// Events go oldest first. One that the sink refuses lets the others pass, and is
// dropped only if it is refused again and again between accepted ones: a sink
// that refuses everything is set up wrongly, and loses nothing.
type retryPolicy struct {
	// accepted counts the events that the sink has taken.
	accepted int
	// failures counts the failed requests since then; last is the latest, or nil.
	failures int
	last     *failure
	// quietUntil holds back every request, and retryAt those for refused events.
	quietUntil, retryAt time.Time
}

// deliveryRecord is how one event has fared.
type deliveryRecord struct {
	refusals, strikes int
	// acceptedThen is retryPolicy.accepted at its last refusal.
	acceptedThen int
}

// next returns the event to send and the earliest time for it, or nil.
func (p *retryPolicy) next(queue []*queuedEvent) (*queuedEvent, time.Time) {
	var leastRefused *queuedEvent
	for _, it := range queue {
		if it.refusals == 0 || it.acceptedThen < p.accepted {
			return it, p.quietUntil
		}
		if leastRefused == nil || it.refusals < leastRefused.refusals {
			leastRefused = it
		}
	}
	return leastRefused, calendar.Later(p.quietUntil, p.retryAt)
}

func (p *retryPolicy) succeeded() {
	p.accepted++
	p.endBackoff()
}

// endBackoff ends the backing off.
func (p *retryPolicy) endBackoff() { *p = retryPolicy{accepted: p.accepted} }

// failed notes a failure, and reports whether to drop the event. jitter is in [0, 1).
func (p *retryPolicy) failed(it *queuedEvent, f *failure, now time.Time, jitter float64) (drop bool) {
	wait := func(backoff time.Duration) time.Time {
		return now.Add(max(f.retryAfter, time.Duration(float64(backoff)*(1+jitter)/2)))
	}
	p.last, p.retryAt = f, wait(min(minBackoff<<min(p.failures, 16), maxBackoff))
	p.failures++
	if f.strikes == 0 {
		p.quietUntil = p.retryAt
		return false
	}
	p.quietUntil = wait(minBackoff)
	if it.refusals > 0 && it.acceptedThen < p.accepted {
		it.strikes++
	}
	it.refusals, it.acceptedThen = it.refusals+1, p.accepted
	return it.strikes >= f.strikes
}
