package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"k8s.io/utils/clock"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/request"
)

// awaitedPin is one cluster's part of a command that waits.
type awaitedPin struct {
	written *v1alpha1.AddOnPin
	// seen is nil until the watch has delivered the pin.
	seen     *v1alpha1.AddOnPin
	progress request.Progress
}

// pinProgress shows requests as they move: on a terminal, a live entry for each
// that is open; elsewhere, one plain line for each change.
type pinProgress struct {
	out      io.Writer
	screen   *screen
	requests []*awaitedPin
	started  time.Time
	// lost is set while the hub cannot be reached.
	lost bool
}

// awaitPins follows the written pins until each has an outcome, and returns them as
// they were last seen. With fleetWide, one watch serves all the clusters. A timeout of zero means none.
func (a *app) awaitPins(ctx context.Context, hub *hubclient.Client, written []v1alpha1.AddOnPin, fleetWide bool, out io.Writer, timeout time.Duration) ([]v1alpha1.AddOnPin, error) {
	p := &pinProgress{out: out, screen: newScreen(out), started: a.clock.Now()}
	var scopes []hubclient.Scope
	for i, pin := range written {
		p.requests = append(p.requests, &awaitedPin{written: &written[i]})
		scopes = append(scopes, scopeOf(&pin))
	}
	if fleetWide {
		scopes = []hubclient.Scope{{AddOn: written[0].Name}}
	}
	events, stop := hub.WatchPins(ctx, scopes...)
	defer stop()
	err := p.follow(ctx, events, a.clock, timeout)
	last := make([]v1alpha1.AddOnPin, len(written))
	for i, r := range p.requests {
		last[i] = *cmp.Or(r.seen, r.written)
	}
	return last, err
}

func (p *pinProgress) follow(ctx context.Context, events <-chan hubclient.PinEvent, clk clock.WithTicker, timeout time.Duration) error {
	deadline := afterWaitTimeout(clk, timeout)
	seconds := clk.NewTicker(time.Second)
	defer seconds.Stop()
	for len(p.clusters(request.Open)) > 0 {
		p.draw(clk.Now())
		select {
		case e := <-events:
			if e.Kind == hubclient.Refused {
				return p.abandon("cannot wait: " + e.Err.Error())
			}
			p.handle(e)
		case <-seconds.C():
		case <-deadline:
			return p.abandon(fmt.Sprintf("stopped waiting after %s", timeout))
		case <-ctx.Done():
			return p.abandon("interrupted")
		}
	}
	if failed := p.clusters(request.Failed); len(failed) > 0 {
		return fmt.Errorf("%s did not succeed on %s", p.requests[0].written.Name, message.List(failed, maxNamed))
	}
	return nil
}

func (p *pinProgress) handle(e hubclient.PinEvent) {
	if e.Kind == hubclient.Lost || e.Kind == hubclient.Regained {
		// Each cluster may have a watch of its own, and all of them report the same outage.
		if lost := e.Kind == hubclient.Lost; lost != p.lost {
			p.lost = lost
			p.println(connectionText(e))
		}
		return
	}
	cluster := e.Cluster
	if cluster == "" && e.Object != nil {
		cluster = e.Object.Namespace
	}
	for _, r := range p.requests {
		if cluster == "" || cluster == r.written.Namespace {
			p.update(r, e)
		}
	}
}

func (p *pinProgress) update(r *awaitedPin, e hubclient.PinEvent) {
	var next request.Progress
	switch {
	case r.progress.State != request.Open, e.Kind == hubclient.Listed && r.seen != nil:
		return
	case e.Kind == hubclient.Listed:
		// The first list lacks the pin, so it was deleted before the watch began.
		next = request.ProgressOf(r.written, r.written, true)
	default:
		r.seen = e.Object
		next = request.ProgressOf(r.written, e.Object, e.Kind == hubclient.Deleted)
	}
	// Until the hub has answered there is nothing to report, so piped output gets no line yet.
	answered := r.seen != nil && r.seen.Status.ObservedGeneration >= r.written.Generation
	changed := next != r.progress
	r.progress = next
	if next.State != request.Open || (p.screen == nil && changed && answered) {
		p.println(r.line())
	}
}

func (r *awaitedPin) line() string {
	return r.written.Namespace + ": " + cmp.Or(r.progress.Text, "Waiting for the hub.")
}

// println writes a line that stays, above the live ones.
func (p *pinProgress) println(line string) {
	p.screen.erase()
	fmt.Fprintln(p.out, line)
}

func (p *pinProgress) draw(now time.Time) {
	if p.screen == nil {
		return
	}
	var lines []string
	for _, r := range p.requests {
		if r.progress.State == request.Open {
			lines = append(lines, p.screen.wrap(fmt.Sprintf("[%s] %s", describe.Span(p.started, now), r.line()))...)
		}
	}
	p.screen.draw(lines)
}

// abandon ends a wait early, saying where each open request stands.
func (p *pinProgress) abandon(why string) error {
	for _, r := range p.requests {
		if r.progress.State == request.Open {
			p.println(r.line())
		}
	}
	return fmt.Errorf("%s; the request stands on %s: follow it with pinion status %s --watch",
		why, message.List(p.clusters(request.Open), maxNamed), p.requests[0].written.Name)
}

func (p *pinProgress) clusters(state request.State) []string {
	var names []string
	for _, r := range p.requests {
		if r.progress.State == state {
			names = append(names, r.written.Namespace)
		}
	}
	return names
}
