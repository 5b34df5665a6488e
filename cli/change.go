package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
)

// changeFlags are the flags of every command that changes pins.
type changeFlags struct {
	clusters    []string
	wait        bool
	waitTimeout time.Duration
	dryRun      hubclient.DryRun
	output      format
	// force is for the commands that change what Git may own.
	force bool
}

func (a *app) addChangeFlags(cmd *cobra.Command, f *changeFlags) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.clusters, "cluster", nil, "managed cluster to change (required; repeatable, or a comma-separated list)")
	flags.BoolVar(&f.wait, "wait", false, "show progress until the change has ended, and fail unless it succeeds")
	flags.DurationVar(&f.waitTimeout, "wait-timeout", 0, "stop waiting after this long, leaving the change to go on (implies --wait; default: no limit)")
	addDryRunFlag(cmd, &f.dryRun, hubclient.DryRunServer)
	f.output.addFlag(cmd)
	completeFlag(cmd, "cluster", a.complete(suggestClusters))
}

func (f *changeFlags) addForceFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.force, "force", false, "change the pin even if a GitOps tool owns it")
}

// change is what a command does to one add-on's pin on each cluster.
type change struct {
	addOn string
	// newPin returns the pin to create on a cluster that has none. If newPin is nil, a missing pin is an error.
	newPin func(ctx context.Context, hub *hubclient.Client, cluster string) (*v1alpha1.AddOnPin, error)
	// deletes deletes the pin after the edit.
	deletes bool
	// edit changes the spec and finalizers, and says what that asks for. It is
	// called again after a conflict, so it must have no other effect.
	edit func(pin *v1alpha1.AddOnPin) (string, error)
	// review, if set, may refuse the edited pin, and returns warnings about it. It only reads.
	review func(ctx context.Context, hub *hubclient.Client, pin *v1alpha1.AddOnPin) ([]string, error)
	// beforeSave, if set, writes what the pin will depend on, once the hub has accepted the
	// change in a dry run. It is called again after a conflict.
	beforeSave func(ctx context.Context) error
}

// apply makes a change on every cluster that the flags name.
func (a *app) apply(cmd *cobra.Command, f changeFlags, c change) error {
	ctx := cmd.Context()
	clusters, err := f.targets()
	if err := cmp.Or(err, checkWaitTimeout(f.waitTimeout)); err != nil {
		return usageError(cmd, err)
	}
	hub, err := a.connect()
	if err != nil {
		return err
	}
	writer := pinWriter{hub: hub, change: c, force: f.force, clock: a.clock}
	if err := writer.checkAll(ctx, clusters, f.dryRun); err != nil {
		return err
	}
	log := a.logFor(f.output)
	var pins []v1alpha1.AddOnPin
	for _, cluster := range clusters {
		done, err := writer.write(ctx, cluster, f.dryRun)
		if err != nil {
			return err
		}
		fmt.Fprintf(log, "%s: %s\n", cluster, message.Clean(markDryRun(f.dryRun, done.summary)))
		for _, warning := range done.warnings {
			a.warn("%s: %s", cluster, warning)
		}
		pins = append(pins, *done.pin)
	}
	if (f.wait || f.waitTimeout > 0) && !f.dryRun.Enabled() {
		pins, err = a.awaitPins(ctx, hub, pins, log, f.waitTimeout)
	}
	switch {
	case !f.output.structured():
		return err
	case len(pins) == 1:
		return errors.Join(err, f.output.print(a.Out, printable(pins[0])))
	default:
		return errors.Join(err, f.output.print(a.Out, listOf(pins)))
	}
}

// targets returns the clusters in the order given, once each.
func (f changeFlags) targets() ([]string, error) {
	var clusters []string
	for _, cluster := range f.clusters {
		if cluster = strings.TrimSpace(cluster); cluster != "" && !slices.Contains(clusters, cluster) {
			clusters = append(clusters, cluster)
		}
	}
	if len(clusters) == 0 {
		return nil, errors.New("missing --cluster: name the clusters to change")
	}
	return clusters, nil
}
