package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/pinion-fleet/pinion/test/sandbox/internal/process"
)

const (
	// readyTimeout is generous, for loaded machines: a process that dies is noticed at once.
	readyTimeout = 3 * time.Minute
	probeTimeout = 10 * time.Second
	pollInterval = 100 * time.Millisecond
)

// probe returns nil once something is ready, and until then the reason why not.
type probe func(context.Context) error

// child is a running program and its log.
type child struct {
	*process.Process
	program string
	log     string
}

// spawn starts a program, appending its output to the named log.
func (s *Sandbox) spawn(logName, path string, args ...string) (*child, error) {
	log, err := s.dir.openLog(logName)
	if err != nil {
		return nil, err
	}
	c := &child{program: filepath.Base(path), log: log.Name()}
	note := func(event string) {
		fmt.Fprintf(log, "--- %s sandbox: %s %s\n", time.Now().Format(time.RFC3339), c.program, event)
	}
	note("starts")
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.Dir(), log, log
	if c.Process, err = s.children.Start(cmd); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", c.program, err), log.Close())
	}
	go func() {
		note("ended: " + c.Outcome())
		_ = log.Close()
	}()
	return c, nil
}

// await polls until ready passes. If the child ends or takes too long, the error
// shows the end of its log.
func (c *child) await(ctx context.Context, ready probe) error {
	deadline := time.NewTimer(readyTimeout)
	defer deadline.Stop()
	for {
		probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		err := ready(probeCtx)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return fmt.Errorf("wait for %s (%w): %w", c.program, err, context.Cause(ctx))
		case <-c.Done():
			return c.failure(fmt.Errorf("ended with %s", c.Outcome()))
		case <-deadline.C:
			return c.failure(fmt.Errorf("was not ready after %s: %w", readyTimeout, err))
		}
	}
}

func (c *child) failure(cause error) error {
	output, err := os.ReadFile(c.log)
	if err != nil {
		return errors.Join(fmt.Errorf("%s %w", c.program, cause), err)
	}
	return fmt.Errorf("%s %w; the end of %s:\n%s", c.program, cause, c.log, process.Tail(output))
}
