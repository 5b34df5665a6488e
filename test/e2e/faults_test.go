package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// repositories stands in front of the registry. It counts the requests for each
// add-on's repository, and can answer them in the registry's place.
var repositories = &registryFront{faults: map[string]http.HandlerFunc{}, requests: map[string][]time.Time{}}

type registryFront struct {
	// registry is the one behind it.
	registry http.Handler

	mu       sync.Mutex // guards the rest
	faults   map[string]http.HandlerFunc
	requests map[string][]time.Time
}

func (f *registryFront) wrap(registry http.Handler) http.Handler {
	f.registry = registry
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		addOn, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v2/charts/"), "/")
		f.mu.Lock()
		f.requests[addOn] = append(f.requests[addOn], time.Now())
		fault := f.faults[addOn]
		f.mu.Unlock()
		if fault == nil {
			fault = registry.ServeHTTP
		}
		fault(w, r)
	})
}

// setRegistry has fault answer for the add-on's repository, or the registry
// again if it is nil. Requests are counted afresh.
func (a *addOn) setRegistry(fault http.HandlerFunc) {
	awaitContents(a.t, a.name) // or the hub's own pull would be counted
	repositories.mu.Lock()
	defer repositories.mu.Unlock()
	repositories.faults[a.name], repositories.requests[a.name] = fault, nil
}

// registryRequests returns when the add-on's repository was asked for anything.
func (a *addOn) registryRequests() []time.Time {
	repositories.mu.Lock()
	defer repositories.mu.Unlock()
	return slices.Clone(repositories.requests[a.name])
}

func answer(code int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if retryAfter != "" {
			w.Header().Set("Retry-After", retryAfter)
		}
		w.WriteHeader(code)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// outage is one scenario's part in a disruption that several share.
type outage struct {
	// begin returns once every scenario has called it, and the outage has begun.
	begin func()
	// end does the same for its end.
	end func()
}

// share runs all the scenarios at once around a single outage.
func share(t *testing.T, begin, end func() error, scenarios map[string]func(*testing.T, outage)) {
	var arrivals [2]sync.WaitGroup
	done := [2]chan struct{}{make(chan struct{}), make(chan struct{})}
	var running sync.WaitGroup
	for name, scenario := range scenarios {
		var arrive, pass [2]func()
		for i := range arrivals {
			arrivals[i].Add(1)
			arrive[i] = sync.OnceFunc(arrivals[i].Done)
			pass[i] = func() { arrive[i](); <-done[i] }
		}
		// Not t.Parallel, whose limit could leave no room for the last to arrive.
		running.Go(func() {
			// One that fails, or that -run leaves out, holds nobody up.
			defer func() { arrive[0](); arrive[1]() }()
			t.Run(name, func(t *testing.T) { scenario(t, outage{begin: pass[0], end: pass[1]}) })
		})
	}
	for i, change := range []func() error{begin, end} {
		arrivals[i].Wait()
		if err := change(); err != nil {
			t.Error(err)
		}
		close(done[i])
	}
	running.Wait()
}
