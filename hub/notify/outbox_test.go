package notify

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
)

func eventAt(id string, after time.Duration) event {
	return event{ID: id, Type: v1alpha1.EventAttempt, At: epoch.Add(after), Attempt: &attemptData{AddOn: id}}
}

// resumed makes an outbox from a cursor and the events that objects record.
func resumed(created time.Time, cursor *v1alpha1.EventCursor, capacity int, recorded []event) *outbox {
	o := newOutbox(created, cursor, capacity)
	scan(o, recorded)
	return o
}

func scan(o *outbox, recorded []event) {
	o.beginScan()
	for _, e := range recorded {
		o.offer(e, nil)
	}
}

func owed(o *outbox) string {
	var ids []string
	for _, it := range o.queue {
		ids = append(ids, it.ID)
	}
	return strings.Join(ids, " ")
}

func TestWhatANewHubOwes(t *testing.T) {
	recorded := []event{eventAt("c", 3*time.Hour), eventAt("past", -time.Second), eventAt("a", 0), eventAt("b", time.Hour)}
	sendAll := func(o *outbox) {
		for len(o.queue) > 0 {
			o.finish(o.queue[0], epoch.Add(4*time.Hour))
		}
	}
	for name, c := range map[string]struct {
		before  func(*outbox)
		created time.Duration
		also    []event
		want    string
	}{
		"all since the sink was made, in order": {before: func(*outbox) {}, want: "a b c"},
		"nothing that was delivered":            {before: sendAll},
		"one that was passed over":              {before: func(o *outbox) { o.finish(o.queue[1], epoch.Add(4*time.Hour)) }, want: "a c"},
		"one whose write was slow":              {before: sendAll, also: []event{eventAt("slow", 3*time.Hour-time.Minute)}, want: "slow"},
		"one stamped by a clock far behind": {before: func(o *outbox) {
			sendAll(o)
			o.add(eventAt("skewed", 2*time.Hour), nil)
		}, also: []event{eventAt("skewed", 2*time.Hour)}, want: "skewed"},
		"one whose pin has gone": {before: func(o *outbox) {
			sendAll(o)
			o.add(eventAt("gone", 4*time.Hour), nil)
			o.orphan(eventAt("gone", 4*time.Hour), nil)
		}, want: "gone"},
		"nothing from before a sink's restore": {before: func(*outbox) {}, created: 2 * time.Hour, want: "c"},
		"nothing that an old filter excluded": {before: func(o *outbox) {
			o.refilter(v1alpha1.EventFilter{AddOns: []string{"new"}}, epoch.Add(4*time.Hour))
		}, also: []event{eventAt("new", time.Hour)}},
	} {
		o := resumed(epoch, nil, maxQueued, recorded)
		c.before(o)
		if got := owed(resumed(epoch.Add(c.created), o.cursor(), maxQueued, slices.Concat(recorded, c.also))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestARolloutFollowsTheAttemptsOfItsLastSecond(t *testing.T) {
	rollout := only(rolloutWith(nil))
	if got := owed(resumed(epoch, nil, maxQueued, []event{rollout, eventAt("attempt", 700*time.Millisecond)})); got != "attempt "+rollout.ID {
		t.Errorf("the order is %q", got)
	}
}

func TestABurstKeepsTheCursorSmallAndExact(t *testing.T) {
	var recorded []event
	for i := range 2000 {
		recorded = append(recorded, eventAt(fmt.Sprint(i), time.Duration(i)*time.Millisecond))
	}
	o := resumed(epoch, nil, maxQueued, recorded)
	for len(o.queue) > 2 {
		o.finish(o.queue[0], epoch.Add(time.Minute))
	}
	if got := owed(resumed(epoch, o.cursor(), maxQueued, recorded)); got != "1998 1999" || len(o.done) > v1alpha1.MaxCursorDone {
		t.Errorf("%q is owed, and %d ids are kept", got, len(o.done))
	}
}

func TestBackingOff(t *testing.T) {
	waits := func(f *failure, jitter float64) (waits []time.Duration) {
		var p retryPolicy
		queue := []*queuedEvent{{}}
		for i := range 100 {
			if p.failed(queue[0], f, epoch, jitter) {
				t.Fatalf("dropped an event after %+v, though the sink accepted no other", f)
			}
			if _, due := p.next(queue); i < 3 || i == 99 {
				waits = append(waits, due.Sub(epoch))
			}
		}
		return waits
	}
	for want, got := range map[string][]time.Duration{
		"[1s 2s 4s 5m0s]":     waits(failureOfStatus(503), 1),
		"[500ms 1s 2s 2m30s]": waits(failureOfStatus(400), 0),
		"[3s 3s 4s 5m0s]":     waits(&failure{retryAfter: 3 * time.Second}, 1),
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// The sink has outages and refuses some events for good, writes commit out of
// order, the outbox overflows, and the hub is killed, with or without a save.
func TestEveryEventArrivesWhateverHappens(t *testing.T) {
	const capacity = 16
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var (
			now      = epoch.Add(time.Hour)
			recorded []event
			o        = resumed(epoch, nil, capacity, nil)
			saved    *v1alpha1.EventCursor
			p        retryPolicy
			outage   int
			// finished is true for the events that a save has covered, and false for those since.
			finished = map[string]bool{}
			poison   = map[string]bool{}
		)
		record := func(delay time.Duration, refused bool) event {
			e := eventAt(fmt.Sprint(len(recorded)), now.Sub(epoch)-delay)
			recorded, poison[e.ID] = append(recorded, e), refused
			return e
		}
		restart := func() {
			random.Shuffle(len(recorded), func(i, j int) { recorded[i], recorded[j] = recorded[j], recorded[i] })
			o, p = resumed(epoch, saved, capacity, recorded), retryPolicy{}
			for id, covered := range finished {
				if !covered {
					delete(finished, id)
				}
			}
		}
		send := func() {
			if o.wantsScan() {
				scan(o, recorded)
			}
			it, due := p.next(o.queue)
			if it == nil {
				return
			}
			now = calendar.Later(now, due).Truncate(time.Microsecond)
			if _, again := finished[it.ID]; again {
				t.Fatalf("seed %d: event %s was sent again", seed, it.ID)
			}
			switch {
			case outage == 0 && !poison[it.ID]:
				p.succeeded()
			case outage != 0:
				if !p.failed(it, failureOfStatus(outage), now, random.Float64()) {
					return
				}
				if !poison[it.ID] {
					t.Fatalf("seed %d: an outage dropped event %s", seed, it.ID)
				}
			case !p.failed(it, failureOfStatus(422), now, random.Float64()):
				return
			}
			o.finish(it, now)
			finished[it.ID] = false
		}

		for range 300 {
			now = now.Add(time.Duration(random.IntN(20_000)) * time.Millisecond)
			delay := time.Duration(random.IntN(60)) * time.Second
			switch n := random.IntN(100); {
			case n < 35:
				o.add(record(delay, random.IntN(12) == 0), nil)
			case n < 80:
				send()
			case n < 90:
				saved = o.cursor()
				for id := range finished {
					finished[id] = true
				}
			case n < 94:
				record(delay, false) // the hub dies before it sees this one
				restart()
			default:
				outage = []int{0, 0, 0, 401, 429, 500, 503}[random.IntN(7)]
			}
			if len(o.queue) > capacity || len(o.queue) != len(o.queued) {
				t.Fatalf("seed %d: %d events are queued and %d indexed", seed, len(o.queue), len(o.queued))
			}
		}
		outage = 0
		for range 5 * len(recorded) {
			send()
		}
		for _, e := range recorded {
			if _, ok := finished[e.ID]; !ok && !poison[e.ID] {
				t.Fatalf("seed %d: event %s never arrived; %q is queued", seed, e.ID, owed(o))
			}
		}
	}
}

func TestOnlyAnEventThatIsRefusedAmongAcceptedOnesIsDropped(t *testing.T) {
	o, p := resumed(epoch, nil, maxQueued, []event{eventAt("bad", 0), eventAt("a", 1), eventAt("b", 2), eventAt("c", 3)}), retryPolicy{}
	var requests []string
	for len(o.queue) > 0 && len(requests) < 20 {
		it, _ := p.next(o.queue)
		requests = append(requests, it.ID)
		if it.ID != "bad" {
			p.succeeded()
		} else if !p.failed(it, failureOfStatus(400), epoch, 0) {
			continue
		}
		o.finish(it, epoch)
	}
	if got, want := strings.Join(requests, " "), "bad a bad b bad c"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The outbox overflows, records go, and the hub is killed, after which more of them go.
func TestEveryEventArrivesOrIsCountedOnce(t *testing.T) {
	var lostInAll, shortInAll int
	for seed := range uint64(100) {
		random, capacity := rand.New(rand.NewPCG(seed, 0)), []int{8, 2 * v1alpha1.MaxCursorHeld}[seed%2]
		var (
			o              = resumed(epoch, nil, capacity, nil)
			recorded       []event
			arrived        = map[string]bool{}
			made, reported int
		)
		forget := func() event {
			i := random.IntN(len(recorded))
			e := recorded[i]
			recorded = slices.Delete(recorded, i, i+1)
			return e
		}
		send := func() bool {
			if o.wantsScan() {
				scan(o, recorded)
			}
			if len(o.queue) == 0 {
				return false
			}
			arrived[o.queue[0].ID] = true
			o.finish(o.queue[0], epoch.Add(time.Duration(made)*time.Minute))
			return true
		}
		for range 1000 {
			switch n := random.IntN(100); {
			case n < 55 || len(recorded) == 0:
				recorded = append(recorded, eventAt(fmt.Sprint(made), time.Duration(made)*time.Minute))
				made++
				o.add(recorded[len(recorded)-1], nil)
			case n < 90:
				// An uninstall is told before its pin goes, and again after.
				for _, e := range slices.Repeat([]event{forget()}, 2) {
					if o.orphan(e, nil) {
						reported++
						lostInAll++
					}
				}
			case n < 99:
				send()
			default:
				saved := &v1alpha1.EventSinkStatus{Pending: int32(len(o.pending())), Cursor: o.cursor()}
				forget()
				o = resumed(epoch, saved.Cursor, capacity, recorded)
				reported += o.missingSince(saved)
				shortInAll += o.missingSince(saved)
			}
		}
		for more := true; more; {
			more = send()
		}
		if len(arrived)+reported != made || len(o.pending()) > 0 {
			t.Fatalf("seed %d: of %d events, %d arrived, %d were counted as lost and %d wait", seed, made, len(arrived), reported, len(o.pending()))
		}
	}
	if lostInAll == 0 || shortInAll == 0 {
		t.Errorf("%d events found no room and %d went with a hub: the test must cause both", lostInAll, shortInAll)
	}
}
