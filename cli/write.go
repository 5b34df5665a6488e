package cli

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/request"
)

// writeResult is the result of a change on one cluster.
type writeResult struct {
	pin      *v1alpha1.AddOnPin
	summary  string
	warnings []string
}

// write makes a change on one cluster.
func (h *hub) write(ctx context.Context, cluster string, c change, mode dryRun) (done writeResult, err error) {
	err = whileRaced(func() error {
		before, err := h.getPin(ctx, cluster, c.addOn)
		if err != nil {
			return err
		}
		done = writeResult{pin: before.DeepCopy()}
		if before == nil {
			if c.missing == nil {
				return h.noPin(ctx, cluster, c.addOn)
			}
			if done.pin, err = c.missing(ctx, h, cluster); err != nil {
				return err
			}
		}
		if err := h.editAndSave(ctx, before, &done, c, mode); err != nil {
			return fmt.Errorf("%s: %w", cluster, err)
		}
		return nil
	})
	return done, err
}

// editAndSave changes done.pin, which is a copy of before or, if that is nil, a new pin.
func (h *hub) editAndSave(ctx context.Context, before *v1alpha1.AddOnPin, done *writeResult, c change, mode dryRun) (err error) {
	if done.summary, err = c.edit(done.pin); err != nil {
		return err
	}
	if before != nil && !c.forced {
		if err := checkOwner(before, done.pin, c.deletes); err != nil {
			return err
		}
	}
	if c.review != nil {
		if done.warnings, err = c.review(ctx, h, done.pin); err != nil {
			return err
		}
	}
	if mode == dryRunClient {
		return nil
	}
	if c.beforeSave != nil && !mode.enabled() {
		if err := c.beforeSave(ctx); err != nil {
			return err
		}
	}
	done.pin, err = h.save(ctx, before, done.pin, mode)
	// A pin that a dry run created is not there to delete.
	if err == nil && c.deletes && (before != nil || !mode.enabled()) {
		err = h.deletePin(ctx, done.pin, mode)
	}
	return h.explain(err)
}

// checkOwner refuses to change or delete a pin that a GitOps tool would put back.
func checkOwner(before, after *v1alpha1.AddOnPin, deletes bool) error {
	if owner := gitops.Owner(before); deletes && owner != "" && before.DeletionTimestamp == nil {
		return fmt.Errorf("%s owns the pin of %s, and would install it again: commit deletionPolicy: Uninstall, and once that is applied, delete the pin in Git. "+
			"To uninstall it here all the same, give --force", owner, before.Name)
	}
	err := gitops.CheckEdit(before, after.Spec)
	if err == nil {
		return nil
	}
	remedy := "change it in Git"
	if before.Spec.DesiredVersion != after.Spec.DesiredVersion {
		remedy += ", or have pinion upgrade --git-url do so"
	}
	return fmt.Errorf("%w: %s. To edit it here all the same, give --force", err, remedy)
}

// pinManager is the field manager of a command's edits of pins. Flux takes over the fields
// of any manager whose name starts with kubectl, and so removes those that its file lacks.
const pinManager = "kubectl-" + fieldManager

func (h *hub) save(ctx context.Context, before, after *v1alpha1.AddOnPin, mode dryRun) (*v1alpha1.AddOnPin, error) {
	pins := h.pins(after.Namespace)
	if before == nil {
		return pins.Create(ctx, after, metav1.CreateOptions{DryRun: mode.option(), FieldManager: pinManager})
	}
	patch, err := request.PinPatch(before, after)
	if patch == nil || err != nil {
		return before, err
	}
	return pins.Patch(ctx, after.Name, types.JSONPatchType, patch, metav1.PatchOptions{DryRun: mode.option(), FieldManager: pinManager})
}

// deletePin also records in pin what the server does to an object with a finalizer.
func (h *hub) deletePin(ctx context.Context, pin *v1alpha1.AddOnPin, mode dryRun) error {
	if pin.DeletionTimestamp != nil {
		return nil
	}
	// The lock keeps a deletion from following someone else's change of policy.
	lock := &metav1.Preconditions{UID: &pin.UID, ResourceVersion: &pin.ResourceVersion}
	if err := h.pins(pin.Namespace).Delete(ctx, pin.Name, metav1.DeleteOptions{DryRun: mode.option(), Preconditions: lock}); err != nil {
		return err
	}
	pin.DeletionTimestamp = new(metav1.NewTime(h.clock.Now()))
	pin.Generation++
	return nil
}
