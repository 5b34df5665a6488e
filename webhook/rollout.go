package webhook

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/admit"
)

type rolloutValidator struct{ hubReader }

func (v rolloutValidator) ValidateCreate(ctx context.Context, rollout *v1alpha1.AddOnRollout) (admission.Warnings, error) {
	hub, err := v.forRollout(ctx, &rollout.Spec)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	return respond("AddOnRollout", rollout.Name, admit.NewRollout(rollout, hub))
}

func (rolloutValidator) ValidateUpdate(_ context.Context, old, rollout *v1alpha1.AddOnRollout) (admission.Warnings, error) {
	return respond("AddOnRollout", rollout.Name, admit.EditedRollout(old, rollout))
}

func (rolloutValidator) ValidateDelete(context.Context, *v1alpha1.AddOnRollout) (admission.Warnings, error) {
	return nil, nil
}
