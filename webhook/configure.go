package webhook

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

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
	"github.com/pinion-fleet/pinion/internal/policy"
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

// tenantFields are the only fields of a pin's spec that can be changed without the
// verb configure. Any other may amount to admin rights on the cluster.
var tenantFields = []string{"desiredVersion", "timeout", "onFailure", "retry", "notBefore", "hold"}

// privilegedChanges names the changes of an edit that need the verb configure.
func privilegedChanges(edit policy.Edit) ([]string, error) {
	old, pin := edit.Old, edit.New
	names, err := policy.ChangedFields(&old.Spec, &pin.Spec)
	if err != nil {
		return nil, err
	}
	var changed []string
	for _, name := range names {
		if !slices.Contains(tenantFields, name) {
			changed = append(changed, "spec."+name)
		}
	}
	// The garbage collector would delete the pin with its owner, and so perhaps uninstall.
	if old.UID != "" && slices.ContainsFunc(pin.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return !slices.ContainsFunc(old.OwnerReferences, func(had metav1.OwnerReference) bool { return had.UID == owner.UID })
	}) {
		changed = append(changed, "metadata.ownerReferences")
	}
	if old.Annotations[v1alpha1.ClaimAnnotation] != pin.Annotations[v1alpha1.ClaimAnnotation] {
		changed = append(changed, "a rollout's claim")
	}
	if edit.Restores() {
		changed = append(changed, "the mark of a restore")
	}
	return changed, nil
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
