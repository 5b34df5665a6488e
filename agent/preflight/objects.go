package preflight

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// namedFields bounds the fields that one message names.
const namedFields = 5

// writeChecker judges the writes of one plan.
type writeChecker struct {
	*delivery.Plan
	defines map[schema.GroupKind]crdChange
}

func checkObjects(plan *delivery.Plan, crds []crdChange) []v1alpha1.Finding {
	var found []v1alpha1.Finding
	r := writeChecker{Plan: plan, defines: map[schema.GroupKind]crdChange{}}
	for _, w := range plan.Writes {
		if w.Unclaimed && !kubeobj.SameSchemas(w.Object, w.Live) {
			found = append(found, v1alpha1.Finding{
				Name: v1alpha1.CheckCRDLeftAlone, Severity: v1alpha1.SeverityWarning, Object: kubeobj.RefOf(w.Object).String(),
				Message: "it differs from the chart's, and stays as it is because this add-on did not put it there",
				Remedy:  "If the add-on is to upgrade it, annotate it with " + delivery.AppliedByAnnotation + "=ADDON@0.0.0",
			})
		}
	}
	for _, d := range crds {
		found = append(found, checkVersionsAndScope(d)...)
		r.defines[schema.GroupKind{Group: d.next.Spec.Group, Kind: d.next.Spec.Names.Kind}] = d
	}
	if plan.NothingToAdopt {
		found = append(found, nothingToAdopt(plan))
	}
	for _, w := range plan.Writes {
		switch {
		case w.Unserved:
			found = append(found, r.unserved(w)...)
		case w.Foreign:
			found = append(found, r.foreign(w))
		case w.Refusal != nil && !r.causedByDryRun(w):
			found = append(found, r.refused(w)...)
		}
	}
	return found
}

func nothingToAdopt(plan *delivery.Plan) v1alpha1.Finding {
	elsewhere := "nothing like it elsewhere"
	if len(plan.Lookalikes) > 0 {
		elsewhere = message.List(plan.Lookalikes, namedFields)
	}
	return blocking(v1alpha1.CheckNothingToAdopt, "HelmRelease "+plan.At.String(),
		"Set the pin's location to where the add-on is, or remove adoptFrom to install it anew",
		"the pin has adoptFrom, but neither that release nor any of its objects exists. The cluster has %s", elsewhere)
}

func (r writeChecker) unserved(w delivery.Write) []v1alpha1.Finding {
	gvk := w.Object.GroupVersionKind()
	remedy := "Install what provides that API, or use a version or values that do not need it"
	if d, ok := r.defines[gvk.GroupKind()]; ok {
		if apihelpers.HasServedCRDVersion(d.next, gvk.Version) {
			// The klusterlet tries an object again until its CRD is there.
			if d.bundled || r.ByOCM {
				return nil
			}
			remedy = "Helm needs the API before it applies any template: move the CRD to the chart's crds folder"
		}
	}
	return []v1alpha1.Finding{blocking(v1alpha1.CheckAPINotServed, kubeobj.RefOf(w.Object).String(), remedy,
		"the cluster does not serve %s in %s", gvk.Kind, gvk.GroupVersion())}
}

func (r writeChecker) foreign(w delivery.Write) v1alpha1.Finding {
	name := kubeobj.RefOf(w.Object).String()
	switch {
	case w.Owner.ReleaseName != "" && w.Owner != r.At:
		return blocking(v1alpha1.CheckOwnedByAnother, name,
			"Remove it from one of the two, or hand it over by changing its annotations meta.helm.sh/release-name and release-namespace. "+
				"To adopt that whole release, give it as the pin's location",
			"it belongs to the Helm release %s", w.Owner)
	case r.Upgrade:
		return blocking(v1alpha1.CheckOwnedByAnother, name,
			"To take it over as it is, waive OwnedByAnother. Otherwise give one of the two another name",
			"it exists, and is not marked as part of the Helm release %s", r.At)
	default:
		return blocking(v1alpha1.CheckOwnedByAnother, name,
			"If it is this add-on's and was installed without Helm, set adoptFrom. To take it over all the same, waive OwnedByAnother", "it exists, and belongs to no Helm release")
	}
}

