package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/index"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
)

type pinValidator struct {
	cached      cachedOffer
	cache, live client.Reader
	authorizer  authorizer.Authorizer
}

func (v *pinValidator) ValidateCreate(ctx context.Context, pin *v1alpha1.AddOnPin) (admission.Warnings, error) {
	warnings, err := v.validate(ctx, policy.Creation(pin))
	if err == nil && v.clusterMissing(ctx, pin.Namespace) {
		warnings = append(warnings, fmt.Sprintf("there is no ManagedCluster %s: the pin waits until that cluster joins", pin.Namespace))
	}
	return warnings, err
}

func (v *pinValidator) ValidateUpdate(ctx context.Context, old, pin *v1alpha1.AddOnPin) (admission.Warnings, error) {
	if err := checkEditByHand(ctx, old, pin); err != nil {
		return nil, err
	}
	return v.validate(ctx, policy.Edit{Old: old, New: pin})
}

// handEditors are the field managers of kubectl edit and kubectl patch. Any other may
// be Git's own, or a client of Pinion's that has named the owner and was told to go on.
var handEditors = []string{"kubectl-edit", "kubectl-patch"}

// checkEditByHand refuses an edit with kubectl of a pin that Git owns.
func checkEditByHand(ctx context.Context, old, pin *v1alpha1.AddOnPin) error {
	req, err := admission.RequestFromContext(ctx)
	var options metav1.UpdateOptions
	if err == nil && len(req.Options.Raw) > 0 {
		err = json.Unmarshal(req.Options.Raw, &options)
	}
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	if !slices.Contains(handEditors, options.FieldManager) {
		return nil
	}
	if err := gitops.CheckEdit(old, pin.Spec); err != nil {
		return apierrors.NewForbidden(pinResource.GroupResource(), pin.Name, fmt.Errorf(
			"%w: change it in Git. To edit it here all the same, give --field-manager=kubectl-force", err))
	}
	return nil
}

func (*pinValidator) ValidateDelete(context.Context, *v1alpha1.AddOnPin) (admission.Warnings, error) {
	return nil, nil
}

func (v *pinValidator) validate(ctx context.Context, edit policy.Edit) (admission.Warnings, error) {
	pin := edit.New
	privileged, err := privilegedChanges(edit)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	if err := v.authorize(ctx, pin, privileged); err != nil {
		return nil, err
	}
	var (
		warnings admission.Warnings
		errs     field.ErrorList
	)
	if edit.NewVersion() {
		path, refusal, err := v.route(ctx, edit)
		switch {
		case err != nil:
			return nil, err
		case refusal == nil && len(path) > 1:
			warnings = append(warnings, fmt.Sprintf("the upgrade from %s takes %d hops: %s", edit.Old.Status.CurrentVersion, len(path), message.List(path, 10)))
		case refusal == nil:
		case refusal.Reason != v1alpha1.ReasonInvalidVersion && edit.Restores():
			warnings = append(warnings, "the restored pin waits: "+refusal.Message)
		case gitops.IsRevert(edit):
			// A refusal would fail the tool's whole sync. The hub applies the same rules to this pin alone.
			warnings = append(warnings, "the reverted pin waits: "+refusal.Message)
		default:
			errs = append(errs, policy.Invalid(field.NewPath("spec", "desiredVersion"), refusal.Message))
		}
	}
	offer, _ := v.cached(ctx, pin.Name) // without it, the hub reports what the release has no use for
	if release := offer.Release(pin.Spec.DesiredVersion); edit.NewVersion() && release != nil && release.DeletionTimestamp != nil {
		warnings = append(warnings, fmt.Sprintf("the AddOnRelease %s has been deleted, and stays only while it is in use", release.Name))
	}
	return warnings, invalid("AddOnPin", pin.Name, append(errs, offer.FaultsOf(edit)...))
}

// route returns the versions through which a pin would go, or why it cannot.
func (v *pinValidator) route(ctx context.Context, edit policy.Edit) ([]v1alpha1.Version, *policy.Refusal, error) {
	if offer, err := v.cached(ctx, edit.New.Name); err == nil {
		if path, refusal, err := routeIn(ctx, v.cache, offer, edit); refusal == nil && err == nil {
			return path, nil, nil
		}
	}
	offer, err := liveOffer(ctx, v.live, edit.New.Name)
	if err != nil {
		return nil, nil, err
	}
	return routeIn(ctx, v.live, offer, edit)
}

func routeIn(ctx context.Context, reader client.Reader, offer policy.Offer, edit policy.Edit) ([]v1alpha1.Version, *policy.Refusal, error) {
	kubernetes, catalog, err := index.Surroundings(ctx, reader, client.ObjectKeyFromObject(edit.New))
	if err != nil {
		return nil, nil, apierrors.NewInternalError(err)
	}
	path, refusal := offer.RouteOf(edit, kubernetes, catalog)
	return path, refusal, nil
}

func (v *pinValidator) clusterMissing(ctx context.Context, name string) bool {
	missing := func(reader client.Reader) bool {
		return apierrors.IsNotFound(reader.Get(ctx, client.ObjectKey{Name: name}, &clusterv1.ManagedCluster{}))
	}
	return missing(v.cache) && missing(v.live)
}
