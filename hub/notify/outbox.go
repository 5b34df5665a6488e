package notify

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
)

const (
	// cursorLag is how far the cursor stays behind. An event is stamped before its
	// write commits, which the API server allows a minute, and the next hub's
	// clock may be behind this one's.
	cursorLag = 2 * time.Minute

	maxQueued    = 10_000
	maxHeldBytes = 128 << 10
)

// outbox knows which events one sink is owed. It does no I/O and reads no clock.
//
// The objects that record the events are the durable queue. An outbox is a
// window on them, and can be made again from them and its cursor.
type outbox struct {
	capacity int
	// sinkCreated is the sink's creation. Nothing up to it is ever owed.
	sinkCreated time.Time
	// horizon is the time up to which every event is queued, spilled or finished.
	horizon time.Time
	// done holds the finished events that may be later than the cursor, with
	// their times. A time is zero until a scan has come across its event.
	done map[string]time.Time
	// queue is oldest first, and queued indexes it by id.
	queue  []*queuedEvent
	queued map[string]*queuedEvent
	// spilled holds, by id, the times of the recorded events that found no room.
	spilled map[string]time.Time
	// oldestSpilled is the earliest of those since the last scan; zero if none.
	oldestSpilled time.Time
	// refiltered is true until a scan has sorted out the spilled events that a new filter excludes.
	refiltered bool
	// lost holds the ids of the orphans that found no room of late, so that each counts once.
	lost *lru.Cache
}

// queuedEvent is an event that waits.
type queuedEvent struct {
	event
	// orphan is true once no object records the event.
	orphan bool
	deliveryRecord
}

