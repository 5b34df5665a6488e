package cli

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/request"
)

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
