package cli

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestJudge(t *testing.T) {
	upgrade, uninstall := edited("1.2.0"), deleted(v1alpha1.DeletionUninstall)
	failed, succeeded := reported(v1alpha1.StateFailed, "Timed out"), reported(v1alpha1.StateSucceeded, "")
	stalled := withCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, "")
	byBob := func(p *v1alpha1.AddOnPin) { p.Annotations = map[string]string{v1alpha1.RequestedByAnnotation: "bob"} }
	const unseen = "Change to 1.2.0 pending: waiting for the hub to see the request."
	for name, tc := range map[string]struct {
		request pinOption
		seen    *v1alpha1.AddOnPin
		gone    bool
		outcome outcome
		text    string
	}{
		"an earlier success does not count": {upgrade, newPin(upgrade), false, outcomeOpen, unseen},
		"nor does an earlier failure":       {upgrade, newPin(failed, stalled, upgrade), false, outcomeOpen, unseen},
		"nor the pin before the write":      {upgrade, newPin(), false, outcomeOpen, unseen},
		"success":                           {upgrade, newPin(upgrade, succeeded), false, outcomeSucceeded, "Upgrade to 1.2.0 succeeded."},
		"another spelling is no new target": {upgrade, newPin(upgrade, succeeded, edited("v1.2.0")), false, outcomeSucceeded, "Upgrade to 1.2.0 succeeded."},
		"a recovery is waited for": {upgrade, newPin(upgrade, failed, stalled, recovery(v1alpha1.StateInProgress, "1 of 2 ready")), false,
			outcomeOpen, "Upgrade to 1.2.0 failed: Timed out. Rolling back to 1.1.0: 1 of 2 ready."},
		"a failed recovery is reported": {upgrade, newPin(upgrade, failed, recovery(v1alpha1.StateFailed, "No nodes")), false,
			outcomeFailed, "Upgrade to 1.2.0 failed: Timed out. The rollback to 1.1.0 failed too: No nodes."},
		"a stall ends the wait": {upgrade, newPin(upgrade, reported(v1alpha1.StatePending, "Access denied"), stalled), false,
			outcomeFailed, "Upgrade to 1.2.0 pending: Access denied. Nothing more happens until someone acts."},
		"silence does not": {upgrade, newPin(upgrade, reported(v1alpha1.StatePending, "Waiting"), silent), false,
			outcomeOpen, "Upgrade to 1.2.0 pending: Waiting. The cluster is unreachable, last seen 2027-03-10T11:00:00Z."},
		"another version's success": {upgrade, newPin(upgrade, edited("1.3.0"), byBob, succeeded), false, outcomeFailed, "Superseded: bob pinned 1.3.0."},
		"other values":              {upgrade, newPin(upgrade, withValues(`{"a":1}`)), false, outcomeFailed, "Superseded: someone else changed the values."},
		"a deleted pin":             {upgrade, newPin(upgrade), true, outcomeFailed, "Someone else deleted the pin."},
		"a recreated pin":           {upgrade, newPin(upgrade, succeeded, func(p *v1alpha1.AddOnPin) { p.UID = "new" }), false, outcomeFailed, "Someone else deleted the pin."},

		"an uninstall outlasts its success": {uninstall, newPin(uninstall, succeeded), false, outcomeOpen, "Waiting for the pin to go."},
		"and ends with the pin":             {uninstall, newPin(uninstall, kept), true, outcomeSucceeded, "Uninstalled. Kept, not deleted: Namespace hello and 2 more."},
		"or with a failure":                 {uninstall, newPin(uninstall, failed), false, outcomeFailed, "Uninstall failed: Timed out."},
		"or is called off": {uninstall, newPin(uninstall, deleted(v1alpha1.DeletionKeep)), true,
			outcomeFailed, "The uninstall was called off: someone set deletionPolicy to Keep."},
	} {
		t.Run(name, func(t *testing.T) {
			if got, want := judge(newPin(tc.request), tc.seen, tc.gone), (verdict{tc.outcome, tc.text}); got != want {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

func changed(p *v1alpha1.AddOnPin) event {
	return event{kind: pinChanged, scope: scope{p.Namespace, p.Name}, pin: p}
}

// feed sends the events in order, and then calls done.
func feed(done func(), events ...event) <-chan event {
	out := make(chan event)
	go func() {
		for _, e := range events {
			out <- e
		}
		done()
	}()
	return out
}

func TestProgressWhenPiped(t *testing.T) {
	upgrade, second := edited("1.2.0"), at("edge-2", "hello")
	var out strings.Builder
	p := &progress{out: &out, requests: []*awaited{{written: newPin(upgrade)}, {written: newPin(upgrade, second)}}}
	err := p.follow(t.Context(), feed(func() {},
		changed(newPin(upgrade)),
		changed(newPin(upgrade, reported(v1alpha1.StateInProgress, "1 of 2 ready"))),
		changed(newPin(upgrade, reported(v1alpha1.StateInProgress, "1 of 2 ready"))),
		event{kind: hubLost, err: errors.New("refused")},
		event{kind: hubLost, err: errors.New("refused")},
		event{kind: hubRegained},
		changed(newPin(upgrade, second, reported(v1alpha1.StateFailed, "Timed out"), recovery(v1alpha1.StateSucceeded, ""))),
		changed(newPin(upgrade, reported(v1alpha1.StateSucceeded, ""))),
	), clocktesting.NewFakeClock(now), 0)
	wantText(t, out.String()+err.Error(), `
edge-1: Upgrade to 1.2.0 in progress: 1 of 2 ready.
Lost the hub, and trying again: refused
Reached the hub again.
edge-2: Upgrade to 1.2.0 failed: Timed out. Rolled back to 1.1.0.
edge-1: Upgrade to 1.2.0 succeeded.
hello did not succeed on edge-2`)
}

func TestProgressOnATerminalUntilTheTimeout(t *testing.T) {
	upgrade, clock := edited("1.2.0"), clocktesting.NewFakeClock(now)
	var out strings.Builder
	p := &progress{out: &out, started: now, requests: []*awaited{{written: newPin(upgrade)}}}
	p.screen = &screen{out: &out, size: func() (int, int) { return 80, 24 }}
	err := p.follow(t.Context(), feed(func() { clock.Step(time.Millisecond) },
		changed(newPin(upgrade, reported(v1alpha1.StateInProgress, "1 of 2 ready"))),
	), clock, time.Millisecond)
	const erase = "\r\x1b[1A\x1b[J"
	wantText(t, out.String()+err.Error(), "[0s] edge-1: Waiting for the hub.\n"+
		erase+"[0s] edge-1: Upgrade to 1.2.0 in progress: 1 of 2 ready.\n"+
		erase+"edge-1: Upgrade to 1.2.0 in progress: 1 of 2 ready.\n"+
		"stopped waiting after 1ms; the request stands on edge-1: follow it with pinion status hello --watch")
}

func TestStatusWatchWhenPiped(t *testing.T) {
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	a := &app{IOStreams: streams, clock: clocktesting.NewFakeClock(now)}
	ctx, stop := context.WithCancel(t.Context())
	must(t, a.followStatus(ctx, statusView{}, feed(stop,
		changed(newPin()),
		event{kind: scopeListed},
		changed(newPin()),
		changed(newPin(edited("1.2.0"), reported(v1alpha1.StateInProgress, "1 of 2 ready"))),
		event{kind: pinDeleted, pin: newPin()},
	), nil))
	wantText(t, out.String(), `
CLUSTER   HELLO
edge-1    1.1.0

1 pin: 1 succeeded.

edge-1/hello: Upgrade to 1.2.0 in progress: 1 of 2 ready.
edge-1/hello: The pin is gone.
`)
}
