// Package process runs child processes that cannot outlive their parent.
//
// Children join the process group of a watchdog: a shell that reads from a pipe
// held by the parent alone, and kills the group when the pipe closes. The kernel
// closes it however the parent ends, SIGKILL included. Unlike a parent-death
// signal, this works on macOS and reaches grandchildren.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Group is a set of processes that end together. It is safe for concurrent use.
type Group struct {
	watchdog *exec.Cmd
	lifeline io.Closer
	reaped   sync.WaitGroup

	mu     sync.Mutex // guards closed, so that nothing joins a dying group
	closed bool
}

// NewGroup returns an empty group, which the caller must close.
func NewGroup() (*Group, error) {
	watchdog := exec.Command("/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0", "pinion-sandbox-watchdog")
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	if err := watchdog.Start(); err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	return &Group{watchdog: watchdog, lifeline: lifeline}, nil
}

// Start starts cmd as a member of the group. The group waits for it.
func (g *Group) Start(cmd *exec.Cmd) (*Process, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, errors.New("the process group is closed")
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.watchdog.Process.Pid}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	g.reaped.Go(func() {
		p.err = cmd.Wait()
		close(p.done)
	})
	return p, nil
}

// Close kills every member and returns when they have ended.
func (g *Group) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	g.closed = true
	// The watchdog is not reaped yet, so its ID still names this group. The
	// kill fails only if no member is alive, and Wait reports only that kill.
	_ = syscall.Kill(-g.watchdog.Process.Pid, syscall.SIGKILL)
	_ = g.lifeline.Close()
	_ = g.watchdog.Wait()
	g.reaped.Wait()
}

// Run runs cmd to its end. If ctx ends first, it kills cmd and its descendants.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	group, err := NewGroup()
	if err != nil {
		return err
	}
	defer group.Close()
	p, err := group.Start(cmd)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Process is a member of a Group.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // set before done is closed
}

// ID returns the process's id.
func (p *Process) ID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Outcome waits for the process to end and says how it did, such as "exit status 1".
func (p *Process) Outcome() string {
	<-p.done
	return p.cmd.ProcessState.String()
}

// Terminate sends SIGTERM, and SIGKILL after grace. It returns when the process has ended.
func (p *Process) Terminate(grace time.Duration) {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended already
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
}

// Kill sends SIGKILL and returns when the process has ended.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.done
}
