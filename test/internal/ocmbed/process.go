//go:build linux

package ocmbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// process is a program that has been started.
type process struct {
	cmd  *exec.Cmd
	done chan struct{} // closed when it has ended
}

// Spawn starts a program that ends with the bed, or with stop.
func (b *Bed) Spawn(logName, path string, args ...string) (stop func(), err error) {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = b.Folder, []string{"KUBECONFIG=" + b.HubKubeconfig, "TMPDIR=" + b.Folder}, &syscall.SysProcAttr{}
	p, err := b.startProcess(logName, cmd)
	if err != nil {
		return nil, err
	}
	b.onStop(p.kill)
	return p.kill, nil
}

// startProcess starts a command, with its output in a log. It dies with this program.
func (b *Bed) startProcess(logName string, cmd *exec.Cmd) (*process, error) {
	log, err := b.openLog(logName)
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Pdeathsig = log, log, syscall.SIGKILL
	if err := errors.Join(cmd.Start(), log.Close()); err != nil {
		return nil, fmt.Errorf("start %s: %w", logName, err)
	}
	p := &process{cmd, make(chan struct{})}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // exitCode tells how it ended
	}()
	return p, nil
}

func (b *Bed) openLog(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(b.Folder, name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// note adds one of the bed's own errors to a log.
func (b *Bed) note(logName string, cause error) {
	if log, err := b.openLog(logName); err == nil {
		fmt.Fprintf(log, "--- %s bed: %v\n", time.Now().Format(time.RFC3339), cause)
		_ = log.Close()
	}
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// exitCode needs the process to have ended. A signal counts as in a container: 128 more than its number.
func (p *process) exitCode() int32 {
	status := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int32(status.Signal())
	}
	return int32(status.ExitStatus())
}

// kill returns when the process has ended, which it may have already.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// terminate asks the process to end, and kills it after a grace period.
func (p *process) terminate(ctx context.Context, grace time.Duration) {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-ctx.Done():
	case <-time.After(grace):
	}
	p.kill()
}
