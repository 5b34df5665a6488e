//go:build linux

package ocm

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"golang.org/x/sys/unix"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/assets"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

// builtVariable holds the folder of Pinion's programs. It is set for the run
// inside the network namespace.
const builtVariable = "PINION_TEST_OCM_BUILT"

var (
	ocmBin, ocmManifests = os.Getenv("OCM_BIN"), os.Getenv("OCM_MANIFESTS")
	binDir               = os.Getenv(builtVariable)

	// fleet is nil if the suite is skipped.
	fleet *bed
)

const skipped = "set OCM_BIN to a folder of OCM's binaries, and OCM_MANIFESTS to its manifests folder"

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	// Tests mostly wait, so the number of cores is no guide.
	err := flag.Set("test.parallel", "8")
	flag.Parse()
	code := 1
	switch {
	case err != nil:
	case ocmBin == "" && ocmManifests == "":
		fmt.Println("Skipping the tests on real OCM:", skipped)
		code = m.Run()
	case !filepath.IsAbs(ocmBin) || !filepath.IsAbs(ocmManifests):
		err = errors.New(skipped + ", both as absolute paths")
	case binDir == "":
		code, err = isolate()
	default:
		code, err = runIsolated(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		code = 1
	}
	os.Exit(code)
}

// isolate gets all that may need the network, and then runs this program again
// in a network namespace of its own.
func isolate() (code int, err error) {
	ctx := context.Background()
	built, err := sandboxtest.Build()
	if err != nil {
		return 0, err
	}
	if output, err := exec.Command("go", "build", "-o", filepath.Join(built, exampleManager), exampleDir).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("build the example manager: %w\n%s", err, output)
	}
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
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), builtVariable+"="+built), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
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

func runIsolated(m *testing.M) (code int, err error) {
	if err := raiseLoopback(); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "pinion-ocm-")
	if err != nil {
		return 0, err
	}
	fleet = &bed{dir: dir}
	if err = fleet.start(context.Background(), sandbox.Options{Dir: filepath.Join(dir, "sandbox"), Clusters: 2, BinDir: binDir}); err == nil {
		code = m.Run()
	}
	if err = errors.Join(err, fleet.stop()); err != nil || code != 0 {
		fmt.Fprintln(os.Stderr, "The logs are in", dir)
		return code, err
	}
	return 0, os.RemoveAll(dir)
}

// raiseLoopback brings lo up, once it has made sure that no interface is.
func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return fmt.Errorf("%s is up, so this is not a new network namespace: unset %s", i.Name, builtVariable)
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
