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
	"k8s.io/utils/ptr"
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
		if !slices.Contains(tenantFields, name) && (name != "profile" || !restoresVersionOfProfile(edit)) {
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

// profileChanges names the changes of an edit that only someone who may edit profiles can make. The hub sends a
// cluster whichever Secrets its pins' profiles name, and the next rollout of a profile trusts the offer.
// The mark of a restore makes no difference, since the verb configure is enough to set it.
func profileChanges(edit policy.Edit) (changed []string) {
	was, is := &edit.Old.Spec, &edit.New.Spec
	if is.Profile != nil && !policy.SameProfile(was.Profile, is.Profile) && !restoresProfile(edit) {
		changed = append(changed, "spec.profile")
	}
	if is.Offer != nil && !ptr.Equal(was.Offer, is.Offer) {
		changed = append(changed, "spec.offer")
	}
	return changed
}

// restoresProfile reports whether an edit gives a pin the profile of a target in its stored status, which only the hub writes.
func restoresProfile(edit policy.Edit) bool {
	status := &edit.Old.Status
	targets := []*v1alpha1.PinTarget{status.LastGoodTarget, status.PreviousTarget, status.ReplacedTarget}
	for _, request := range status.UnfinishedTargets {
		targets = append(targets, &request.Target, request.From)
	}
	return slices.ContainsFunc(targets, func(target *v1alpha1.PinTarget) bool {
		return target != nil && policy.SameProfile(target.Profile, edit.New.Spec.Profile)
	})
}

// restoresVersionOfProfile reports whether an edit goes back to a revision that gave the same settings with another version.
func restoresVersionOfProfile(edit policy.Edit) bool {
	was, is := edit.Old.Spec.Profile, edit.New.Spec.Profile
	if was == nil || is == nil || !restoresProfile(edit) {
		return false
	}
	settings := *is
	settings.Revision, settings.Version = was.Revision, was.Version
	return policy.SameProfile(was, &settings)
}

// authorize asks the API server whether the requester may make an edit's privileged changes.
func (v *pinValidator) authorize(ctx context.Context, edit policy.Edit) error {
	pin := edit.New
	privileged, err := privilegedChanges(edit)
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	configure := authorizer.AttributesRecord{Verb: v1alpha1.ConfigureVerb, Resource: pinResource.Resource, Namespace: pin.Namespace, Name: pin.Name}
	if err := v.require(ctx, pin, privileged, configure, fmt.Sprintf("the verb %q on addonpins in the namespace %s", configure.Verb, pin.Namespace)); err != nil {
		return err
	}
	return v.require(ctx, pin, profileChanges(edit), authorizer.AttributesRecord{Verb: "update", Resource: "addonprofiles"}, "the right to update addonprofiles")
}

// require refuses some changes of a pin, if there are any, unless the requester has a right on one of Pinion's kinds.
func (v *pinValidator) require(ctx context.Context, pin *v1alpha1.AddOnPin, changed []string, right authorizer.AttributesRecord, described string) error {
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
	right.User, right.ResourceRequest, right.APIGroup, right.APIVersion = requester, true, pinResource.Group, pinResource.Version
	decision, _, err := v.authorizer.Authorize(ctx, right)
	switch {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		return apierrors.NewInternalError(fmt.Errorf("check %s: %w", described, err))
	default:
		return apierrors.NewForbidden(pinResource.GroupResource(), pin.Name, fmt.Errorf(
			"changing %s needs %s, which %s does not have: ask a fleet admin", strings.Join(changed, " and "), described, requester.Name))
	}
}
