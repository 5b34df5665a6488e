// Package courier runs the errands of rollouts through Git: it reads the branch,
// commits, and opens and follows pull requests.
//
// A rollout has one errand under way at most, and every errand can be repeated:
// after a restart it makes no second commit and opens no second pull request.
// Nothing is kept here that cannot be read again. However many errands are under
// way, only one repository's files are parsed in memory.
package courier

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

// maxAtOnce bounds the errands under way, and so the repositories being unpacked.
const maxAtOnce = 4

// Desk has a courier for each rollout. Its methods are for one goroutine.
type Desk struct {
	secrets   client.Reader
	namespace string
	couriers  map[string]*courier
	slots     *semaphore.Weighted
	returns   chan event.GenericEvent
}

// courier is one rollout's.
type courier struct {
	uid types.UID
	// trip belongs to the errand that is under way, if one is.
	trip *trip

	mu     sync.Mutex // guards the rest
	report gitops.Report
	// cancel is nil while no errand is under way.
	cancel context.CancelFunc
	// fresh is true from an errand's end until its report has been taken.
	fresh, dismissed bool
	last             gitops.Errand
	due              time.Time
}

// NewDesk returns a desk that reads credentials from Secrets in a namespace.
func NewDesk(secrets client.Reader, namespace string) *Desk {
	return &Desk{
		secrets: secrets, namespace: namespace, couriers: map[string]*courier{},
		slots: semaphore.NewWeighted(maxAtOnce), returns: make(chan event.GenericEvent),
	}
}

// Returns delivers a rollout whenever one of its errands ends.
func (d *Desk) Returns() <-chan event.GenericEvent { return d.returns }

func (d *Desk) courierOf(rollout *v1alpha1.AddOnRollout) *courier {
	c := d.couriers[rollout.Name]
	if c == nil || c.uid != rollout.UID {
		d.Dismiss(rollout.Name)
		c = &courier{uid: rollout.UID, trip: &trip{spec: rollout.Spec.Git.DeepCopy(), secrets: d.secrets, namespace: d.namespace}}
		d.couriers[rollout.Name] = c
	}
	return c
}

// Report returns what a rollout's errands have found so far.
func (d *Desk) Report(rollout *v1alpha1.AddOnRollout) gitops.Report {
	c := d.courierOf(rollout)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fresh = false
	return c.report
}

// Send starts an errand, and returns when to ask again. A new errand that writes
// goes at once. Any other waits for the repository's interval, as do all after a failure.
func (d *Desk) Send(ctx context.Context, rollout *v1alpha1.AddOnRollout, errand gitops.Errand) time.Time {
	c := d.courierOf(rollout)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancel != nil || c.fresh {
		return time.Time{} // its return brings another decision
	}
	urgent := errand.Writes() && c.report.Problem == nil && (errand.Close != c.last.Close || !slices.Equal(errand.Changes, c.last.Changes))
	if !urgent && time.Now().Before(c.due) {
		return c.due
	}
	// The context is the controller's, and outlasts the decision.
	errandCtx, cancel := context.WithCancel(ctx)
	c.cancel, c.last, c.report.Writing = cancel, errand, errand.Writes()
	report, returned := c.report, event.GenericEvent{Object: &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: rollout.Name}}}
	go func() {
		defer cancel()
		var rest time.Duration
		if d.slots.Acquire(errandCtx, 1) == nil {
			report, rest = c.trip.run(errandCtx, errand, report)
			d.slots.Release(1)
		}
		c.end(report, rest)
		select {
		case d.returns <- returned:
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
		c.trip.close()
	}
}

// Dismiss ends the errands of the rollout of a name, and discards its copy of the repository.
func (d *Desk) Dismiss(name string) {
	c := d.couriers[name]
	if c == nil {
		return
	}
	delete(d.couriers, name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dismissed = true; c.cancel != nil {
		c.cancel()
	} else {
		c.trip.close()
	}
}
