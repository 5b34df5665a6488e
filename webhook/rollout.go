package webhook

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// mutateRollout stamps who created a rollout.
func mutateRollout(rollout, old *unstructured.Unstructured, user string) field.ErrorList {
	if old.Object != nil {
		user = old.GetAnnotations()[v1alpha1.RequestedByAnnotation]
	}
	stamp(rollout, user)
	return nil
}

type rolloutValidator struct {
	live client.Reader
}

func (v *rolloutValidator) ValidateCreate(ctx context.Context, rollout *v1alpha1.AddOnRollout) (admission.Warnings, error) {
	if v1alpha1.Restored(rollout) {
		return nil, nil // it will not run
	}
	errs := slices.Concat(policy.CheckRollout(&rollout.Spec), unknownWaves(&rollout.Spec))
	malformed := len(errs) > 0
	for i, target := range rollout.Spec.Targets {
		if malformed || target.Version == v1alpha1.Recommended || rollout.Spec.Undo != "" {
			continue
		}
		offer, err := liveOffer(ctx, v.live, target.AddOn)
		if err != nil {
			return nil, err
		}
		if _, refusal := offer.Choose(policy.Move{To: target.Version}); refusal != nil {
			errs = append(errs, policy.Invalid(field.NewPath("spec", "targets").Index(i).Child("version"), refusal.Message))
		}
	}
	return nil, invalid("AddOnRollout", rollout.Name, errs)
}

func (*rolloutValidator) ValidateUpdate(_ context.Context, old, rollout *v1alpha1.AddOnRollout) (admission.Warnings, error) {
	errs, was, is := unknownWaves(&rollout.Spec), old.Spec, rollout.Spec
	if was.Aborted && !is.Aborted {
		errs = append(errs, field.Forbidden(field.NewPath("spec", "aborted"), "cannot be unset: create a new rollout"))
	}
	was.Paused, was.Aborted, was.ApprovedWaves = is.Paused, is.Aborted, is.ApprovedWaves
	if !equality.Semantic.DeepEqual(was, is) {
		errs = append(errs, field.Forbidden(field.NewPath("spec"), "only paused, aborted and approvedWaves can change: abort this rollout and create another"))
	}
	return nil, invalid("AddOnRollout", rollout.Name, errs)
}

func (*rolloutValidator) ValidateDelete(context.Context, *v1alpha1.AddOnRollout) (admission.Warnings, error) {
	return nil, nil
}

func unknownWaves(spec *v1alpha1.AddOnRolloutSpec) field.ErrorList {
	var names []string
	for _, wave := range spec.Waves {
		names = append(names, wave.Name)
	}
	var errs field.ErrorList
	for i, name := range spec.ApprovedWaves {
		if !slices.Contains(names, name) {
			errs = append(errs, field.NotSupported(field.NewPath("spec", "approvedWaves").Index(i), name, names))
		}
	}
	return errs
}
