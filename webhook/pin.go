package webhook

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/index"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

type pinValidator struct {
	cached      cachedOffer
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
	privileged := privilegedChanges(old, pin)
	if err := v.authorize(ctx, pin, privileged); err != nil {
		return nil, err
	}
	var (
		warnings admission.Warnings
		errs     field.ErrorList
		spec     = field.NewPath("spec")
	)
	if newVersion {
		path, refusal, err := v.route(ctx, old, pin)
		switch {
		case err != nil:
			return nil, err
		case refusal == nil && len(path) > 1:
			warnings = append(warnings, fmt.Sprintf("the upgrade from %s takes %d hops: %s", old.Status.CurrentVersion, len(path), message.List(path, 10)))
		case refusal == nil:
		case refusal.Reason != v1alpha1.ReasonInvalidVersion && beingRestored(old, pin):
			warnings = append(warnings, "the restored pin waits: "+refusal.Message)
		default:
			errs = append(errs, policy.Invalid(spec.Child("desiredVersion"), refusal.Message))
		}
	}
	if offer, err := v.cached(ctx, pin.Name); err == nil && len(privileged) > 0 && !beingRestored(old, pin) {
		if release := offer.Release(pin.Spec.DesiredVersion); release != nil {
			if refusal := offer.Unsupported(&pin.Spec, release); refusal != nil && refusal.Reason != v1alpha1.ReasonUnknownVersion {
				errs = append(errs, policy.Invalid(spec, refusal.Message))
			}
		}
	}
	before := policy.CheckPin(&old.Spec)
	for _, fault := range policy.CheckPin(&pin.Spec) {
		if !slices.ContainsFunc(before, func(known *field.Error) bool { return known.Error() == fault.Error() }) {
			errs = append(errs, fault)
		}
	}
	return warnings, invalid("AddOnPin", pin.Name, errs)
}

// route returns the versions through which a pin would go, or why it cannot.
func (v *pinValidator) route(ctx context.Context, old, pin *v1alpha1.AddOnPin) ([]v1alpha1.Version, *policy.Refusal, error) {
	if offer, err := v.cached(ctx, pin.Name); err == nil {
		if path, refusal, err := routeIn(ctx, v.cache, offer, old, pin); refusal == nil && err == nil {
			return path, nil, nil
		}
	}
	offer, err := liveOffer(ctx, v.live, pin.Name)
	if err != nil {
		return nil, nil, err
	}
	return routeIn(ctx, v.live, offer, old, pin)
}

func routeIn(ctx context.Context, reader client.Reader, offer policy.Offer, old, pin *v1alpha1.AddOnPin) ([]v1alpha1.Version, *policy.Refusal, error) {
	target, refusal := offer.Choose(policy.Move{To: pin.Spec.DesiredVersion, Current: old.Status.CurrentVersion, Standing: beingRestored(old, pin)})
	if refusal != nil {
		return nil, refusal, nil
	}
	// While a first install has not succeeded, overrides were written for its version.
	spec := pin.Spec
	if old.Status.CurrentVersion == "" && equality.Semantic.DeepEqual(old.Spec.Values, spec.Values) {
		spec.ValuesFor = cmp.Or(spec.ValuesFor, old.Spec.DesiredVersion)
	}
	journey := policy.Journey{Spec: &spec, Status: &old.Status, From: old.Status.CurrentVersion}
	var err error
	if journey.Kubernetes, journey.Catalog, err = index.Surroundings(ctx, reader, client.ObjectKeyFromObject(pin)); err != nil {
		return nil, nil, apierrors.NewInternalError(err)
	}
	releases, refusal := offer.Route(journey, target)
	if refusal != nil && refusal.Reason == v1alpha1.ReasonUnsupportedKubernetes && journey.Kubernetes == "" {
		// The cluster has not joined yet; the hub asks again when it has.
		refusal = nil
	}
	path := make([]v1alpha1.Version, len(releases))
	for i, release := range releases {
		path[i] = release.Spec.Version
	}
	return path, refusal, nil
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
