// Package render finds what a chart contains by running its templates. Those are
// untrusted, and Go can neither stop one that loops nor limit what it allocates. So they
// run in a process of their own, with limits on its memory and time, and with no
// access to a cluster, to DNS or to the hub's environment.
package render

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	kuberuntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/contents"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

// Command is the argument with which the hub's own program runs [Serve].
const Command = "render-chart"

// The limits on one process.
const (
	maxMemoryBytes = 384 << 20
	maxCPUSeconds  = 20
	timeout        = 2 * time.Minute
)

// Request is a chart, and how a release installs it.
type Request struct {
	Archive []byte
	Values  *kuberuntime.RawExtension
	At      v1alpha1.Location
}

// Result is what a release's status records of its chart.
type Result struct {
	Contents *v1alpha1.Contents
	// KubernetesVersion is empty if the chart has no kubeVersion, or one that is too long to record.
	KubernetesVersion v1alpha1.Range
}

// Contents has a new process read a chart. If the chart is at fault the result says so, and there is no error.
func Contents(ctx context.Context, request Request) (*Result, error) {
	program, errProgram := os.Executable()
	input, errInput := json.Marshal(request)
	if err := errors.Join(errProgram, errInput); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var output bytes.Buffer // Serve writes little, whatever the chart
	process := exec.CommandContext(limited, program, Command)
	// Where the program is linked with glibc, each thread would otherwise reserve 64 MiB of the limit.
	process.Stdin, process.Stdout, process.Env = bytes.NewReader(input), &output, []string{"GOMAXPROCS=1", "GOMEMLIMIT=192MiB", "MALLOC_ARENA_MAX=1"}
	err := process.Run()

	var found *Result
	for answers := json.NewDecoder(&output); ; {
		var next Result
		if answers.Decode(&next) != nil {
			break
		}
		found = &next
	}
	if ctx.Err() != nil || found == nil {
		return nil, fmt.Errorf("run %s: %w", Command, cmp.Or(ctx.Err(), err, io.ErrUnexpectedEOF))
	}
	return found, nil
}

// Serve answers one request, in the new process. Before each stage it writes the answer that stands if the process dies in it.
func Serve(in io.Reader, out io.Writer) error {
	err := errors.Join(
		syscall.Setrlimit(syscall.RLIMIT_CPU, &syscall.Rlimit{Cur: maxCPUSeconds, Max: maxCPUSeconds}),
		syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}),
		limitMemory(),
	)
	// Only the sandbox runs a hub on macOS, which has no such limit on memory.
	if err != nil && runtime.GOOS == "linux" {
		return fmt.Errorf("limit the process: %w", err)
	}
	var request Request
	if err := json.NewDecoder(in).Decode(&request); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	answers := json.NewEncoder(out)
	var result Result
	result.Contents = read(request, func(appVersion string, kubernetes v1alpha1.Range) {
		result = Result{KubernetesVersion: kubernetes, Contents: incomplete(appVersion, fmt.Errorf("it needs more than %d MiB or %d seconds", maxMemoryBytes>>20, maxCPUSeconds))}
		_ = answers.Encode(result) // the last write reports a failure
	})
	return answers.Encode(result)
}

// limitMemory bounds how far the process's address space may grow. A limit on data would let one allocation of any size
// pass, because Go maps memory over space that it has reserved, and Linux does not count that as growth.
func limitMemory() error {
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	stat, err := self.Stat()
	if err != nil {
		return err
	}
	limit := uint64(stat.VirtualMemory()) + maxMemoryBytes
	return syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit})
}

// read calls beforeStage with what it knows, before each stage that may not end.
func read(request Request, beforeStage func(appVersion string, kubernetes v1alpha1.Range)) *v1alpha1.Contents {
	beforeStage("", "")
	loaded, err := chart.Load(request.Archive)
	if err != nil {
		return incomplete("", err)
	}
	appVersion := loaded.Metadata.AppVersion
	beforeStage(appVersion, rangeOf(loaded.Metadata.KubeVersion))

	given, err := values.FromRaw(request.Values)
	if err != nil {
		return incomplete(appVersion, err)
	}
	manifests, err := chart.Render(context.Background(), loaded, given, request.At, v1alpha1.OperationInstall)
	if err != nil {
		return incomplete(appVersion, err)
	}
	return contents.OfManifests(appVersion, manifests...)
}

// rangeOf returns a chart's kubeVersion as it is written. A malformed one holds no version, for Helm as for Pinion.
func rangeOf(kubeVersion string) v1alpha1.Range {
	if text := message.Clean(kubeVersion); len(text) <= v1alpha1.MaxRangeBytes {
		return v1alpha1.Range(text)
	}
	return ""
}

func incomplete(appVersion string, cause error) *v1alpha1.Contents {
	c := contents.New(appVersion, nil)
	c.Incomplete = message.Cap("the hub cannot render the chart: " + message.Clean(cause.Error()))
	return c
}
