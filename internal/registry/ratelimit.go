package registry

import (
	"net/http"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// rateLimits keeps requests from the hosts that have answered 429.
type rateLimits struct {
	clock clock.PassiveClock

	mu    sync.Mutex // guards hosts
	hosts map[string]rateLimit
}

// rateLimit is a pause in the requests to one host.
type rateLimit struct {
	until time.Time
	// pauses counts those in a row that ended in another 429.
	pauses int
}

// check returns the error that a request to the host would likely get, or nil if it may be made.
func (r *rateLimits) check(host string) *Error {
	r.mu.Lock()
	defer r.mu.Unlock()
	left := r.hosts[host].until.Sub(r.clock.Now())
	if left <= 0 {
		return nil
	}
	e := rateLimited(host)
	e.RetryAfter = min(left, maxRetryAfter)
	return e
}

// observe takes in a response from a host.
func (r *rateLimits) observe(host string, resp *http.Response) {
	r.mu.Lock()
	defer r.mu.Unlock()
	limit, now := r.hosts[host], r.clock.Now()
	switch {
	case now.Before(limit.until):
		// The request was under way when the pause began.
	case resp.StatusCode == http.StatusTooManyRequests:
		limit.pauses++
		limit.until = now.Add(max(Backoff(limit.pauses, nil), retryAfter(resp, now)))
		r.hosts[host] = limit
	default:
		delete(r.hosts, host)
	}
}