// causedByDryRun reports whether a refusal says nothing about the real write, because
// its cause is the dry run itself or something that the step brings.
func (r writeChecker) causedByDryRun(w delivery.Write) bool {
	text := w.Refusal.Error()
	if d, ok := r.defines[w.Object.GroupVersionKind().GroupKind()]; ok &&
		(d.live == nil || !equality.Semantic.DeepEqual(d.live.Spec.Versions, d.next.Spec.Versions)) {
		return true // it was judged by a schema that the step replaces
	}
	switch {
	case strings.Contains(text, "does not support dry run"):
		return true
	case kubeobj.IsWebhookDown(w.Refusal) || kubeobj.IsConversionDown(w.Refusal):
		return r.ownsWebhook(text)
	default:
		return r.bringsMissing(w, text)
	}
}

// ownsWebhook reports whether the webhook that an error names is the add-on's,
// which the step may be about to start or repair.
func (r writeChecker) ownsWebhook(text string) bool {
	for _, o := range slices.Concat(r.Objects(), r.Hooks, r.Installed) {
		// Some add-ons register their webhooks themselves, as they start.
		if o.GetKind() == "Service" && strings.Contains(text, "//"+o.GetName()+"."+o.GetNamespace()+".svc") {
			return true
		}
		if !strings.HasSuffix(o.GetKind(), "WebhookConfiguration") {
			continue
		}
		webhooks, _ := o.Object["webhooks"].([]any)
		for _, entry := range webhooks {
			webhook, _ := entry.(map[string]any)
			if name, ok := webhook["name"].(string); ok && strings.Contains(text, `"`+name+`"`) {
				return true
			}
		}
	}
	return false
}

// bringsMissing reports whether an error is about the absence of something that
// the step creates: a namespace, a ServiceAccount, a PriorityClass and the like.
func (r writeChecker) bringsMissing(w delivery.Write, text string) bool {
	text = strings.ToLower(text)
	if !slices.ContainsFunc([]string{"not found", "was found", "does not exist"}, func(sign string) bool { return strings.Contains(text, sign) }) {
		return false
	}
	names := func(kind, name string) bool {
		return strings.Contains(text, strings.ToLower(kind)) && strings.Contains(text, strings.ToLower(name))
	}
	created := slices.Clone(r.Hooks)
	for _, other := range r.Writes {
		if other.Live == nil && other.Object != w.Object {
			created = append(created, other.Object)
		}
	}
	return strings.Contains(text, `namespaces "`+r.At.Namespace+`" not found`) ||
		slices.ContainsFunc(created, func(o *unstructured.Unstructured) bool { return names(o.GetKind(), o.GetName()) })
}

// refused words a refusal, with a finding for each field that it names.
func (r writeChecker) refused(w delivery.Write) []v1alpha1.Finding {
	mend := "Change the chart or the values, or whatever on the cluster refuses it"
	if r.ByOCM {
		mend = "Change the template or the AddOnDeploymentConfig, or whatever on the cluster refuses it"
	}
	name := kubeobj.RefOf(w.Object)
	var causes []metav1.StatusCause
	if status, ok := errors.AsType[*apierrors.StatusError](w.Refusal); ok && status.Status().Details != nil {
		causes = status.Status().Details.Causes
	}
	if !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return c.Field != "" }) {
		return []v1alpha1.Finding{blocking(v1alpha1.CheckDryRunRefused, name.String(), mend, "the API server refuses it: %v", w.Refusal)}
	}

	var found []v1alpha1.Finding
	for _, cause := range causes {
		switch {
		case name.IsCRD() && w.Live != nil && (cause.Field == "spec.scope" || strings.HasPrefix(cause.Field, "status.storedVersions")):
			// These have checks of their own.
		case strings.Contains(cause.Message, "immutable") && w.Live != nil:
			// The server's words hold the whole value, and do not say what in it has changed.
			remedy := "Keep the field as it is, give the object a new name, or delete the object so that the step creates it anew"
			if name.Protected() {
				remedy = "Keep the field as it is, or give the object a new name and migrate its data"
			}
			found = append(found, blocking(v1alpha1.CheckDryRunRefused, name.String(), remedy,
				"%s is immutable, and the step changes %s", cause.Field, changedUnder(cause.Field, w)))
		default:
			found = append(found, blocking(v1alpha1.CheckDryRunRefused, name.String(), mend, "the API server refuses %s: %s", cause.Field, cause.Message))
		}
	}
	return found
}

// changedUnder names what a write sets differently below a field.
func changedUnder(field string, w delivery.Write) string {
	var paths []string
	for _, d := range differences("", twinnedValue{value: w.Live.Object}, twinnedValue{value: w.Object.Object}) {
		if d.next.value != nil && strings.HasPrefix(d.path, field+".") {
			paths = append(paths, d.path)
		}
	}
	if len(paths) == 0 {
		return "it"
	}
	return message.List(paths, namedFields)
}
