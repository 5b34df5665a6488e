package webhook

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/admit"
	"github.com/pinion-fleet/pinion/internal/index"
)

type rolloutValidator struct {
	live client.Reader
}

func (v rolloutValidator) ValidateCreate(ctx context.Context, rollout *v1alpha1.AddOnRollout) (admission.Warnings, error) {
	var all []v1alpha1.AddOnRelease
	for _, target := range rollout.Spec.Targets {
		releases, err := index.LiveReleases(ctx, v.live, target.AddOn)
		if err != nil {
			return nil, apierrors.NewInternalError(err)
		}
		all = append(all, releases...)
	}
	return respond("AddOnRollout", rollout.Name, admit.NewRollout(rollout, all))
}

func (rolloutValidator) ValidateUpdate(_ context.Context, old, rollout *v1alpha1.AddOnRollout) (admission.Warnings, error) {
	return respond("AddOnRollout", rollout.Name, admit.EditedRollout(old, rollout))
}

func (rolloutValidator) ValidateDelete(context.Context, *v1alpha1.AddOnRollout) (admission.Warnings, error) {
	return nil, nil
}
