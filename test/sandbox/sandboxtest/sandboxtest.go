// Package sandboxtest starts sandboxes for test suites, on programs built from
// the checkout that the tests run in.
//
// A sandbox takes seconds to start, so a suite should share one:
//
//	var fleet *sandbox.Sandbox
//
//	func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m, sandbox.Options{}, &fleet)) }
package sandboxtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/pinion-fleet/pinion/test/sandbox"
)

// Main starts a sandbox, stores it in *fleet, runs the tests, stops it and returns
// the exit code. If a test fails, the logs are kept and their folder is printed.
func Main(m *testing.M, opts sandbox.Options, fleet **sandbox.Sandbox) int {
	code := 1
	s, stop, err := start(context.Background(), opts)
	if err == nil {
		*fleet = s
		if code = m.Run(); code != 0 {
			fmt.Fprintln(os.Stderr, "The sandbox's logs are in", filepath.Dir(s.Log(sandbox.Hub)))
		}
		err = stop(code != 0)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		return 1
	}
	return code
}

// Start starts a sandbox for one test, and stops it when the test ends. If the
// test fails, the logs are kept and their folder is logged.
func Start(t testing.TB, opts sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	s, stop, err := start(t.Context(), opts)
	if err != nil {
		t.Fatalf("start a sandbox: %v", err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("The sandbox's logs are in", filepath.Dir(s.Log(sandbox.Hub)))
		}
		if err := stop(t.Failed()); err != nil {
			t.Errorf("stop the sandbox: %v", err)
		}
	})
	return s
}

func start(ctx context.Context, opts sandbox.Options) (s *sandbox.Sandbox, stop func(keepLogs bool) error, err error) {
	if opts.BinDir == "" && !opts.WithoutPinion {
		if opts.BinDir, err = Build(); err != nil {
			return nil, nil, err
		}
	}
	temporary := opts.Dir == ""
	if temporary {
		if opts.Dir, err = os.MkdirTemp("", "pinion-sandbox-"); err != nil {
			return nil, nil, err
		}
	}
	if s, err = sandbox.Start(ctx, opts); err != nil {
		return nil, nil, err
	}
	return s, func(keepLogs bool) error {
		if err := s.Stop(); err != nil || keepLogs || !temporary {
			return err
		}
		return os.RemoveAll(opts.Dir)
	}, nil
}

// Build builds Pinion's programs into the checkout's bin/, as `make build` does, once
// for each test binary, and returns that folder. Test binaries that run at the
// same time take turns, and Go leaves a program alone that is up to date.
func Build() (binDir string, err error) { return buildOnce() }

var buildOnce = sync.OnceValues(func() (binDir string, err error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout: go env: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	binDir = filepath.Join(root, "bin")
	if err := os.MkdirAll(binDir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(binDir, ".build.lock"))
	if err := lock.Lock(); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	build := exec.Command("go", "build", "-o", binDir+string(filepath.Separator), "./cmd/...")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build Pinion's programs: %w\n%s", err, output)
	}
	return binDir, nil
})
