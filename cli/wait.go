package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/message"
)

// awaited is one cluster's part of a command that waits.
type awaited struct {
	written *v1alpha1.AddOnPin
	// seen is nil until the watch has delivered the pin.
	seen    *v1alpha1.AddOnPin
	verdict verdict
}

// progress shows requests as they move: on a terminal, a live entry for each
// that is open; elsewhere, one plain line for each change.
type progress struct {
	out      io.Writer
	screen   *screen
	requests []*awaited
	started  time.Time
	// lost is set while the hub cannot be reached.
	lost bool
}

// wait follows the written pins until each has an outcome, and returns them as
// they were last seen. A timeout of zero means none.
func (a *app) wait(ctx context.Context, h *hub, written []v1alpha1.AddOnPin, out io.Writer, timeout time.Duration) ([]v1alpha1.AddOnPin, error) {
	p := &progress{out: out, screen: newScreen(out), started: a.clock.Now()}
	var scopes []scope
	for i, pin := range written {
		p.requests = append(p.requests, &awaited{written: &written[i]})
		scopes = append(scopes, scope{pin.Namespace, pin.Name})
	}
	events, stop := h.watchPins(ctx, scopes...)
	defer stop()
	err := p.follow(ctx, events, a.clock, timeout)
	last := make([]v1alpha1.AddOnPin, len(written))
	for i, r := range p.requests {
		last[i] = *cmp.Or(r.seen, r.written)
	}
	return last, err
}

func (p *progress) follow(ctx context.Context, events <-chan event, clk clock.WithTicker, timeout time.Duration) error {
	var deadline <-chan time.Time
	if timeout > 0 {
		timer := clk.NewTimer(timeout)
		defer timer.Stop()
		deadline = timer.C()
	}
	seconds := clk.NewTicker(time.Second)
	defer seconds.Stop()
	for len(p.clusters(outcomeOpen)) > 0 {
		p.draw(clk.Now())
		select {
		case e := <-events:
			if e.kind == watchRefused {
				return p.abandon("cannot wait: " + e.err.Error())
			}
			p.handle(e)
		case <-seconds.C():
		case <-deadline:
			return p.abandon(fmt.Sprintf("stopped waiting after %s", timeout))
		case <-ctx.Done():
			return p.abandon("interrupted")
		}
	}
	if failed := p.clusters(outcomeFailed); len(failed) > 0 {
		return fmt.Errorf("%s did not succeed on %s", p.requests[0].written.Name, message.List(failed, maxNamed))
	}
	return nil
}

func (p *progress) handle(e event) {
	if e.kind == hubLost || e.kind == hubRegained {
		if lost := e.kind == hubLost; lost != p.lost {
			p.lost = lost
			p.println(connectionText(e))
		}
		return
	}
	r := p.requests[slices.IndexFunc(p.requests, func(r *awaited) bool { return r.written.Namespace == e.scope.cluster })]
	var next verdict
	switch {
	case r.verdict.outcome != outcomeOpen, e.kind == scopeListed && r.seen != nil:
		return
	case e.kind == scopeListed:
		next = judge(r.written, r.written, true)
	default:
		r.seen = e.pin
		next = judge(r.written, e.pin, e.kind == pinDeleted)
	}
	// The moment before the hub answers is worth a live line, but not a lasting one.
	answered := r.seen != nil && r.seen.Status.ObservedGeneration >= r.written.Generation
	changed := next != r.verdict
	r.verdict = next
	if next.outcome != outcomeOpen || (p.screen == nil && changed && answered) {
		p.println(r.line())
	}
}

func connectionText(e event) string {
	if e.kind == hubLost {
		return "Lost the hub, and trying again: " + e.err.Error()
	}
	return "Reached the hub again."
}

func (r *awaited) line() string {
	return r.written.Namespace + ": " + cmp.Or(r.verdict.text, "Waiting for the hub.")
}

// println writes a line that stays, above the live ones.
func (p *progress) println(line string) {
	p.screen.erase()
	fmt.Fprintln(p.out, line)
}

func (p *progress) draw(now time.Time) {
	if p.screen == nil {
		return
	}
	var lines []string
	for _, r := range p.requests {
		if r.verdict.outcome == outcomeOpen {
			lines = append(lines, p.screen.wrap(fmt.Sprintf("[%s] %s", describe.Span(p.started, now), r.line()))...)
		}
	}
	p.screen.draw(lines)
}

// abandon ends a wait early, saying where each open request stands.
func (p *progress) abandon(why string) error {
	for _, r := range p.requests {
		if r.verdict.outcome == outcomeOpen {
			p.println(r.line())
		}
	}
	return fmt.Errorf("%s; the request stands on %s: follow it with pinion status %s --watch",
		why, message.List(p.clusters(outcomeOpen), maxNamed), p.requests[0].written.Name)
}

func (p *progress) clusters(o outcome) []string {
	var names []string
	for _, r := range p.requests {
		if r.verdict.outcome == o {
			names = append(names, r.written.Namespace)
		}
	}
	return names
}
