package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/request"
)

func (a *app) freezeCommand() *cobra.Command {
	var (
		until   string
		timeout time.Duration
		dry     dryRun
	)
	cmd := &cobra.Command{
		Use:   "freeze CLUSTER [--until TIME]",
		Short: "Keep every add-on on a cluster from changing",
		Long: `Keep every add-on on a cluster from changing.

It returns once the freeze holds, and lists the steps that had already started: those finish.`,
		Example:           "  pinion freeze edge-1 --until 48h\n  pinion freeze edge-1 --until '2027-03-10 07:00 Europe/Berlin'",
		Args:              arguments("CLUSTER"),
		ValidArgsFunction: a.completeArguments(suggestClusters),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cluster, now := cmd.Context(), args[0], a.clock.Now()
			if cmd.Flags().Changed("until") && until == "" {
				return errors.New("--until is empty: give a time, or leave it out for a freeze with no end")
			}
			if err := checkWaitTimeout(timeout); err != nil {
				return usageError(cmd, err)
			}
			freeze, lasts, err := request.Freeze(cluster, until, now)
			if err != nil {
				return fmt.Errorf("--until: %w", err)
			}
			h, err := a.connect()
			if err != nil {
				return err
			}
			if err := h.checkCluster(ctx, cluster); err != nil {
				return err
			}
			if err := h.freeze(ctx, freeze, dry); err != nil {
				return h.explain(err)
			}
			if dry.enabled() {
				fmt.Fprintf(a.Out, "%s would be frozen %s (dry run).\n", cluster, lasts)
				return nil
			}
			notes, err := h.awaitFreeze(ctx, cluster, timeout)
			if err != nil {
				return fmt.Errorf("the freeze is saved, but may not hold yet: %w", err)
			}
			fmt.Fprintf(a.Out, "%s is frozen %s.\n%s", cluster, lasts, paragraph(notes))
			return nil
		},
	}
	cmd.Flags().StringVar(&until, "until", "", "when the freeze ends, such as '2027-03-10 07:00' or 48h (default: at pinion unfreeze)")
	cmd.Flags().DurationVar(&timeout, "wait-timeout", time.Minute, "how long to wait for the freeze to hold (0: no limit)")
	dry.addFlag(cmd, dryRunServer)
	return cmd
}

func (h *hub) freeze(ctx context.Context, freeze *v1alpha1.MaintenanceSchedule, dry dryRun) error {
	if dry == dryRunClient {
		return nil
	}
	// The hub writes the status of a freeze that is being extended.
	return whileRaced(func() error {
		schedule, err := h.schedules().Get(ctx, freeze.Name, metav1.GetOptions{})
		switch {
		case absent(err):
			_, err = h.schedules().Create(ctx, freeze, metav1.CreateOptions{DryRun: dry.option()})
		case err == nil:
			schedule.Spec = freeze.Spec
			_, err = h.schedules().Update(ctx, schedule, metav1.UpdateOptions{DryRun: dry.option()})
		}
		return err
	})
}

// awaitFreeze waits until the hub knows of the freeze and has withdrawn every
// order that it covers, and returns a note on each step that goes on. A timeout
// of zero means none.
func (h *hub) awaitFreeze(ctx context.Context, cluster string, timeout time.Duration) (notes []string, err error) {
	waiting := errors.New("the hub has not seen it. Check that pinion-hub is running")
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		schedule, err := h.schedules().Get(ctx, v1alpha1.FreezePrefix+cluster, metav1.GetOptions{})
		if err != nil || schedule.Status.ObservedGeneration != schedule.Generation {
			return false, err
		}
		orders, err := h.orders(cluster).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		notes = nil
		for _, order := range orders.Items {
			if latest := order.Status.Attempts; len(latest) > 0 && (!latest[0].State.Final() || latest[0].Recovery.Running()) {
				notes = append(notes, order.Name+": a step had already started, and will finish.")
			}
			switch {
			case order.Spec.Action == v1alpha1.ActionCheck || order.Spec.Withdrawn || order.Status.Attempt(order.Spec.Attempt) != nil:
			case order.Spec.Exempt:
				notes = append(notes, order.Name+": may still start, as an override or as the way back from a failure.")
			default:
				waiting = fmt.Errorf("the order for %s has not been withdrawn. Check that pinion-hub is running", order.Name)
				return false, nil
			}
		}
		return true, nil
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, waiting
	}
	return notes, h.explain(err)
}
