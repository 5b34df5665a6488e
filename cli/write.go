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

// write makes a change on one cluster, and returns the pin that results.
func (h *hub) write(ctx context.Context, cluster string, c change, mode dryRun) (pin *v1alpha1.AddOnPin, summary string, err error) {
	err = whileRaced(func() (err error) {
		pin, summary, err = h.writeOnce(ctx, cluster, c, mode)
		return err
	})
	return pin, summary, err
}

func (h *hub) writeOnce(ctx context.Context, cluster string, c change, mode dryRun) (*v1alpha1.AddOnPin, string, error) {
	before, err := h.getPin(ctx, cluster, c.addOn)
	if err != nil {
		return nil, "", err
	}
	pin := before.DeepCopy()
	if before == nil {
		if !c.creates {
			return nil, "", h.noPin(ctx, cluster, c.addOn)
		}
		pin = &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: c.addOn}}
	}
	summary, err := c.edit(pin)
	if err == nil && before != nil && !c.forced {
		if err = gitops.Contested(before, pin.Spec.DesiredVersion); err != nil {
			err = fmt.Errorf("%w: change it in Git, or have pinion upgrade --git-url do so. To edit it here all the same, give --force", err)
		}
	}
	if err == nil && mode != dryRunClient {
		pin, err = h.save(ctx, before, pin, mode)
		if err == nil && c.deletes {
			err = h.deletePin(ctx, pin, mode)
		}
		err = h.explain(err)
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", cluster, err)
	}
	return pin, summary, nil
}

func (h *hub) save(ctx context.Context, before, after *v1alpha1.AddOnPin, mode dryRun) (*v1alpha1.AddOnPin, error) {
	pins := h.pins(after.Namespace)
	if before == nil {
		return pins.Create(ctx, after, metav1.CreateOptions{DryRun: mode.option(), FieldManager: fieldManager})
	}
	patch, err := request.PinPatch(before, after)
	if patch == nil || err != nil {
		return before, err
	}
	return pins.Patch(ctx, after.Name, types.JSONPatchType, patch, metav1.PatchOptions{DryRun: mode.option(), FieldManager: fieldManager})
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
