package agent

import (
	"context"
	"time"

	"github.com/pinion-fleet/pinion/agent/record"
)

// followEdits keeps the running step in line with edits of its order, until ctx ends.
func (s *runner) followEdits(ctx context.Context) {
	for {
		order, changed := s.followOrder()
		if s.state.commit(ctx, func(r *record.Record) { applyLimitEdits(r, order) }) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

// awaitDeadline waits for the step's deadline, wherever that is moved to. It
// reports whether that came before ctx ended.
func (s *runner) awaitDeadline(ctx context.Context) bool {
	for {
		current, changed := s.state.follow()
		var due <-chan time.Time
		if step := current.record.Step; !step.Suspended {
			deadline := step.Deadline.Time
			if current.stabilizing {
				deadline = deadline.Add(stableFor(&step.Order))
			}
			due = time.After(time.Until(deadline))
		}
		select {
		case <-ctx.Done():
			return false
		case <-due:
			return true
		case <-changed:
		}
	}
}
