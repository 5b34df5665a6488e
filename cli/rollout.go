package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/request"
)

func (a *app) rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Follow, pause, approve, abort or undo a rollout",
		// Without these, cobra would answer a misspelt subcommand with success.
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	approve := a.steerCommand("approve NAME [WAVE]", "Let a wave start; by default, the one that waits", request.Approve)
	approve.Args = arguments("NAME", "[WAVE]")
	cmd.AddCommand(
		a.rolloutStatusCommand(),
		a.steerCommand("pause NAME", "Start no further cluster; those that have started finish", request.Pause),
		a.steerCommand("resume NAME", "Go on after a pause", request.Resume),
		approve,
		a.steerCommand("abort NAME", "Withdraw what has not started, for good; the rest finishes", request.Abort),
		a.undoCommand(),
	)
	return cmd
}

func (a *app) steerCommand(use, short string, edit request.Steering) *cobra.Command {
	var dry dryRun
	cmd := &cobra.Command{
		Use:               use,
		Short:             short,
		Args:              arguments("NAME"),
		ValidArgsFunction: a.completeArguments(suggestRollouts),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := a.connect()
			if err != nil {
				return err
			}
			var summary string
			if err := whileRaced(func() (err error) {
				summary, err = h.steer(cmd.Context(), args, edit, dry)
				return err
			}); err != nil {
				return err
			}
			if dry.enabled() {
				summary += " (dry run)"
			}
			fmt.Fprintf(a.Out, "%s: %s\n", args[0], message.Clean(summary))
			return nil
		},
	}
	dry.addFlag(cmd, dryRunServer)
	return cmd
}

func (h *hub) steer(ctx context.Context, args []string, edit request.Steering, dry dryRun) (string, error) {
	r, err := h.getRollout(ctx, args[0])
	if err != nil {
		return "", err
	}
	var wave string
	if len(args) > 1 {
		wave = args[1]
	}
	patch, summary, err := request.Steer(r, edit, wave)
	if err != nil || dry == dryRunClient {
		return summary, err
	}
	_, err = h.rollouts().Patch(ctx, r.Name, types.MergePatchType, patch, metav1.PatchOptions{DryRun: dry.option(), FieldManager: fieldManager})
	return summary, h.explain(err)
}
