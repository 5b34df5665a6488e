package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/request"
)

func (a *app) upgradeCommand() *cobra.Command {
	var (
		flags  rolloutFlags
		launch launchFlags
	)
	cmd := &cobra.Command{
		Use:   "upgrade (ADDON@VERSION... | --recommended [ADDON...]) (-l SELECTOR | --cluster NAMES | --placement NAMESPACE/NAME | --all)",
		Short: "Move many clusters to new versions, in waves",
		Long: `Move many clusters to new versions, in waves, by creating an AddOnRollout.

Every cluster is checked first. Without --partial-ok, one blocking finding stops the
run before anything changes. pinion plan, with the same arguments, shows what
would happen.`,
		Example: `  pinion upgrade hello@1.1.0 -l stage=dev --wait
  pinion upgrade hello@1.1.0 --all --canary edge-1 --soak 1h --max-concurrency 10%
  pinion upgrade --recommended --all --at '2027-03-10 07:00 Europe/Berlin'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			h, spec, err := a.draftRollout(cmd, &flags, args, a.logFor(launch.printed()))
			if err != nil || len(spec.Targets) == 0 {
				return err
			}
			prefix := "upgrade-"
			if len(spec.Targets) == 1 {
				prefix = spec.Targets[0].AddOn + "-"
			}
			return a.launch(cmd.Context(), h, launch, prefix, spec)
		},
	}
	a.addRolloutFlags(cmd, &flags)
	launch.addFlags(cmd)
	return cmd
}

// draftRollout returns the spec that a command line asks for. If there is
// nothing to do it says so, and the spec has no targets.
func (a *app) draftRollout(cmd *cobra.Command, f *rolloutFlags, args []string, log io.Writer) (*hub, v1alpha1.AddOnRolloutSpec, error) {
	ctx := cmd.Context()
	spec, err := f.spec(args, a.clock.Now())
	if err != nil {
		return nil, spec, usageError(cmd, err)
	}
	h, err := a.connect()
	if err != nil {
		return nil, spec, err
	}
	for _, cluster := range byName(slices.Concat(f.clusters, f.canaries)) {
		if err := h.checkCluster(ctx, cluster.Value); err != nil {
			return nil, spec, err
		}
	}
	for _, target := range spec.Targets {
		if err := h.checkAddOn(ctx, target.AddOn); err != nil {
			return nil, spec, err
		}
	}
	if f.recommended {
		todo, err := h.findShortfalls(ctx, &spec)
		if err != nil {
			return nil, spec, err
		}
		spec.Targets = nil
		if len(todo) == 0 {
			fmt.Fprintln(log, "Nothing to do: no selected cluster is behind a version that is recommended for it.")
			return h, spec, nil
		}
		for _, addOn := range distinct(todo, func(s shortfall) string { return s.addOn }) {
			spec.Targets = append(spec.Targets, v1alpha1.RolloutTarget{AddOn: addOn, Version: v1alpha1.Recommended})
		}
		fmt.Fprintln(log, shortfallTable(todo))
	}
	if spec.StartTime != nil {
		fmt.Fprintf(log, "The start time is %s.\n", spec.StartTime.Format(request.TimeLayout))
	}
	return h, spec, a.warnOfRollout(ctx, h, &spec)
}
