package webhook

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

var pinResource = v1alpha1.GroupVersion.WithResource("addonpins")

func newAuthorizer(config *rest.Config) (authorizer.Authorizer, error) {
	reviews, err := authorizationv1.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("set up authorization: %w", err)
	}
	return authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: reviews,
		AllowCacheTTL:             10 * time.Second,
		// Someone who was just refused and then given the verb tries again at once.
		DenyCacheTTL:        0,
		WebhookRetryBackoff: &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 1.5, Jitter: 0.2, Steps: 3},
	}.New()
}

// privilegedChanges names the changes that can amount to admin rights on the cluster.
func privilegedChanges(old, pin *v1alpha1.AddOnPin) []string {
	var changed []string
	for _, change := range []struct {
		name string
		made bool
	}{
		{"spec.values", !equality.Semantic.DeepEqual(old.Spec.Values, pin.Spec.Values)},
		{"spec.valuesFrom", !equality.Semantic.DeepEqual(old.Spec.ValuesFrom, pin.Spec.ValuesFrom)},
		{"spec.adoptFrom", old.Spec.AdoptFrom != pin.Spec.AdoptFrom},
		{"spec.valuesFor", old.Spec.ValuesFor != pin.Spec.ValuesFor},
		{"spec.override", !equality.Semantic.DeepEqual(old.Spec.Override, pin.Spec.Override)},
		{"spec.mode", old.Spec.Mode != pin.Spec.Mode},
		{"spec.waive", !slices.Equal(old.Spec.Waive, pin.Spec.Waive)},
		{"spec.partialOK", old.Spec.PartialOK != pin.Spec.PartialOK},
		{"spec.prePull", old.Spec.PrePull != pin.Spec.PrePull},
		{"spec.ingressNodes", old.Spec.IngressNodes != pin.Spec.IngressNodes},
		{"spec.storageNodes", old.Spec.StorageNodes != pin.Spec.StorageNodes},
		{"spec.onDrift", old.Spec.OnDrift != pin.Spec.OnDrift},
		{"spec.deletionPolicy", old.Spec.DeletionPolicy != pin.Spec.DeletionPolicy},
		// The garbage collector would delete the pin with its owner, and so perhaps uninstall.
		{"metadata.ownerReferences", old.UID != "" && slices.ContainsFunc(pin.OwnerReferences, func(owner metav1.OwnerReference) bool {
			return !slices.ContainsFunc(old.OwnerReferences, func(had metav1.OwnerReference) bool { return had.UID == owner.UID })
		})},
		{"a rollout's claim", old.Annotations[v1alpha1.ClaimAnnotation] != pin.Annotations[v1alpha1.ClaimAnnotation]},
		{"the mark of a restore", beingRestored(old, pin)},
	} {
		if change.made {
			changed = append(changed, change.name)
		}
	}
	return changed
}

// authorize asks the API server whether the requester may make privileged changes.
func (v *pinValidator) authorize(ctx context.Context, pin *v1alpha1.AddOnPin, changed []string) error {
	if len(changed) == 0 {
		return nil
	}
	req, err := admission.RequestFromContext(ctx)
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	requester := &user.DefaultInfo{Name: req.UserInfo.Username, UID: req.UserInfo.UID, Groups: req.UserInfo.Groups, Extra: map[string][]string{}}
	for key, value := range req.UserInfo.Extra {
		requester.Extra[key] = value
	}
	decision, _, err := v.authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: requester, Verb: v1alpha1.ConfigureVerb, ResourceRequest: true,
		APIGroup: pinResource.Group, APIVersion: pinResource.Version, Resource: pinResource.Resource,
		Namespace: pin.Namespace, Name: pin.Name,
	})
	switch {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		return apierrors.NewInternalError(fmt.Errorf("check the verb %q: %w", v1alpha1.ConfigureVerb, err))
	default:
		return apierrors.NewForbidden(pinResource.GroupResource(), pin.Name, fmt.Errorf(
			"changing %s needs the verb %q on addonpins in the namespace %s, which %s does not have: ask a fleet admin",
			strings.Join(changed, " and "), v1alpha1.ConfigureVerb, pin.Namespace, requester.Name))
	}
}
