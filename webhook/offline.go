package webhook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/index"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// Offline admits objects as a hub would that has only the given releases and
// catalogs, when a fleet admin creates them. A refusal that a real hub might not
// make, because it has more or has the object already, becomes a warning.
type Offline struct {
	hub    standIn
	offers map[string]policy.Offer
	now    time.Time
}

// NewOffline returns the admission of a hub that has these objects.
func NewOffline(objects []runtime.Object, now time.Time) *Offline {
	o := &Offline{hub: standIn{catalogs: map[string]*v1alpha1.AddOnCatalog{}}, offers: map[string]policy.Offer{}, now: now}
	for _, object := range objects {
		switch object := object.(type) {
		case *v1alpha1.AddOnRelease:
			release := *object
			// A release without a delivery is refused, and its pins are not to blame.
			if spec := &release.Spec; spec.Helm == nil && spec.Agent == nil && len(spec.Configs) == 0 {
				spec.Helm = &v1alpha1.HelmDelivery{}
			}
			o.hub.releases = append(o.hub.releases, release)
		case *v1alpha1.AddOnCatalog:
			o.hub.catalogs[object.Name] = object
		}
	}
	for _, release := range o.hub.releases {
		if _, ok := o.offers[release.Spec.AddOn]; !ok {
			o.offers[release.Spec.AddOn] = policy.NewOffer(release.Spec.AddOn, o.hub.releases)
		}
	}
	return o
}

// MutateOffline runs the mutating webhook on an object that is being created.
func MutateOffline(object *unstructured.Unstructured) field.ErrorList {
	mutate, ok := map[string]mutation{"AddOnPin": mutatePin, "AddOnRelease": mutateRelease, "AddOnRollout": mutateRollout}[object.GetKind()]
	if !ok {
		return nil
	}
	return mutate(object, &unstructured.Unstructured{}, "")
}

// Verdict is what admission says of one object.
type Verdict struct {
	Refusals, Warnings []metav1.StatusCause
}

// Validate runs the validating webhook on an object that has its defaults.
func (o *Offline) Validate(ctx context.Context, object runtime.Object) (Verdict, error) {
	ctx = admission.NewContextWithRequest(ctx, admission.Request{})
	var (
		warnings admission.Warnings
		err      error
		// excuses holds, by a refusal's message, the warning that takes its place.
		excuses = map[string]string{}
	)
	switch object := object.(type) {
	case *v1alpha1.AddOnPin:
		pins := &pinValidator{cached: o.offer, cache: o.hub, live: o.hub, authorizer: authorizerfactory.NewAlwaysAllowAuthorizer()}
		warnings, err = pins.ValidateCreate(ctx, object)
		o.excuseVersion(excuses, object.Name, object.Spec.DesiredVersion)
	case *v1alpha1.AddOnRelease:
		warnings, err = (&releaseValidator{live: o.hub}).ValidateCreate(ctx, object)
		if _, refusal, _ := index.ConfigsDigest(ctx, o.hub, object); refusal != nil {
			excuses[refusal.Message] = "these configs were not checked. The hub refuses the release unless they exist, so apply them first"
		}
	case *v1alpha1.AddOnRollout:
		warnings, err = (&rolloutValidator{live: o.hub}).ValidateCreate(ctx, object)
		for _, target := range object.Spec.Targets {
			o.excuseVersion(excuses, target.AddOn, target.Version)
		}
	case *v1alpha1.AddOnCatalog:
		warnings, err = catalogValidator().ValidateCreate(ctx, object)
	case *v1alpha1.MaintenanceSchedule:
		warnings, err = scheduleValidator(func() time.Time { return o.now }, false).ValidateCreate(ctx, object)
	}
	var verdict Verdict
	for _, warning := range warnings {
		verdict.Warnings = append(verdict.Warnings, metav1.StatusCause{Message: warning})
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) {
		return verdict, err
	}
	for _, cause := range status.ErrStatus.Details.Causes {
		cause.Message = strings.TrimPrefix(cause.Message, field.ErrorTypeInvalid.String()+": ")
		if excuse, ok := excuses[cause.Message]; ok {
			cause.Message = excuse
			verdict.Warnings = append(verdict.Warnings, cause)
		} else {
			verdict.Refusals = append(verdict.Refusals, cause)
		}
	}
	return verdict, nil
}

func (o *Offline) offer(_ context.Context, addOn string) (policy.Offer, error) {
	return o.offerOf(addOn), nil
}

func (o *Offline) offerOf(addOn string) policy.Offer {
	offer := o.offers[addOn]
	offer.AddOn = addOn
	return offer
}

func (o *Offline) excuseVersion(excuses map[string]string, addOn string, v v1alpha1.Version) {
	_, released := o.offers[addOn]
	switch _, refusal := o.offerOf(addOn).Choose(policy.Move{To: v}); {
	case refusal == nil:
	case refusal.Reason == v1alpha1.ReasonUnknownVersion && !released:
		excuses[refusal.Message] = fmt.Sprintf("no AddOnRelease here is for %q, so only the version's form was checked. Check the name, or add the releases", addOn)
	case refusal.Reason == v1alpha1.ReasonDeprecatedVersion:
		excuses[refusal.Message] = refusal.Message + ". The hub accepts this only where it has it already"
	}
}

// standIn answers admission's reads. Every cluster has joined it, and none has reported anything.
type standIn struct {
	releases []v1alpha1.AddOnRelease
	catalogs map[string]*v1alpha1.AddOnCatalog
}

func (s standIn) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	switch into := into.(type) {
	case *clusterv1.ManagedCluster:
		return nil
	case *v1alpha1.AddOnCatalog:
		if catalog, ok := s.catalogs[key.Name]; ok {
			catalog.DeepCopyInto(into)
			return nil
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

func (s standIn) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	releases, ok := into.(*v1alpha1.AddOnReleaseList)
	if !ok {
		return fmt.Errorf("a %T cannot be listed without a hub", into)
	}
	releases.Items = slices.Clip(s.releases)
	return nil
}
