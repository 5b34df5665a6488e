package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strconv"
	"syscall"

	"github.com/pinion-fleet/pinion/test/sandbox"
)

// With --detach, `up` runs itself again in a session of its own. That supervisor
// holds none of the caller's streams, and reports on its start through a pipe.
const (
	supervisorFlag = "supervisor"
	reportFD       = 3
)

// report is one message from the supervisor. Exactly one field is set.
type report struct {
	Progress string   `json:"progress,omitempty"`
	Error    string   `json:"error,omitempty"`
	Ready    []string `json:"ready,omitempty"` // the spokes
}

// reporter is the supervisor's end of the pipe.
type reporter struct{ *json.Encoder }

func (r reporter) Write(text []byte) (int, error) {
	return len(text), r.Encode(report{Progress: string(text)})
}

// startSupervisor returns the spokes' names once a supervisor has them ready. If
// it fails, the supervisor has ended.
func startSupervisor(ctx context.Context, opts sandbox.Options) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	reports, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reports.Close() }()
	cmd := exec.Command(self, "up", "--"+supervisorFlag, "--dir="+opts.Dir, "--clusters="+strconv.Itoa(opts.Clusters))
	cmd.ExtraFiles = []*os.File{pipe}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(cmd.Start(), pipe.Close()); err != nil {
		return nil, fmt.Errorf("start the supervisor: %w", err)
	}
	disarm := context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	defer disarm()

	for decoder := json.NewDecoder(reports); ; {
		var next report
		err := decoder.Decode(&next)
		if next.Progress != "" {
			fmt.Fprint(opts.Progress, next.Progress)
			continue
		}
		if next.Ready != nil && disarm() {
			return next.Ready, cmd.Process.Release()
		}
		_ = cmd.Wait() // its report says more than its exit code
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err != nil:
			return nil, fmt.Errorf("the supervisor ended with %s: run without --detach to see why", cmd.ProcessState)
		default:
			return nil, errors.New(next.Error)
		}
	}
}

// supervise runs a sandbox for the process that called startSupervisor.
func supervise(ctx context.Context, opts sandbox.Options) error {
	syscall.CloseOnExec(reportFD)
	pipe := os.NewFile(reportFD, "reports")
	parent := reporter{json.NewEncoder(pipe)}
	opts.Progress = parent

	fleet, err := sandbox.Start(ctx, opts)
	if err != nil {
		return errors.Join(err, parent.Encode(report{Error: err.Error()}))
	}
	log, err := os.Create(fleet.Log("supervisor"))
	if err == nil {
		err = debug.SetCrashOutput(log, debug.CrashOptions{})
	}
	if err != nil {
		return errors.Join(err, fleet.Stop(), parent.Encode(report{Error: err.Error()}))
	}
	// If the caller has gone, nobody knows that this sandbox runs.
	if err := errors.Join(parent.Encode(report{Ready: fleet.Clusters()}), pipe.Close()); err != nil {
		return errors.Join(err, fleet.Stop())
	}
	if err = runUntilStopped(ctx, fleet); err != nil {
		fmt.Fprintln(log, err)
	}
	return errors.Join(err, log.Close())
}
