package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/scale"
)

// result is the line of JSON.
type result struct {
	Clusters int `json:"clusters"`
	AddOns   int `json:"addOns"`
	// Seconds runs from the rollout's creation until the catalog counts every cluster as succeeded.
	Seconds      figure `json:"seconds"`
	FloorSeconds figure `json:"floorSeconds"`
	// WritesPerCluster goes on counting until the fleet has settled, and includes the conflicts.
	WritesPerCluster    figure `json:"writesPerCluster"`
	ConflictsPerCluster figure `json:"conflictsPerCluster"`
	// HubPeakMiB is over the hub's whole life, the install included.
	HubPeakMiB    figure `json:"hubPeakMiB"`
	HubCPUSeconds figure `json:"hubCPUSeconds"`
	IdleWrites    int    `json:"idleWrites"`
	// RestartSeconds runs from a SIGKILL until the hub is ready. RestartWrites are those until the idle time after that has passed.
	RestartSeconds figure `json:"restartSeconds"`
	RestartWrites  int    `json:"restartWrites"`
}

// figure is printed to three decimals at most.
type figure float64

func (f figure) MarshalJSON() ([]byte, error) {
	return json.Marshal(math.Round(float64(f)*1000) / 1000)
}

const upgraded = "addon-0"

func measure(ctx context.Context, s settings) (r result, err error) {
	r = result{Clusters: s.clusters, AddOns: s.addOns}
	fleet, err := scale.Start(ctx, sandbox.Options{BinDir: s.binDir, Progress: os.Stderr})
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, fleet.Stop()) }()
	if err := populate(ctx, fleet, s); err != nil {
		return r, err
	}
	writes, err := r.timeRollout(ctx, fleet, s)
	if err != nil {
		return r, err
	}
	progress("Timing %d writes to a small custom resource", writes)
	floor, err := fleet.Floor(ctx, writes)
	if err != nil {
		return r, err
	}
	r.FloorSeconds = figure(floor.Seconds())
	return r, r.watchAtRest(ctx, fleet, s)
}

func populate(ctx context.Context, fleet *scale.Fleet, s settings) error {
	progress("Joining %d clusters, and starting their agents", s.clusters)
	if err := fleet.Join(ctx, "edge-", s.clusters); err != nil {
		return err
	}
	if err := fleet.StartAgents(ctx); err != nil {
		return err
	}
	for i := range s.addOns {
		progress("Installing add-on %d of %d", i+1, s.addOns)
		if err := fleet.Install(ctx, fmt.Sprint("addon-", i), "1.0.0"); err != nil {
			return err
		}
	}
	return fleet.Client.Create(ctx, scale.Release(upgraded, "1.1.0"))
}

// timeRollout returns the number of writes that it took.
func (r *result) timeRollout(ctx context.Context, fleet *scale.Fleet, s settings) (int, error) {
	before, err := fleet.Settle(ctx)
	if err != nil {
		return 0, err
	}
	idle, err := fleet.HubUsage()
	if err != nil {
		return 0, err
	}
	progress("Rolling out")
	profiled := profile(ctx, fleet, s)
	rollout, began := scale.Rollout(upgraded, "1.1.0"), time.Now()
	if err := fleet.Client.Create(ctx, rollout); err != nil {
		return 0, err
	}
	if err := fleet.AwaitVersion(ctx, upgraded, "1.1.0"); err != nil {
		return 0, err
	}
	r.Seconds = figure(time.Since(began).Seconds())

	if err := scale.Await(ctx, fleet.Client, rollout.Name, func(r *v1alpha1.AddOnRollout) bool { return r.Status.Outcome == v1alpha1.OutcomeSuccess }); err != nil {
		return 0, err
	}
	after, err := fleet.Settle(ctx)
	if err != nil {
		return 0, err
	}
	used, err := fleet.HubUsage()
	writes := after.Since(before)
	all, conflicts := writes.Sum()
	r.WritesPerCluster, r.ConflictsPerCluster = figure(all)/figure(s.clusters), figure(conflicts)/figure(s.clusters)
	r.HubPeakMiB, r.HubCPUSeconds = figure(used.PeakMiB), figure(used.CPUSeconds-idle.CPUSeconds)
	progress("That took %.1f s, and these writes:\n%s", r.Seconds, writes)
	return all, errors.Join(err, profiled())
}

func (r *result) watchAtRest(ctx context.Context, fleet *scale.Fleet, s settings) error {
	progress("Watching the settled fleet for %s, and as long again after a restart of the hub", s.idle)
	idle, err := fleet.WritesDuring(ctx, s.idle)
	if err != nil {
		return err
	}
	r.IdleWrites, _ = idle.Sum()

	before, err := fleet.Writes(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := errors.Join(fleet.Kill(sandbox.Hub), fleet.StartProcess(ctx, sandbox.Hub)); err != nil {
		return err
	}
	r.RestartSeconds = figure(time.Since(began).Seconds())
	if _, err := fleet.WritesDuring(ctx, s.idle); err != nil {
		return err
	}
	after, err := fleet.Writes(ctx)
	if r.RestartWrites, _ = after.Since(before).Sum(); r.IdleWrites+r.RestartWrites > 0 {
		progress("At rest it wrote:\n%s%s", idle, after.Since(before))
	}
	return err
}
