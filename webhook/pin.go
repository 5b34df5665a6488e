package webhook

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

type pinValidator struct {
	cached      CachedOffer
	cache, live client.Reader
	authorizer  authorizer.Authorizer
}

func (v *pinValidator) ValidateCreate(ctx context.Context, pin *v1alpha1.AddOnPin) (admission.Warnings, error) {
	blank := &v1alpha1.AddOnPin{Spec: v1alpha1.AddOnPinSpec{DeletionPolicy: v1alpha1.DeletionKeep}}
	warnings, err := v.validate(ctx, blank, pin, true)
	if err == nil && v.clusterMissing(ctx, pin.Namespace) {
		warnings = append(warnings, fmt.Sprintf("there is no ManagedCluster %s: the pin waits until that cluster joins", pin.Namespace))
	}
	return warnings, err
}

func (v *pinValidator) ValidateUpdate(ctx context.Context, old, pin *v1alpha1.AddOnPin) (admission.Warnings, error) {
	was, is := old.Spec.DesiredVersion, pin.Spec.DesiredVersion
	return v.validate(ctx, old, pin, was != is && !version.Same(was, is))
}

func (*pinValidator) ValidateDelete(context.Context, *v1alpha1.AddOnPin) (admission.Warnings, error) {
	return nil, nil
}

// validate checks only what changes, so that a pin that has become invalid can
// still be edited and deleted.
func (v *pinValidator) validate(ctx context.Context, old, pin *v1alpha1.AddOnPin, newVersion bool) (admission.Warnings, error) {
	if err := v.authorize(ctx, pin, privilegedChanges(old, pin)); err != nil {
		return nil, err
	}
	var (
		warnings admission.Warnings
		errs     field.ErrorList
		spec     = field.NewPath("spec")
	)
	if newVersion {
		refusal, err := v.refuseVersion(ctx, old, pin)
		switch {
		case err != nil:
			return nil, err
		case refusal == nil:
		case refusal.Reason == v1alpha1.ReasonUnknownVersion && beingRestored(old, pin):
			warnings = append(warnings, "the restored pin waits until its release exists: "+refusal.Message)
		default:
			errs = append(errs, policy.Invalid(spec.Child("desiredVersion"), refusal.Message))
		}
	}
	if offer, err := v.cached(ctx, pin.Name); err == nil && len(privilegedChanges(old, pin)) > 0 && !beingRestored(old, pin) {
		if release := offer.Release(pin.Spec.DesiredVersion); release != nil {
			if refusal := offer.Unsupported(&pin.Spec, release); refusal != nil && refusal.Reason != v1alpha1.ReasonUnknownVersion {
				errs = append(errs, policy.Invalid(spec, refusal.Message))
			}
		}
	}
	if err := values.Check(pin.Spec.Values); err != nil && !equality.Semantic.DeepEqual(old.Spec.Values, pin.Spec.Values) {
		errs = append(errs, policy.Invalid(spec.Child("values"), err.Error()))
	}
	if from := pin.Spec.AdoptFrom; from != "" && from != old.Spec.AdoptFrom {
		if _, err := version.Parse(from); err != nil {
			errs = append(errs, policy.Invalid(spec.Child("adoptFrom"), err.Error()))
		}
	}
	return warnings, invalid("AddOnPin", pin.Name, errs)
}

func (v *pinValidator) refuseVersion(ctx context.Context, old, pin *v1alpha1.AddOnPin) (*policy.Refusal, error) {
	move := policy.Move{To: pin.Spec.DesiredVersion, Current: old.Status.CurrentVersion, Standing: beingRestored(old, pin)}
	if offer, err := v.cached(ctx, pin.Name); err == nil {
		if _, refusal := offer.Choose(move); refusal == nil {
			return nil, nil
		}
	}
	offer, err := liveOffer(ctx, v.live, pin.Name)
	if err != nil {
		return nil, err
	}
	_, refusal := offer.Choose(move)
	return refusal, nil
}

// beingRestored reports whether this write is the restore itself. The mark
// stays on a pin for good, and must not exempt every later edit.
func beingRestored(old, pin *v1alpha1.AddOnPin) bool {
	return v1alpha1.Restored(pin) && v1alpha1.RestoreMark(pin) != v1alpha1.RestoreMark(old)
}

func (v *pinValidator) clusterMissing(ctx context.Context, name string) bool {
	missing := func(reader client.Reader) bool {
		return apierrors.IsNotFound(reader.Get(ctx, client.ObjectKey{Name: name}, &clusterv1.ManagedCluster{}))
	}
	return missing(v.cache) && missing(v.live)
}
