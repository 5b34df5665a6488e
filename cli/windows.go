package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/request"
)

const maxOpenings = 1000

func (a *app) windowsCommand() *cobra.Command {
	var (
		output      format
		from, addOn string
		count       int
	)
	cmd := &cobra.Command{
		Use:   "windows CLUSTER [--from TIME] [--count N]",
		Short: "Show when a cluster may change",
		Long: `Show when a cluster may change, given its windows, exclusions and freeze.

With -o json the times are in UTC, and end is left out if none comes within five years.`,
		Example:           "  pinion windows edge-1 --from 2027-03-01 --count 5",
		Args:              arguments("CLUSTER"),
		ValidArgsFunction: a.completeArguments(suggestClusters),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			start := a.clock.Now().Truncate(time.Second)
			if cmd.Flags().Changed("from") {
				if start, err = calendar.ParseTime(from, start); err != nil {
					return fmt.Errorf("--from: %w", err)
				}
			}
			if count < 1 || count > maxOpenings {
				return fmt.Errorf("--count is %d: give 1 to %d", count, maxOpenings)
			}
			h, err := a.connect()
			if err != nil {
				return err
			}
			c, err := h.calendar(cmd.Context(), args[0], addOn, start)
			if err != nil {
				return err
			}
			openings := c.Openings(start, count)
			if output.structured() {
				return output.print(a.Out, openings)
			}
			fmt.Fprint(a.Out, openingsText(args[0], c, openings, start))
			return nil
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "time to look from, such as '2027-03-10 07:00' or 48h (default: now)")
	cmd.Flags().IntVar(&count, "count", 10, "how many openings to show")
	cmd.Flags().StringVar(&addOn, "addon", "", "also heed the schedules that name this add-on")
	output.addFlag(cmd)
	return cmd
}

func (h *hub) calendar(ctx context.Context, cluster, addOn string, from time.Time) (calendar.Calendar, error) {
	if err := h.checkCluster(ctx, cluster); err != nil {
		return nil, err
	}
	managed, err := h.metadata.Resource(managedClusters).Get(ctx, cluster, metav1.GetOptions{})
	if err != nil {
		return nil, h.explain(err)
	}
	schedules, err := h.compiledSchedules(ctx, from)
	if err != nil {
		return nil, err
	}
	c := calendar.For(schedules, cluster, managed.Labels, addOn)
	if broken := c.Unreadable(); broken != nil {
		return nil, fmt.Errorf("%s cannot change until MaintenanceSchedule %s is corrected: %w", cluster, broken.Name, broken.Faults[0])
	}
	return c, nil
}

func (h *hub) compiledSchedules(ctx context.Context, from time.Time) ([]*calendar.Schedule, error) {
	list, err := h.schedules().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, h.explain(err)
	}
	schedules := make([]*calendar.Schedule, len(list.Items))
	for i := range list.Items {
		schedules[i] = calendar.Compile(&list.Items[i], from)
	}
	return schedules, nil
}

// openingsText shows times in the zone of from.
func openingsText(cluster string, c calendar.Calendar, openings []calendar.Interval, from time.Time) string {
	if len(openings) == 0 {
		blocker, _ := c.Blocker(from)
		return message.Clean(fmt.Sprintf("%s has no opening in the five years from %s: see %s.", cluster, from.Format(request.TimeLayout), blocker)) + "\n"
	}
	show := func(t time.Time) string {
		if t.IsZero() {
			return "no end in sight"
		}
		return t.In(from.Location()).Format("Mon " + request.TimeLayout)
	}
	return table(openings, []column[calendar.Interval]{
		{"START", func(o calendar.Interval) string { return show(o.Start) }},
		{"END", func(o calendar.Interval) string { return show(o.End) }},
	})
}
