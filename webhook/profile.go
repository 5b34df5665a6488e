package webhook

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/admit"
)

type profileValidator struct{ hubReader }

func (v profileValidator) ValidateCreate(ctx context.Context, p *v1alpha1.AddOnProfile) (admission.Warnings, error) {
	return v.ValidateUpdate(ctx, nil, p)
}

func (v profileValidator) ValidateUpdate(ctx context.Context, old, p *v1alpha1.AddOnProfile) (admission.Warnings, error) {
	hub, err := v.forContent(ctx, &p.Spec.ProfileContent)
	if err == nil && old != nil {
		hub.Revisions, err = v.revisions.Sources(ctx, old.UID)
	}
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	return respond("AddOnProfile", p.Name, admit.Profile(old, p, hub))
}

func (profileValidator) ValidateDelete(context.Context, *v1alpha1.AddOnProfile) (admission.Warnings, error) {
	return nil, nil
}
