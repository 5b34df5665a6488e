package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/version"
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

Every cluster is checked first, and one finding stops the run before anything changes.
pinion plan, with the same arguments, shows what would happen.`,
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

// logFor returns where messages go: structured output has standard output to itself.
func (a *app) logFor(output format) io.Writer {
	if output.structured() {
		return a.ErrOut
	}
	return a.Out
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
	return h, spec, nil
}

func (f *rolloutFlags) suggestTargets(ctx context.Context, h *hub, args []string) ([]string, error) {
	if f.recommended {
		return suggestAddOns(ctx, h, args)
	}
	releases, err := h.listReleases(ctx)
	releases = slices.DeleteFunc(releases, func(r v1alpha1.AddOnRelease) bool { return r.Spec.Deprecated })
	return distinct(releases, func(r v1alpha1.AddOnRelease) string {
		return r.Spec.AddOn + "@" + string(version.Canonical(r.Spec.Version))
	}), err
}

// launchFlags are the flags of the commands that start a rollout.
type launchFlags struct {
	name        string
	wait        bool
	waitTimeout time.Duration
	dryRun      dryRun
	output      format
}

func (f *launchFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", "", "name of the new rollout (default: a generated one)")
	flags.BoolVar(&f.wait, "wait", false, "show progress until the rollout has ended, and fail if it does or if it needs a person")
	flags.DurationVar(&f.waitTimeout, "wait-timeout", 0, "stop waiting after this long, leaving the rollout to go on (implies --wait; default: no limit)")
	f.dryRun.addFlag(cmd, dryRunServer)
	f.output.addFlag(cmd)
}

// printed is the format in which the rollout is printed, if it is.
func (f *launchFlags) printed() format {
	if f.dryRun.enabled() {
		return cmp.Or(f.output, formatYAML)
	}
	return f.output
}

// launch creates a rollout, whose name starts with prefix unless the flags give one.
func (a *app) launch(ctx context.Context, h *hub, f launchFlags, prefix string, spec v1alpha1.AddOnRolloutSpec) error {
	if f.waitTimeout < 0 {
		return errors.New("--wait-timeout is negative: give a duration such as 10m")
	}
	rollout := &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: f.name}, Spec: spec}
	if f.name == "" {
		rollout.GenerateName = prefix
	}
	var err error
	if f.dryRun != dryRunClient {
		rollout, err = h.rollouts().Create(ctx, rollout, metav1.CreateOptions{DryRun: f.dryRun.option(), FieldManager: fieldManager})
		if apierrors.IsAlreadyExists(err) && f.name != "" {
			return fmt.Errorf("there is a rollout named %s already, and each runs once: give another --name", f.name)
		} else if err != nil {
			return h.explain(err)
		}
	}
	switch log := a.logFor(f.printed()); {
	case f.dryRun.enabled():
		fmt.Fprintln(log, "No rollout was created (dry run).")
	case f.wait || f.waitTimeout > 0:
		fmt.Fprintf(log, "Created rollout %s: %s.\n", rollout.Name, describe.Targets(&spec))
		rollout, err = a.awaitRollout(ctx, h, rollout, log, f.waitTimeout)
	default:
		fmt.Fprintf(log, "Created rollout %s: %s.\nFollow it with: pinion rollout status %[1]s --watch\n", rollout.Name, describe.Targets(&spec))
	}
	if f.printed().structured() {
		return errors.Join(err, f.printed().print(a.Out, printable(*rollout)))
	}
	return err
}
