package metrics

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// activity is what a pin is busy with. Its clock starts again whenever this
// changes. The zero value is a pin at rest, or one that cannot be seen.
type activity struct {
	// blocker is the label of a wait, and running is true for a step.
	blocker string
	running bool

	// The rest tell one step or wait from the next.
	attempt    v1alpha1.AttemptID
	from       v1alpha1.Version
	recovering bool
	byNode     bool
	nodesDone  int32
}

func activityOf(pin *v1alpha1.AddOnPin) activity {
	status := &pin.Status
	a := activity{from: status.CurrentVersion}
	if len(status.History) > 0 {
		a.attempt = status.History[0].Attempt
	}
	earlier := pinstate.EarlierStep(pin)
	// The agent stops the clock of a step that waits for a person, as with nodes left out.
	waitsFor := pinstate.MeaningOf(status.Reason).WaitsFor
	parked := status.State == v1alpha1.StateInProgress && waitsFor == pinstate.Person

	switch {
	case pin.Unreachable():
		return activity{}
	case status.Recovery.Running():
		a.running, a.recovering = true, true
	case status.State == v1alpha1.StateInProgress && !parked:
		a.running = true
	case earlier != nil && !parked:
		a.running, a.attempt = true, earlier.Attempt
	case status.State == v1alpha1.StatePending || parked:
		// Not the reason itself, which changes as the agent tries again.
		a.blocker = blockerLabel(waitsFor)
		return a
	default:
		return activity{}
	}
	if nodes := status.Nodes; nodes != nil {
		a.byNode, a.nodesDone = true, nodes.Updated+nodes.LeftOut
	}
	return a
}

// timedPin is a pin with the times, on the hub's clock, of what it is busy with.
// It is never changed, and the pin is shared with the cache.
type timedPin struct {
	*v1alpha1.AddOnPin
	activity
	since time.Time
	// timeout is the pin's when the activity began, as an edit applies from the next attempt.
	timeout time.Duration
}

// advance returns what is known after a sighting. last is nil for the first.
func advance(last *timedPin, pin *v1alpha1.AddOnPin, now time.Time) *timedPin {
	next := &timedPin{AddOnPin: pin, activity: activityOf(pin), since: now, timeout: policy.Timeout(&pin.Spec)}
	switch stalled := meta.FindStatusCondition(pin.Status.Conditions, v1alpha1.ConditionStalled); {
	case last != nil && last.UID == pin.UID && last.activity == next.activity:
		next.since, next.timeout = last.since, last.timeout
	case last == nil && next.blocker == blockerLabel(pinstate.Person) && stalled != nil && stalled.Status == metav1.ConditionTrue && stalled.LastTransitionTime.Time.Before(now):
		// A hub stamped this, so it outlasts a restart.
		next.since = stalled.LastTransitionTime.Time
	}
	return next
}

// deadline is when the agent should have ended a running step, or its next node.
func (p *timedPin) deadline() time.Time {
	if p.byNode {
		// The wait before a node and the node itself each have the timeout.
		return p.since.Add(2 * p.timeout)
	}
	return p.since.Add(p.timeout)
}

// tracker times every pin. The zero value is ready, and safe for concurrent use.
type tracker struct {
	mu   sync.Mutex // guards pins
	pins map[client.ObjectKey]*timedPin
}

func (t *tracker) observe(pin *v1alpha1.AddOnPin, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pins == nil {
		t.pins = map[client.ObjectKey]*timedPin{}
	}
	key := client.ObjectKeyFromObject(pin)
	t.pins[key] = advance(t.pins[key], pin, now)
}

func (t *tracker) forget(key client.ObjectKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.pins, key)
}

// all returns pointers, where a List from the cache would copy each pin's struct.
func (t *tracker) all() []*timedPin {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.AppendSeq(make([]*timedPin, 0, len(t.pins)), maps.Values(t.pins))
}
