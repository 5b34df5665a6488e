package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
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
	approve.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) < 2 {
			return arguments("NAME")(cmd, args)
		}
		return arguments("NAME", "WAVE")(cmd, args)
	}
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
			// Only the last error counts: retry.OnError would drop one that an interrupt caused.
			_ = retry.OnError(request.Backoff, apierrors.IsConflict, func() error {
				summary, err = h.steer(cmd.Context(), args, edit, dry)
				return err
			})
			if err != nil {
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

func (a *app) undoCommand() *cobra.Command {
	var launch launchFlags
	cmd := &cobra.Command{
		Use:   "undo NAME",
		Short: "Put back the versions that a finished rollout found",
		Long: `Put back the versions that a finished rollout found, with a new rollout.

It has one wave, at the pace of the first rollout's last, with no soak or approval.
A pin that someone has edited since is left alone.`,
		Example:           "  pinion rollout undo hello-x7k2p --wait",
		Args:              arguments("NAME"),
		ValidArgsFunction: a.completeArguments(suggestRollouts),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := a.connect()
			if err != nil {
				return err
			}
			r, err := h.getRollout(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			spec, err := undoSpec(r)
			if err != nil {
				return err
			}
			return a.launch(cmd.Context(), h, launch, "undo-", spec)
		},
	}
	launch.addFlags(cmd)
	return cmd
}

func undoSpec(r *v1alpha1.AddOnRollout) (v1alpha1.AddOnRolloutSpec, error) {
	spec := v1alpha1.AddOnRolloutSpec{RolloutTemplate: r.Spec.RolloutTemplate, Undo: r.Name}
	switch {
	case !describe.Finished(r):
		return spec, fmt.Errorf("rollout %s has not finished: wait for it, or end it with pinion rollout abort %[1]s", r.Name)
	case r.Spec.DryRun:
		return spec, fmt.Errorf("rollout %s was a dry run: there is nothing to undo", r.Name)
	}
	// The claims on the pins choose the clusters, whatever has become of their labels.
	spec.Clusters = v1alpha1.ClusterSelector{All: true}
	// A pin that was moved may have left the range that its target is limited to.
	for _, target := range r.Spec.Targets {
		target.From = ""
		spec.Targets = append(spec.Targets, target)
	}
	// Without selectors the first wave would take every cluster, at a canary's pace, and leave the others empty.
	if n := len(spec.Waves); n > 0 {
		last := spec.Waves[n-1]
		spec.Waves = []v1alpha1.Wave{{Name: "all", MaxConcurrency: last.MaxConcurrency, MaxFailures: last.MaxFailures}}
	}
	return spec, nil
}
