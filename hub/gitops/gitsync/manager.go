// Package gitsync carries out what rollouts through Git ask of their repositories: it reads the
// branch, commits, and opens and follows pull requests.
//
// A rollout has at most one request running, and every request can be repeated: after a restart it
// makes no second commit and opens no second pull request. Nothing is kept here that cannot be read
// again. However many requests are running, only one repository's files are parsed in memory.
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

// maxAtOnce bounds the requests that run at the same time, for all rollouts together.
const maxAtOnce = 4

// Manager runs each rollout's requests in the background, so that a slow server holds up no decision.
// Its methods are for one goroutine.
type Manager struct {
	secrets   client.Reader
	namespace string
	// workers holds a worker for each rollout, by the rollout's name.
	workers  map[string]*worker
	slots    *semaphore.Weighted
	finished chan event.GenericEvent
}

// workerState is where a worker stands with its latest request.
type workerState int

const (
	// idle is ready for a request.
	idle workerState = iota
	// running has a request under way, which has the session to itself.
	running
	// unreported has finished a request, whose report the rollout has not read. A new request would
	// have been decided from the older report, so it is ignored.
	unreported
	// forgotten belongs to a rollout that has ended or is gone.
	forgotten
)

// worker runs the requests of one rollout.
type worker struct {
	uid     types.UID
	session *session

	mu     sync.Mutex // guards the fields below
	state  workerState
	report gitops.Report
	// last is the latest request, and cancel interrupts it.
	last   gitops.Request
	cancel context.CancelFunc
	// nextPoll is when the repository's interval, or a rate limit, next allows a request.
	nextPoll time.Time
}

// NewManager returns a manager that reads credentials from the Secrets in a namespace.
func NewManager(secrets client.Reader, namespace string) *Manager {
	return &Manager{
		secrets: secrets, namespace: namespace, workers: map[string]*worker{},
		slots: semaphore.NewWeighted(maxAtOnce), finished: make(chan event.GenericEvent),
	}
}

// Finished delivers a rollout whenever one of its requests ends.
func (m *Manager) Finished() <-chan event.GenericEvent { return m.finished }

// workerFor starts afresh for a rollout that was deleted and created again under the same name.
func (m *Manager) workerFor(rollout *v1alpha1.AddOnRollout) *worker {
	w := m.workers[rollout.Name]
	if w == nil || w.uid != rollout.UID {
		m.Forget(rollout.Name)
		w = &worker{uid: rollout.UID, session: &session{spec: rollout.Spec.Git.DeepCopy(), secrets: m.secrets, namespace: m.namespace}}
		m.workers[rollout.Name] = w
	}
	return w
}

// Report returns what a rollout's requests have found so far.
func (m *Manager) Report(rollout *v1alpha1.AddOnRollout) gitops.Report {
	w := m.workerFor(rollout)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.state == unreported {
		w.state = idle
	}
	return w.report
}

// Submit starts a request if one is due. It returns when to submit again, or the zero time if Finished
// will deliver the rollout. A new request that writes is due at once. Any other waits for the
// repository's interval, and after a failure all do.
func (m *Manager) Submit(ctx context.Context, rollout *v1alpha1.AddOnRollout, request gitops.Request) time.Time {
	w := m.workerFor(rollout)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.state != idle {
		return time.Time{}
	}
	isNew := request.ClosePullRequest != w.last.ClosePullRequest || !slices.Equal(request.Changes, w.last.Changes)
	urgent := isNew && request.Writes() && w.report.Problem == nil
	if !urgent && time.Now().Before(w.nextPoll) {
		return w.nextPoll
	}
	// ctx is the controller's, and so outlasts the reconcile that submits.
	requestCtx, cancel := context.WithCancel(ctx)
	w.state, w.last, w.cancel = running, request, cancel
	w.report.Writing = request.Writes()
	report, name := w.report, rollout.Name
	go func() {
		defer cancel()
		var wait time.Duration
		if m.slots.Acquire(requestCtx, 1) == nil {
			report, wait = w.session.run(requestCtx, request, report)
			m.slots.Release(1)
		}
		w.finish(report, wait)
		select {
		case m.finished <- event.GenericEvent{Object: &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: name}}}:
		case <-ctx.Done():
		}
	}()
	return time.Time{}
}

func (w *worker) finish(report gitops.Report, wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.state == forgotten {
		w.session.close()
		return
	}
	report.Writing = false
	w.state, w.report, w.nextPoll = unreported, report, time.Now().Add(wait)
}

// Forget interrupts the request of the rollout of a name, and discards its copy of the repository.
func (m *Manager) Forget(name string) {
	w := m.workers[name]
	if w == nil {
		return
	}
	delete(m.workers, name)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.state == running {
		w.cancel() // finish closes the session.
	} else {
		w.session.close()
	}
	w.state = forgotten
}
