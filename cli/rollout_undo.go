package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
)

func (a *app) undoCommand() *cobra.Command {
	var launch launchFlags
	cmd := &cobra.Command{
		Use:   "undo NAME",
		Short: "Put back the versions and settings that ran before a finished rollout",
		Long: `Put back the versions and settings that ran before a finished rollout, with a new rollout.

It has one wave, with no slow start, soak or approval, and keeps the last wave's limits.
A pin that has been given another version since is left alone. The undo fails, and
names the cluster, if it leaves one behind. It is safe to run again.`,
		Example:           "  pinion rollout undo hello-x7k2p --wait",
		Args:              arguments("NAME"),
		ValidArgsFunction: a.completeArguments(suggestRollouts),
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := a.connect()
			if err != nil {
				return err
			}
			r, err := hub.Rollout(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			spec, err := undoSpec(r)
			if err != nil {
				return err
			}
			return a.launch(cmd.Context(), hub, launch, "undo-", spec)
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
