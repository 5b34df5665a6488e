package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/internal/hubclient"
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
	var dryRun hubclient.DryRun
	cmd := &cobra.Command{
		Use:               use,
		Short:             short,
		Args:              arguments("NAME"),
		ValidArgsFunction: a.completeArguments(suggestRollouts),
		RunE: a.withHub(func(ctx context.Context, hub *hubclient.Client, args []string) error {
			var wave, summary string
			if len(args) > 1 {
				wave = args[1]
			}
			if err := hubclient.RetryOnConflict(func() error {
				rollout, err := hub.Rollout(ctx, args[0])
				if err != nil {
					return err
				}
				var patch []byte
				if patch, summary, err = request.Steer(rollout, edit, wave); err != nil {
					return err
				}
				return hub.Writer(dryRun).Patch(ctx, rollout, client.RawPatch(types.JSONPatchType, patch))
			}); err != nil {
				return err
			}
			fmt.Fprintf(a.Out, "%s: %s\n", args[0], message.Clean(markDryRun(dryRun, summary)))
			return nil
		}),
	}
	addDryRunFlag(cmd, &dryRun, hubclient.DryRunServer)
	return cmd
}
