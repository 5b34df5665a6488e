// Package webhook is Pinion's admission control. It wraps the rules in
// internal/policy, which the hub applies again, and adds what only admission
// can know: who is asking.
//
// It answers from the cache where it can, but refuses only on what the API
// server itself says, so an object applied a moment ago is never missed.
// [Offline] runs the same code with a set of files in place of the hub.
package webhook

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/index"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// cachedOffer returns an add-on's versions as a cache has them.
type cachedOffer func(ctx context.Context, addOn string) (policy.Offer, error)

// Setup registers the webhooks with the manager's server. Its cache must have the indexes of [index.Register].
func Setup(mgr manager.Manager) error {
	authorizer, err := newAuthorizer(mgr.GetConfig())
	if err != nil {
		return err
	}
	cached := func(ctx context.Context, addOn string) (policy.Offer, error) {
		return index.Offer(ctx, mgr.GetCache(), addOn)
	}
	pins := &pinValidator{cached: cached, cache: mgr.GetClient(), live: mgr.GetAPIReader(), authorizer: authorizer}
	releases := &releaseValidator{live: mgr.GetAPIReader()}

	ocm := &ocmAdmission{cached: cached, cache: mgr.GetClient(), live: mgr.GetAPIReader()}

	server := mgr.GetWebhookServer()
	server.Register("/mutate-managedclusteraddon", &admission.Webhook{Handler: admission.HandlerFunc(ocm.pinAddOn)})
	server.Register("/mutate-manifestwork", &admission.Webhook{Handler: admission.HandlerFunc(ocm.protectWork)})
	server.Register("/validate-config", &admission.Webhook{Handler: admission.HandlerFunc(ocm.guardConfig)})
	server.Register("/mutate-addonpin", mutator(mutatePin))
	server.Register("/mutate-addonrelease", mutator(mutateRelease))
	server.Register("/mutate-addonrollout", mutator(mutateRollout))
	server.Register("/validate-addonrollout", admission.WithValidator[*v1alpha1.AddOnRollout](mgr.GetScheme(), &rolloutValidator{live: mgr.GetAPIReader()}))
	server.Register("/validate-addonpin", warnOfSecrets(admission.WithValidator[*v1alpha1.AddOnPin](mgr.GetScheme(), pins)))
	server.Register("/validate-addonrelease", warnOfSecrets(admission.WithValidator[*v1alpha1.AddOnRelease](mgr.GetScheme(), releases)))
	server.Register("/validate-addoncatalog", warnOfSecrets(admission.WithValidator(mgr.GetScheme(), catalogValidator())))
	server.Register("/validate-maintenanceschedule", admission.WithValidator(mgr.GetScheme(), scheduleValidator(time.Now, true)))
	return nil
}

// liveOffer returns an add-on's versions as of now.
func liveOffer(ctx context.Context, live client.Reader, addOn string) (policy.Offer, error) {
	releases, err := index.LiveReleases(ctx, live, addOn)
	if err != nil {
		return policy.Offer{}, apierrors.NewInternalError(err)
	}
	return policy.NewOffer(addOn, releases), nil
}

// invalid returns the refusal that kubectl prints field by field, or nil.
func invalid(kind, name string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(v1alpha1.GroupVersion.WithKind(kind).GroupKind(), name, errs)
}
