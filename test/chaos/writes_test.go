package chaos

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/chaos/observer"
	"github.com/pinion-fleet/pinion/test/chaos/rig"
)

const victim = observer.AddOnPrefix + "victim"

// sweep is a step, and the server whose writes are counted.
type sweep struct {
	step   string
	to     minor
	server rig.Server
	// least is how many writes it cannot do without.
	least int
}

// killAfterEachWrite repeats a step, and kills the agent after its first write, then after its
// second, and so on until the step has no more. The spokes share out the numbers.
func (f *fleet) killAfterEachWrite(t *testing.T) {
	sweeps := []sweep{
		{"a recovery", failingHook, rig.Cluster, 10},
		{"an upgrade", withHooks, rig.Cluster, 10},
		{"a recovery", failingHook, rig.Hub, 2},
		{"an upgrade", withHooks, rig.Hub, 2},
	}
	if !*thorough {
		sweeps = sweeps[:1]
	}
	for _, s := range sweeps {
		var next atomic.Int64
		group, ctx := errgroup.WithContext(t.Context())
		for _, cluster := range f.Clusters() {
			group.Go(func() error {
				for {
					n := int(next.Add(1))
					write, err := f.killAfterWrite(ctx, cluster, s, n)
					switch {
					case err != nil:
						return fmt.Errorf("%s, with a kill after write %d to the %s (%s): %w", s.step, n, s.server, write, err)
					case write == "" && n <= s.least:
						return fmt.Errorf("%s ended before write %d to the %s: are they still being counted?", s.step, n, s.server)
					case write == "":
						return nil
					}
					t.Logf("%s survives a kill after write %d to the %s: %s", s.step, n, s.server, write)
					if !*thorough {
						return nil
					}
				}
			})
		}
		if err := group.Wait(); err != nil {
			t.Error(err)
		}
		f.verdict(t)
	}
}

// killAfterWrite returns that write, or "" if the step had fewer.
func (f *fleet) killAfterWrite(ctx context.Context, cluster string, s sweep, n int) (write string, err error) {
	controls := f.controls(cluster)
	if err := f.reach(ctx, cluster, victim, withData); err != nil {
		return "", err
	}
	if err := controls.Arm(s.server, n); err != nil {
		return "", err
	}
	status, err := f.try(ctx, cluster, victim, s.to)
	if err == nil {
		err = controls.Disarm()
	}
	recovered := status.Reason == v1alpha1.ReasonHookFailed && status.Recovery != nil && status.Recovery.State == v1alpha1.StateSucceeded
	switch {
	case err != nil:
	case s.to == failingHook && !recovered, s.to != failingHook && status.State != v1alpha1.StateSucceeded:
		err = fmt.Errorf("it is %s (%s), with the recovery %+v: %s", status.State, status.Reason, status.Recovery, status.Message)
	default:
		var found []observer.Violation
		if !await(ctx, func() bool { found = about(cluster+"/"+victim, f.observer.Unsettled()); return len(found) == 0 }) {
			err = fmt.Errorf("%s", found[0])
		}
	}
	return controls.Fired(), err
}

func about(subject string, all []observer.Violation) (found []observer.Violation) {
	for _, v := range all {
		if v.Subject == subject {
			found = append(found, v)
		}
	}
	return found
}
