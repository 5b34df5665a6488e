// Package gitsync runs the requests of rollouts through Git: it reads the branch,
// commits, and opens and follows pull requests.
//
// A rollout has one request under way at most, and every request can be repeated:
// after a restart it makes no second commit and opens no second pull request.
// Nothing is kept here that cannot be read again. However many requests are under
// way, only one repository's files are parsed in memory.
package gitsync

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
)

// maxAtOnce bounds the requests under way, and so the repositories being unpacked.
const maxAtOnce = 4

// Manager has a courier for each rollout. Its methods are for one goroutine.
type Manager struct {
	secrets   client.Reader
	namespace string
	couriers  map[string]*courier
	slots     *semaphore.Weighted
	finished  chan event.GenericEvent
}

// courier is one rollout's.
type courier struct {
	uid types.UID
	// session belongs to the request that is under way, if one is.
	session *session

	mu     sync.Mutex // guards the rest
	report gitops.Report
	// cancel is nil while no request is under way.
	cancel context.CancelFunc
	// fresh is true from a request's end until its report has been taken.
	fresh, dismissed bool
	last             gitops.Request
	due              time.Time
}

// NewManager returns a desk that reads credentials from Secrets in a namespace.
func NewManager(secrets client.Reader, namespace string) *Manager {
	return &Manager{
		secrets: secrets, namespace: namespace, couriers: map[string]*courier{},
		slots: semaphore.NewWeighted(maxAtOnce), finished: make(chan event.GenericEvent),
	}
}

// Finished delivers a rollout whenever one of its requests ends.
func (m *Manager) Finished() <-chan event.GenericEvent { return m.finished }

func (m *Manager) courierOf(rollout *v1alpha1.AddOnRollout) *courier {
	c := m.couriers[rollout.Name]
	if c == nil || c.uid != rollout.UID {
		m.Forget(rollout.Name)
		c = &courier{uid: rollout.UID, session: &session{spec: rollout.Spec.Git.DeepCopy(), secrets: m.secrets, namespace: m.namespace}}
		m.couriers[rollout.Name] = c
	}
	return c
}

// Report returns what a rollout's requests have found so far.
func (m *Manager) Report(rollout *v1alpha1.AddOnRollout) gitops.Report {
	c := m.courierOf(rollout)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fresh = false
	return c.report
}

// Submit starts a request, and returns when to ask again. A new request that writes
// goes at once. Any other waits for the repository's interval, as do all after a failure.
func (m *Manager) Submit(ctx context.Context, rollout *v1alpha1.AddOnRollout, request gitops.Request) time.Time {
	c := m.courierOf(rollout)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancel != nil || c.fresh {
		return time.Time{} // its return brings another decision
	}
	urgent := request.Writes() && c.report.Problem == nil && (request.ClosePullRequest != c.last.ClosePullRequest || !slices.Equal(request.Changes, c.last.Changes))
	if !urgent && time.Now().Before(c.due) {
		return c.due
	}
	// The context is the controller's, and outlasts the decision.
	requestCtx, cancel := context.WithCancel(ctx)
	c.cancel, c.last, c.report.Writing = cancel, request, request.Writes()
	report, returned := c.report, event.GenericEvent{Object: &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: rollout.Name}}}
	go func() {
		defer cancel()
		var rest time.Duration
		if m.slots.Acquire(requestCtx, 1) == nil {
			report, rest = c.session.run(requestCtx, request, report)
			m.slots.Release(1)
		}
		c.end(report, rest)
		select {
		case m.finished <- returned:
		case <-ctx.Done():
		}
	}()
	return time.Time{}
}

func (c *courier) end(report gitops.Report, rest time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	report.Writing = false
	if c.report, c.due, c.cancel, c.fresh = report, time.Now().Add(rest), nil, true; c.dismissed {
		c.session.close()
	}
}

// Forget ends the requests of the rollout of a name, and discards its copy of the repository.
func (m *Manager) Forget(name string) {
	c := m.couriers[name]
	if c == nil {
		return
	}
	delete(m.couriers, name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dismissed = true; c.cancel != nil {
		c.cancel()
	} else {
		c.session.close()
	}
}
