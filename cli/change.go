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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/request"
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
		cluster = strings.TrimSpace(cluster)
		if cluster != "" && !slices.Contains(clusters, cluster) {
			clusters = append(clusters, cluster)
		}
	}
	if len(clusters) == 0 {
		return nil, errors.New("missing --cluster: name the clusters to change")
	}
	return clusters, nil
}

// pinManager is the field manager of a command's edits of pins. Flux takes over the fields
// of any manager whose name starts with kubectl, and so removes those that its file lacks.
const pinManager client.FieldOwner = "kubectl-" + hubclient.FieldManager

// pinWriter makes one change, on one cluster at a time.
type pinWriter struct {
	change
	hub *hubclient.Client
	// force changes a pin that a GitOps tool owns.
	force bool
	clock clock.PassiveClock
}

// writeResult is the result of a change on one cluster.
type writeResult struct {
	pin      *v1alpha1.AddOnPin
	summary  string
	warnings []string
}

// checkAll finds what would be refused, so that a mistake about the last
// cluster does not leave the first ones changed.
func (w pinWriter) checkAll(ctx context.Context, clusters []string, dryRun hubclient.DryRun) error {
	if err := w.hub.CheckClusters(ctx, clusters...); err != nil {
		return err
	}
	if (len(clusters) == 1 && w.beforeSave == nil) || dryRun.Enabled() {
		return nil
	}
	for _, cluster := range clusters {
		if _, err := w.write(ctx, cluster, hubclient.DryRunServer); err != nil {
			return fmt.Errorf("%w\nNo cluster was changed", err)
		}
	}
	return nil
}

func (w pinWriter) write(ctx context.Context, cluster string, dryRun hubclient.DryRun) (done writeResult, err error) {
	err = hubclient.RetryOnConflict(func() error {
		stored, err := w.hub.FindPin(ctx, cluster, w.addOn)
		if err != nil {
			return err
		}
		pin := stored.DeepCopy()
		if stored == nil {
			if w.newPin == nil {
				return w.hub.NoPinError(ctx, cluster, w.addOn)
			}
			if pin, err = w.newPin(ctx, w.hub, cluster); err != nil {
				return err
			}
		}
		if done, err = w.editAndSave(ctx, stored, pin, dryRun); err != nil {
			return fmt.Errorf("%s: %w", cluster, err)
		}
		return nil
	})
	return done, err
}

// editAndSave changes pin, which is a copy of stored or, if that is nil, a new pin.
func (w pinWriter) editAndSave(ctx context.Context, stored, pin *v1alpha1.AddOnPin, dryRun hubclient.DryRun) (done writeResult, err error) {
	done.pin = pin
	if done.summary, err = w.edit(pin); err != nil {
		return done, err
	}
	if stored != nil && !w.force {
		if err := request.CheckOwner(stored, pin, w.deletes); err != nil {
			return done, err
		}
	}
	if w.review != nil {
		if done.warnings, err = w.review(ctx, w.hub, pin); err != nil {
			return done, err
		}
	}
	if dryRun == hubclient.DryRunClient {
		return done, nil
	}
	if w.beforeSave != nil && !dryRun.Enabled() {
		if err := w.beforeSave(ctx); err != nil {
			return done, err
		}
	}
	writer := w.hub.Writer(dryRun)
	if err := savePin(ctx, writer, stored, pin); err != nil {
		return done, err
	}
	// A pin that a dry run created is not there to delete.
	if exists := stored != nil || !dryRun.Enabled(); w.deletes && exists && pin.DeletionTimestamp == nil {
		return done, w.deletePin(ctx, writer, pin)
	}
	return done, nil
}

// savePin creates or patches a pin, and updates it with the hub's answer.
func savePin(ctx context.Context, writer client.Writer, stored, pin *v1alpha1.AddOnPin) error {
	if stored == nil {
		return writer.Create(ctx, pin, pinManager)
	}
	patch, err := request.PinPatch(stored, pin)
	if patch == nil || err != nil {
		return err
	}
	return writer.Patch(ctx, pin, client.RawPatch(types.JSONPatchType, patch), pinManager)
}

// deletePin also records in pin what the API server does to an object with a finalizer, as a deletion returns nothing.
func (w pinWriter) deletePin(ctx context.Context, writer client.Writer, pin *v1alpha1.AddOnPin) error {
	// The lock keeps the deletion from following someone else's change of deletionPolicy.
	if err := writer.Delete(ctx, pin, client.Preconditions{UID: &pin.UID, ResourceVersion: &pin.ResourceVersion}); err != nil {
		return err
	}
	pin.DeletionTimestamp = new(metav1.NewTime(w.clock.Now()))
	pin.Generation++
	return nil
}