// newOutbox takes up a cursor, which is nil for a new sink. One that is older
// than its sink came from a backup.
func newOutbox(created time.Time, cursor *v1alpha1.EventCursor, capacity int) *outbox {
	o := &outbox{
		capacity: capacity, sinkCreated: justBefore(created), horizon: justBefore(created), done: map[string]time.Time{}, queued: map[string]*queuedEvent{},
		spilled: map[string]time.Time{}, lost: lru.New(maxQueued),
	}
	if cursor == nil {
		return o
	}
	o.horizon = calendar.Later(o.horizon, cursor.After.Time)
	for _, id := range cursor.Done {
		o.done[id] = time.Time{}
	}
	for _, held := range cursor.Held {
		var e event
		if json.Unmarshal([]byte(held), &e) == nil && (e.Attempt == nil) != (e.Rollout == nil) {
			o.add(e, nil)
			o.orphan(e, nil)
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
	if _, lost := o.lost.Get(e.ID); lost || o.queued[e.ID] != nil || !e.At.After(o.sinkCreated) {
		return
	}
	if !o.oldestSpilled.IsZero() && !e.At.Before(o.oldestSpilled) {
		o.spilled[e.ID] = e.At
		return
	}
	o.insert(e, describe)
	if len(o.queue) > o.capacity {
		o.spillNewest()
	}
}

func (o *outbox) insert(e event, describe describer) {
	delete(o.spilled, e.ID)
	if describe != nil {
		e = describe(e)
	}
	// An attempt goes before a recovery that was recorded with it.
	at, _ := slices.BinarySearchFunc(o.queue, e, func(queued *queuedEvent, e event) int {
		return cmp.Or(queued.At.Compare(e.At), cmp.Compare(queued.Type, e.Type), cmp.Compare(queued.ID, e.ID))
	})
	o.queued[e.ID] = &queuedEvent{event: e}
	o.queue = slices.Insert(o.queue, at, o.queued[e.ID])
}

// spillNewest leaves the newest event that is still recorded to a later scan. It is false if there is none.
func (o *outbox) spillNewest() bool {
	for _, it := range slices.Backward(o.queue) {
		if !it.orphan {
			o.remove(it)
			o.spilled[it.ID], o.oldestSpilled = it.At, calendar.Sooner(o.oldestSpilled, it.At)
			return true
		}
	}
	return false
}

// orphan notes that no object records an event any longer. No scan would find it, so it takes
// the place of one that is recorded. It is lost if it is owed and the queue holds only orphans.
func (o *outbox) orphan(e event, describe describer) (lost bool) {
	o.offer(e, describe)
	if _, spilled := o.spilled[e.ID]; spilled {
		if len(o.queue) == o.capacity && !o.spillNewest() {
			delete(o.spilled, e.ID)
			o.lost.Add(e.ID, nil)
			return true
		}
		o.insert(e, describe)
	}
	if it := o.queued[e.ID]; it != nil {
		it.orphan = true
	}
	return false
}

// exclude forgets an event that the filter does not pass, if it was spilled under an earlier one.
func (o *outbox) exclude(e event) { delete(o.spilled, e.ID) }

// pending returns the times of the events that are owed.
func (o *outbox) pending() []time.Time {
	times := slices.Collect(maps.Values(o.spilled))
	for _, it := range o.queue {
		times = append(times, it.At)
	}
	return times
}

// missingSince returns how many of the events that an earlier hub counted as pending the first scan did not find.
func (o *outbox) missingSince(saved *v1alpha1.EventSinkStatus) int {
	if saved.Cursor == nil || saved.Cursor.Through == nil {
		return 0
	}
	found := slices.DeleteFunc(o.pending(), saved.Cursor.Through.Time.Before)
	return max(int(saved.Pending)-len(found), 0)
}

func (o *outbox) remove(it *queuedEvent) {
	o.queue = slices.DeleteFunc(o.queue, func(other *queuedEvent) bool { return other.ID == it.ID })
	delete(o.queued, it.ID)
}

// finish notes that an event is no longer owed, and moves the cursor on.
func (o *outbox) finish(it *queuedEvent, now time.Time) {
	o.remove(it)
	o.done[it.ID] = it.At
	o.horizon = calendar.Later(o.horizon, calendar.Earlier(it.At, now).Add(-cursorLag))
	if len(o.done) > v1alpha1.MaxCursorDone {
		// In a burst, stay only as far behind as the cursor has room for.
		times := slices.SortedFunc(maps.Values(o.done), time.Time.Compare)
		o.horizon = calendar.Later(o.horizon, times[len(times)-v1alpha1.MaxCursorDone-1])
	}
	after := o.after()
	maps.DeleteFunc(o.done, func(_ string, at time.Time) bool { return !at.After(after) })
}

// refilter forgets what a new filter excludes, and does not go back for what
// the old one excluded.
func (o *outbox) refilter(filter v1alpha1.EventFilter, now time.Time) {
	o.queue = slices.DeleteFunc(o.queue, func(it *queuedEvent) bool { return !it.matches(filter) })
	maps.DeleteFunc(o.queued, func(_ string, it *queuedEvent) bool { return !it.matches(filter) })
	o.horizon, o.refiltered = calendar.Later(o.horizon, now), len(o.spilled) > 0
}

// after returns the time up to which nothing is owed.
func (o *outbox) after() time.Time {
	after := o.horizon
	if len(o.queue) > 0 {
		after = calendar.Earlier(after, justBefore(o.queue[0].At))
	}
	if !o.oldestSpilled.IsZero() {
		after = calendar.Earlier(after, justBefore(o.oldestSpilled))
	}
	return after
}

// wantsScan reports whether the events that found no room should be read again.
func (o *outbox) wantsScan() bool {
	return o.refiltered || (!o.oldestSpilled.IsZero() && len(o.queue) <= o.capacity/2)
}

// beginScan returns the time after which every recorded event must be offered
// again. Nothing may be finished until that has been done.
func (o *outbox) beginScan() time.Time {
	o.horizon, o.oldestSpilled, o.refiltered = o.after(), time.Time{}, false
	return o.horizon
}

// cursor returns what a new hub needs.
func (o *outbox) cursor() *v1alpha1.EventCursor {
	ids := slices.Sorted(maps.Keys(o.done))
	cursor := &v1alpha1.EventCursor{After: metav1.NewMicroTime(o.after()), Done: ids[:min(len(ids), v1alpha1.MaxCursorDone)]}
	if pending := o.pending(); len(pending) > 0 {
		cursor.Through = new(metav1.NewMicroTime(slices.MaxFunc(pending, time.Time.Compare)))
	}
	room := maxHeldBytes
	for _, it := range o.queue {
		if !it.orphan {
			continue
		}
		held, err := json.Marshal(it.event)
		room -= len(held)
		if err != nil || room < 0 || len(cursor.Held) == v1alpha1.MaxCursorHeld {
			break
		}
		cursor.Held = append(cursor.Held, string(held))
	}
	return cursor
}

// justBefore returns the last time before t that a cursor can hold.
func justBefore(t time.Time) time.Time { return t.Add(-time.Microsecond) }
