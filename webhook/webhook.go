// Package webhook is Pinion's admission control. It reads what the rules in
// internal/admit need, and adds what only admission can know: who is asking.
//
// It answers from the cache where it can, but refuses only on what the API
// server itself says, so an object applied a moment ago is never missed.
package webhook

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/admit"
	"github.com/pinion-fleet/pinion/internal/audit"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/message"
)

// Setup registers the webhooks with the manager's server. Its cache must have the indexes of [index.Register].
// namespace is the hub's own.
func Setup(mgr manager.Manager, namespace string, revisions Revisions, records Records) error {
	authorizer, err := newAuthorizer(mgr.GetConfig())
	if err != nil {
		return err
	}
	cache, live := mgr.GetClient(), mgr.GetAPIReader()
	pins := &pinValidator{cache: cache, live: live, authorizer: authorizer}
	ocm := &ocmAdmission{cache: cache, live: live}
	hub := hubReader{cache: cache, live: live, revisions: revisions}

	server := mgr.GetWebhookServer()
	server.Register("/mutate-managedclusteraddon", &admission.Webhook{Handler: admission.HandlerFunc(ocm.pinAddOn)})
	server.Register("/mutate-manifestwork", &admission.Webhook{Handler: admission.HandlerFunc(ocm.protectWork)})
	server.Register("/validate-config", &admission.Webhook{Handler: admission.HandlerFunc(ocm.guardConfig)})
	for _, kind := range []string{"addonpin", "addonrelease", "addonrollout", "addonprofile", "maintenanceschedule"} {
		server.Register("/mutate-"+kind, &admission.Webhook{Handler: mutator{hubUser: serviceaccount.MakeUsername(namespace, hubAccount)}})
	}
	server.Register("/record-deletion", &admission.Webhook{Handler: deletionRecorder{decoder: admission.NewDecoder(mgr.GetScheme()), scheme: mgr.GetScheme(), records: records}})
	server.Register("/validate-addonrollout", warnOfSecrets(admission.WithValidator[*v1alpha1.AddOnRollout](mgr.GetScheme(), rolloutValidator{hub})))
	server.Register("/validate-addonprofile", warnOfSecrets(admission.WithValidator[*v1alpha1.AddOnProfile](mgr.GetScheme(), profileValidator{hub})))
	server.Register("/validate-addonpin", warnOfSecrets(admission.WithValidator[*v1alpha1.AddOnPin](mgr.GetScheme(), pins)))
	server.Register("/validate-addonrelease", warnOfSecrets(admission.WithValidator[*v1alpha1.AddOnRelease](mgr.GetScheme(), releaseValidator{live})))
	server.Register("/validate-addoncatalog", warnOfSecrets(admission.WithValidator(mgr.GetScheme(), standalone[*v1alpha1.AddOnCatalog]{"AddOnCatalog", admit.Catalog})))
	server.Register("/validate-chartmirror", admission.WithValidator(mgr.GetScheme(), standalone[*v1alpha1.ChartMirror]{"ChartMirror", admit.Mirror}))
	server.Register("/validate-maintenanceschedule", admission.WithValidator(mgr.GetScheme(), standalone[*v1alpha1.MaintenanceSchedule]{"MaintenanceSchedule", admitSchedule}))
	return nil
}

// hubAccount is the name of the hub's ServiceAccount.
const hubAccount = "pinion-hub"

// mutator completes objects as they are written.
type mutator struct{ hubUser string }

func (m mutator) Handle(_ context.Context, req admission.Request) admission.Response {
	var object, old unstructured.Unstructured
	err := object.UnmarshalJSON(req.Object.Raw)
	if err == nil && len(req.OldObject.Raw) > 0 {
		err = old.UnmarshalJSON(req.OldObject.Raw)
	}
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	writer := audit.Writer{Name: req.UserInfo.Username, IsHub: req.UserInfo.Username == m.hubUser}
	if errs := admit.Mutate(&object, &old, writer, time.Now()); len(errs) > 0 {
		response := admission.Denied("")
		response.Result = new(apierrors.NewInvalid(object.GroupVersionKind().GroupKind(), object.GetName(), errs).Status())
		return response
	}
	mutated, err := json.Marshal(object.Object)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(req.Object.Raw, mutated)
}

// respond turns a verdict into the refusal that kubectl prints field by field, if it is one.
func respond(kind, name string, verdict admit.Verdict) (admission.Warnings, error) {
	var warnings admission.Warnings
	for _, warning := range verdict.Warnings {
		// The API server drops a warning that has a control character.
		warnings = append(warnings, message.Clean(warning.String()))
	}
	if len(verdict.Faults) == 0 {
		return warnings, nil
	}
	var errs field.ErrorList
	for _, fault := range verdict.Faults {
		errs = append(errs, fault.Error)
	}
	return warnings, apierrors.NewInvalid(v1alpha1.GroupVersion.WithKind(kind).GroupKind(), name, errs)
}

// admitSchedule also says when a valid schedule next opens.
func admitSchedule(schedule *v1alpha1.MaintenanceSchedule) admit.Verdict {
	now := time.Now()
	verdict := admit.Schedule(schedule, now)
	if len(verdict.Faults) == 0 {
		for _, text := range calendar.Compile(schedule, now).Upcoming(now) {
			verdict.Warnings = append(verdict.Warnings, admit.Warning{Text: text})
		}
	}
	return verdict
}

// standalone validates a kind whose rules need nothing but the object.
type standalone[T client.Object] struct {
	kind  string
	admit func(T) admit.Verdict
}

func (v standalone[T]) ValidateCreate(_ context.Context, object T) (admission.Warnings, error) {
	return respond(v.kind, object.GetName(), v.admit(object))
}

func (v standalone[T]) ValidateUpdate(ctx context.Context, _, object T) (admission.Warnings, error) {
	return v.ValidateCreate(ctx, object)
}

func (standalone[T]) ValidateDelete(context.Context, T) (admission.Warnings, error) { return nil, nil }
