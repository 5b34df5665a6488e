package scale

import (
	"errors"
	"fmt"

	"github.com/prometheus/procfs"

	"github.com/pinion-fleet/pinion/test/sandbox"
)

// Usage is what a process has used.
type Usage struct {
	CPUSeconds float64
	// MiB is its resident memory, and PeakMiB the most that it has had since it started.
	MiB, PeakMiB float64
}

// UsageOf asks Linux about a process.
func UsageOf(pid int) (Usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}, fmt.Errorf("measure a process, which needs Linux: %w", err)
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	return Usage{CPUSeconds: stat.CPUTime(), MiB: float64(status.VmRSS) / (1 << 20), PeakMiB: float64(status.VmHWM) / (1 << 20)}, errors.Join(statErr, statusErr)
}

// HubUsage returns that of pinion-hub.
func (f *Fleet) HubUsage() (Usage, error) {
	pid, err := f.ProcessID(sandbox.Hub)
	if err != nil {
		return Usage{}, err
	}
	return UsageOf(pid)
}
