package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/admit"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/policy"
)

type pinValidator struct {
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
	if err := v.authorize(ctx, edit); err != nil {
		return nil, err
	}
	key := client.ObjectKeyFromObject(pin)
	known, err := index.ClusterAndCatalog(ctx, v.cache, key)
	verdict, refusal := admit.Pin(edit, known)
	if edit.NewVersion() && (err != nil || refusal != nil) {
		if known, err = index.LiveClusterAndCatalog(ctx, v.live, key); err != nil {
			return nil, apierrors.NewInternalError(err)
		}
		verdict, _ = admit.Pin(edit, known)
	}
	return respond("AddOnPin", pin.Name, verdict)
}

func (v *pinValidator) clusterMissing(ctx context.Context, name string) bool {
	missing := func(reader client.Reader) bool {
		return apierrors.IsNotFound(reader.Get(ctx, client.ObjectKey{Name: name}, &clusterv1.ManagedCluster{}))
	}
	return missing(v.cache) && missing(v.live)
}
