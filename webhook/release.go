package webhook

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/index"
	"github.com/pinion-fleet/pinion/internal/healthcheck"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// namedClusters bounds the clusters that a refusal names.
const namedClusters = 5

type releaseValidator struct {
	live client.Reader
}

func (v *releaseValidator) ValidateCreate(ctx context.Context, release *v1alpha1.AddOnRelease) (admission.Warnings, error) {
	errs, err := v.checkRules(ctx, release)
	if err != nil {
		return nil, err
	}
	offer, err := liveOffer(ctx, v.live, release.Spec.AddOn)
	if err != nil {
		return nil, err
	}
	if refusal := offer.Duplicate(release); refusal != nil {
		errs = append(errs, policy.Invalid(field.NewPath("spec", "version"), refusal.Message))
	}
	var warnings admission.Warnings
	switch _, refusal, err := index.ConfigsDigest(ctx, v.live, release); {
	case err != nil:
		return nil, apierrors.NewInternalError(err)
	case refusal != nil && v1alpha1.Restored(release):
		warnings = append(warnings, "the restored release waits: "+refusal.Message)
	case refusal != nil:
		errs = append(errs, policy.Invalid(field.NewPath("spec", "configs"), refusal.Message))
	}
	return warnings, invalid("AddOnRelease", release.Name, errs)
}

// ValidateUpdate guards the delivery. The CRD's own rules guard the add-on, the
// version and the digest, but cannot see into values.
func (v *releaseValidator) ValidateUpdate(ctx context.Context, old, release *v1alpha1.AddOnRelease) (admission.Warnings, error) {
	was, is := old.Spec.Helm.DeepCopy(), release.Spec.Helm
	if was != nil && is != nil {
		was.Digest, was.HelmOptions = is.Digest, is.HelmOptions
	}
	var errs field.ErrorList
	// A release that got past admission can still be deprecated.
	if len(policy.CheckRelease(old)) == 0 {
		var err error
		if errs, err = v.checkRules(ctx, release); err != nil {
			return nil, err
		}
	}
	immutable := func(delivery v1alpha1.Delivery, same bool) {
		if !same {
			errs = append(errs, field.Forbidden(field.NewPath("spec", string(delivery)), "is immutable: publish the change as another version"))
		}
	}
	immutable(v1alpha1.DeliveryHelm, equality.Semantic.DeepEqual(was, is))
	immutable(v1alpha1.DeliveryConfigs, slices.Equal(old.Spec.Configs, release.Spec.Configs))
	immutable(v1alpha1.DeliveryAgent, equality.Semantic.DeepEqual(old.Spec.Agent, release.Spec.Agent))
	return nil, invalid("AddOnRelease", release.Name, errs)
}

// ValidateDelete refuses to delete a release that is in use, unless a finalizer keeps it for as long as it is.
func (v *releaseValidator) ValidateDelete(ctx context.Context, release *v1alpha1.AddOnRelease) (admission.Warnings, error) {
	users, err := index.LiveUsers(ctx, v.live, release)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	if len(users) == 0 {
		return nil, nil
	}
	use := fmt.Sprintf("%s %s is in use on %s: %s", release.Spec.AddOn, release.Spec.Version, message.Count(len(users), "cluster"), message.List(users, namedClusters))
	if slices.Contains(release.Finalizers, v1alpha1.InUseFinalizer) {
		return admission.Warnings{use + ". The release goes once those have left it"}, nil
	}
	return nil, apierrors.NewForbidden(v1alpha1.GroupVersion.WithResource("addonreleases").GroupResource(), release.Name,
		fmt.Errorf("%s. Move those to another version first, or set deprecated to stop new pins", use))
}

func (v *releaseValidator) checkRules(ctx context.Context, release *v1alpha1.AddOnRelease) (field.ErrorList, error) {
	errs := policy.CheckRelease(release)
	errs = append(errs, healthcheck.Validate(release.Spec.HealthChecks, field.NewPath("spec", "healthChecks"))...)
	if len(release.Spec.Requires) == 0 {
		return errs, nil
	}
	required, err := requiredReleases(ctx, v.live, release)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	if chain := policy.Cycle(release, required); chain != nil {
		errs = append(errs, policy.Invalid(field.NewPath("spec", "requires"),
			"is a cycle, in which none could go first: "+strings.Join(chain, " requires ")+". Remove one of those requirements"))
	}
	return errs, nil
}

// requiredReleases returns at least the releases of every add-on that a release requires, directly or not.
func requiredReleases(ctx context.Context, live client.Reader, release *v1alpha1.AddOnRelease) ([]v1alpha1.AddOnRelease, error) {
	var required []v1alpha1.AddOnRelease
	listed := sets.New[string]()
	for needs := slices.Clone(release.Spec.Requires); len(needs) > 0; needs = needs[1:] {
		addOn := needs[0].AddOn
		if listed.Has(addOn) {
			continue
		}
		listed.Insert(addOn)
		releases, err := index.LiveReleases(ctx, live, addOn)
		if err != nil {
			return nil, err
		}
		for i := range releases {
			if releases[i].Spec.AddOn != addOn {
				return releases, nil // the API server cannot select, and has sent them all
			}
			needs = append(needs, releases[i].Spec.Requires...)
		}
		required = append(required, releases...)
	}
	return required, nil
}
