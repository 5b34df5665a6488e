//go:build linux

package ocmbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pinion-fleet/pinion/test/sandbox/assets"
)

// Isolate gets what a sandbox needs from the network. It then runs this program again, with
// one more variable, in a network namespace and with a host name of its own, and returns its exit status.
func Isolate(ctx context.Context, variable string) (code int, err error) {
	if _, err := assets.FetchControlPlane(ctx, os.Stderr); err != nil {
		return 0, err
	}
	if _, err := assets.FetchOCMCRDs(ctx, os.Stderr); err != nil {
		return 0, err
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}

	runtime.LockOSThread() // Pdeathsig follows the thread
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), variable), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	} else if err != nil {
		return 0, fmt.Errorf("enter a network namespace: %w. Allow unprivileged user namespaces, or run as root", err)
	}
	return 0, nil
}

// RaiseLoopback brings lo up, once it has made sure that no interface is.
func RaiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return fmt.Errorf("%s is up, so this is not a new network namespace: OCM would listen on it", i.Name)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err == nil {
		request.SetUint16(unix.IFF_UP)
		err = unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
	}
	if err = errors.Join(err, unix.Close(socket)); err != nil {
		return fmt.Errorf("bring up lo: %w", err)
	}
	return nil
}
