package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/hubclient"
)

// launchFlags are the flags of the commands that start a rollout.
type launchFlags struct {
	name        string
	wait        bool
	waitTimeout time.Duration
	dryRun      hubclient.DryRun
	output      format
}

func (f *launchFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", "", "name of the new rollout (default: a generated one)")
	flags.BoolVar(&f.wait, "wait", false, "show progress until the rollout has ended; fail if it fails, is aborted or needs a person")
	flags.DurationVar(&f.waitTimeout, "wait-timeout", 0, "stop waiting after this long, leaving the rollout to go on (implies --wait; default: no limit)")
	addDryRunFlag(cmd, &f.dryRun, hubclient.DryRunServer)
	f.output.addFlag(cmd)
}

// printed is the format in which the rollout is printed, if it is.
func (f *launchFlags) printed() format {
	if f.dryRun.Enabled() {
		return cmp.Or(f.output, formatYAML)
	}
	return f.output
}

// launch creates a rollout, whose name starts with prefix unless the flags give one.
func (a *app) launch(ctx context.Context, hub *hubclient.Client, f launchFlags, prefix string, spec v1alpha1.AddOnRolloutSpec) error {
	if err := checkWaitTimeout(f.waitTimeout); err != nil {
		return err
	}
	rollout := &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: f.name}, Spec: spec}
	if f.name == "" {
		rollout.GenerateName = prefix
	}
	err := hub.Writer(f.dryRun).Create(ctx, rollout)
	if apierrors.IsAlreadyExists(err) && f.name != "" {
		return fmt.Errorf("there is a rollout named %s already, and each runs once: give another --name", f.name)
	} else if err != nil {
		return err
	}
	switch log := a.logFor(f.printed()); {
	case f.dryRun.Enabled():
		fmt.Fprintln(log, "No rollout was created (dry run).")
	case f.wait || f.waitTimeout > 0:
		fmt.Fprintf(log, "Created rollout %s: %s.\n", rollout.Name, describe.Targets(&spec))
		rollout, err = a.awaitRollout(ctx, hub, rollout, log, f.waitTimeout)
	default:
		fmt.Fprintf(log, "Created rollout %s: %s.\nFollow it with: pinion rollout status %[1]s --watch\n", rollout.Name, describe.Targets(&spec))
	}
	if f.printed().structured() {
		return errors.Join(err, f.printed().print(a.Out, printable(*rollout)))
	}
	return err
}
