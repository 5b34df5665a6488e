package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
)

// ocmAdmission looks at OCM's own objects. A fault of Pinion's must never block
// OCM, so on any error it admits; the hub's controllers catch up afterwards.
type ocmAdmission struct {
	cache, live client.Reader
}

func admitDespite(ctx context.Context, err error) admission.Response {
	if client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Error(err, "Admitting an object of OCM's unchecked")
	}
	return admission.Allowed("")
}

// pinAddOn gives a ManagedClusterAddOn its configs as it is created, so that one
// which OCM creates installs neither the default version nor ahead of its pin's gates.
func (a *ocmAdmission) pinAddOn(ctx context.Context, req admission.Request) admission.Response {
	// The configs have this form in every version of the kind.
	var sent struct {
		Metadata metav1.ObjectMeta                     `json:"metadata"`
		Spec     *addonv1beta1.ManagedClusterAddOnSpec `json:"spec"`
	}
	if err := json.Unmarshal(req.Object.Raw, &sent); err != nil || sent.Spec == nil {
		return admitDespite(ctx, err)
	}
	addOn := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: sent.Metadata, Spec: *sent.Spec}
	key := client.ObjectKey{Namespace: req.Namespace, Name: req.Name}
	pin, errPin := index.Find[v1alpha1.AddOnPin](ctx, a.cache, key)
	order, errOrder := index.Find[v1alpha1.AddOnOrder](ctx, a.cache, key)
	releases, errReleases := index.ReleaseSet(ctx, a.cache, req.Name)
	configs := ocmconfig.AtCreation(addOn, pin, order, releases)
	if err := cmp.Or(errPin, errOrder, errReleases); err != nil || slices.Equal(configs, addOn.Spec.Configs) {
		return admitDespite(ctx, err)
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec/configs", configs))
}

// protectWork protects a pinned add-on's data each time that OCM writes its ManifestWork.
func (a *ocmAdmission) protectWork(ctx context.Context, req admission.Request) admission.Response {
	var work workv1.ManifestWork
	if err := json.Unmarshal(req.Object.Raw, &work); err != nil || ocmconfig.AddOnOf(&work) == "" {
		return admitDespite(ctx, err)
	}
	var pin v1alpha1.AddOnPin
	if err := a.cache.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: ocmconfig.AddOnOf(&work)}, &pin); err != nil {
		return admitDespite(ctx, err)
	}
	releases, err := index.ReleaseSet(ctx, a.cache, pin.Name)
	if err != nil || !ocmconfig.Delivers(&pin, releases) {
		return admitDespite(ctx, err)
	}
	holders, err := index.Holders(ctx, a.cache, client.ObjectKeyFromObject(&pin))
	if !ocmconfig.Protect(&work, holders) {
		return admitDespite(ctx, err)
	}
	patches := []jsonpatch.Operation{jsonpatch.NewOperation("add", "/spec/workload/manifests", work.Spec.Workload.Manifests)}
	if work.Spec.DeleteOption != nil {
		patches = append(patches, jsonpatch.NewOperation("add", "/spec/deleteOption", work.Spec.DeleteOption))
	}
	return admission.Patched("", patches...)
}

// guardConfig refuses to edit or delete a config that a release names, and to edit
// the hub's copy of one of the agent's: every cluster that has it would be redeployed at once.
func (a *ocmAdmission) guardConfig(ctx context.Context, req admission.Request) admission.Response {
	if req.Operation == admissionv1.Update {
		var old, config struct {
			Spec map[string]any `json:"spec"`
		}
		if err := cmp.Or(json.Unmarshal(req.OldObject.Raw, &old), json.Unmarshal(req.Object.Raw, &config)); err != nil || reflect.DeepEqual(old, config) {
			return admitDespite(ctx, err)
		}
	}
	if req.Operation == admissionv1.Update && strings.HasPrefix(req.Name, v1alpha1.AgentConfigPrefix) {
		return admission.Errored(http.StatusForbidden, fmt.Errorf(
			"%s is the hub's copy of a configuration that agents run or may go back to. Edit the AddOnDeploymentConfig that their add-on names instead", req.Name))
	}
	// A request that deletes a whole collection has no name.
	var old struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	var releases v1alpha1.AddOnReleaseList
	if err := cmp.Or(json.Unmarshal(req.OldObject.Raw, &old), a.live.List(ctx, &releases)); err != nil {
		return admitDespite(ctx, err)
	}
	if req.Operation == admissionv1.Delete && slices.Contains(old.Metadata.Finalizers, v1alpha1.InUseFinalizer) {
		return admission.Allowed("it stays until no release names it")
	}
	ref := ocmconfig.Reference(v1alpha1.ConfigResource(req.Resource.Resource), req.Namespace, old.Metadata.Name)
	var naming []string
	for _, release := range releases.Items {
		// The way out of an edit that slipped through is another edit.
		if slices.Contains(release.Spec.Configs, ref) && (req.Operation == admissionv1.Delete || !changed(&release)) {
			naming = append(naming, release.Name)
		}
	}
	if len(naming) == 0 {
		return admission.Allowed("")
	}
	if req.Operation == admissionv1.Delete && req.Namespace != "" {
		var namespace corev1.Namespace
		if err := a.live.Get(ctx, client.ObjectKey{Name: req.Namespace}, &namespace); err != nil || namespace.DeletionTimestamp != nil {
			return admitDespite(ctx, err)
		}
	}
	return admission.Errored(http.StatusForbidden, fmt.Errorf(
		"the %s is a published version, in the AddOnRelease %s. Put the change in a new config and a new release, or delete that release first",
		ocmconfig.Describe(ref), message.List(naming, 3)))
}

func changed(release *v1alpha1.AddOnRelease) bool {
	ready := meta.FindStatusCondition(release.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && ready.Reason == string(v1alpha1.ReasonConfigChanged)
}
