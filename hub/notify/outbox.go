package notify

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/instant"
)

const (
	// lateness is how far the cursor stays behind. An event is stamped before its
	// write commits, which the API server allows a minute, and the next hub's
	// clock may be behind this one's.
	lateness = 2 * time.Minute

	maxQueued    = 10_000
	maxHeldBytes = 128 << 10
)

// outbox knows which events one sink is owed. It does no I/O and reads no clock.
//
// The objects that record the events are the durable queue. An outbox is a
// window on them, and can be made again from them and its cursor.
type outbox struct {
	capacity int
	// floor is the sink's creation. Nothing up to it is ever owed.
	floor time.Time
	// horizon is the time up to which every event is queued, spilled or finished.
	horizon time.Time
	// done holds the finished events that may be later than the cursor, with
	// their times. A time is zero until a scan has come across its event.
	done map[string]time.Time
	// queue is oldest first, and queued indexes it by id.
	queue  []*item
	queued map[string]*item
	// spilled is the time of the oldest event that found no room; zero if none.
	spilled time.Time
}

// item is an event that waits.
type item struct {
	event
	// orphan is true once no object records the event.
	orphan bool
	record
}

// newOutbox takes up a cursor, which is nil for a new sink. One that is older
// than its sink came from a backup.
func newOutbox(created time.Time, cursor *v1alpha1.EventCursor, capacity int) *outbox {
	o := &outbox{capacity: capacity, floor: justBefore(created), horizon: justBefore(created), done: map[string]time.Time{}, queued: map[string]*item{}}
	if cursor == nil {
		return o
	}
	o.horizon = instant.Later(o.horizon, cursor.After.Time)
	for _, id := range cursor.Done {
		o.done[id] = time.Time{}
	}
	for _, held := range cursor.Held {
		var e event
		if json.Unmarshal([]byte(held), &e) == nil && (e.Attempt == nil) != (e.Rollout == nil) {
			o.add(e, nil)
			o.orphan(e.ID)
		}
	}
	return o
}

// describer completes an event as it is queued. Nil leaves it as it is.
type describer func(event) event

// offer queues an event that may be old, if it is owed.
func (o *outbox) offer(e event, describe describer) {
	if e.At.After(o.horizon) {
		o.add(e, describe)
	}
}

// add queues a new event unless it is known. It may be older than the cursor,
// which then goes back for it.
func (o *outbox) add(e event, describe describer) {
	if _, done := o.done[e.ID]; done {
		o.done[e.ID] = e.At
		return
	}
	if o.queued[e.ID] != nil || !e.At.After(o.floor) || (!o.spilled.IsZero() && !e.At.Before(o.spilled)) {
		return
	}
	if describe != nil {
		e = describe(e)
	}
	// An attempt goes before a recovery that was recorded with it.
	at, _ := slices.BinarySearchFunc(o.queue, e, func(queued *item, e event) int {
		return cmp.Or(queued.At.Compare(e.At), cmp.Compare(queued.Type, e.Type), cmp.Compare(queued.ID, e.ID))
	})
	o.queued[e.ID] = &item{event: e}
	o.queue = slices.Insert(o.queue, at, o.queued[e.ID])
	if len(o.queue) > o.capacity {
		newest := o.queue[len(o.queue)-1]
		o.remove(newest)
		o.spilled = newest.At
	}
}

// orphan notes that no object records an event any longer.
func (o *outbox) orphan(id string) {
	if it := o.queued[id]; it != nil {
		it.orphan = true
	}
}

func (o *outbox) remove(it *item) {
	o.queue = slices.DeleteFunc(o.queue, func(other *item) bool { return other.ID == it.ID })
	delete(o.queued, it.ID)
}

// finish notes that an event is no longer owed, and moves the cursor on.
func (o *outbox) finish(it *item, now time.Time) {
	o.remove(it)
	o.done[it.ID] = it.At
	o.horizon = instant.Later(o.horizon, instant.Earlier(it.At, now).Add(-lateness))
	if len(o.done) > v1alpha1.MaxCursorDone {
		// In a burst, stay only as far behind as the cursor has room for.
		times := slices.SortedFunc(maps.Values(o.done), time.Time.Compare)
		o.horizon = instant.Later(o.horizon, times[len(times)-v1alpha1.MaxCursorDone-1])
	}
	after := o.after()
	maps.DeleteFunc(o.done, func(_ string, at time.Time) bool { return !at.After(after) })
}

// refilter forgets what a new filter excludes, and does not go back for what
// the old one excluded.
func (o *outbox) refilter(filter v1alpha1.EventFilter, now time.Time) {
	o.queue = slices.DeleteFunc(o.queue, func(it *item) bool { return !it.matches(filter) })
	maps.DeleteFunc(o.queued, func(_ string, it *item) bool { return !it.matches(filter) })
	o.horizon = instant.Later(o.horizon, now)
}

// after returns the time up to which nothing is owed.
func (o *outbox) after() time.Time {
	after := o.horizon
	if len(o.queue) > 0 {
		after = instant.Earlier(after, justBefore(o.queue[0].At))
	}
	if !o.spilled.IsZero() {
		after = instant.Earlier(after, justBefore(o.spilled))
	}
	return after
}

// wantsScan reports whether there is room for events that found none before.
func (o *outbox) wantsScan() bool { return !o.spilled.IsZero() && len(o.queue) <= o.capacity/2 }

// beginScan returns the time after which every recorded event must be offered
// again. Nothing may be finished until that has been done.
func (o *outbox) beginScan() time.Time {
	o.horizon, o.spilled = o.after(), time.Time{}
	return o.horizon
}

// cursor returns what a new hub needs.
func (o *outbox) cursor() *v1alpha1.EventCursor {
	ids := slices.Sorted(maps.Keys(o.done))
	cursor := &v1alpha1.EventCursor{After: metav1.NewMicroTime(o.after()), Done: ids[:min(len(ids), v1alpha1.MaxCursorDone)]}
	room := maxHeldBytes
	for _, it := range o.queue {
		if !it.orphan {
			continue
		}
		held, err := json.Marshal(it.event)
		if room -= len(held); err != nil || room < 0 || len(cursor.Held) == v1alpha1.MaxCursorHeld {
			break
		}
		cursor.Held = append(cursor.Held, string(held))
	}
	return cursor
}

// justBefore returns the last time before t that a cursor can hold.
func justBefore(t time.Time) time.Time { return t.Add(-time.Microsecond) }
