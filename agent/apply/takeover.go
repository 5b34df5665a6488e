package apply

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// Server-side apply removes a field only if no other manager has it. So a field
// that kubectl or Flux once applied would stay for good, although the chart has
// dropped it, unless their fields become Helm's first.

const (
	fluxHelm          = "helm-controller"
	kubectlClientSide = "kubectl-client-side-apply"
)

// deliveryTools are the field managers of tools that apply whole manifests.
var deliveryTools = sets.New("kustomize-controller", "argocd-controller", "argocd-application-controller", "kubectl", kubectlClientSide, "kubectl-create")

// earlierAppliers returns the entries of an object's managed fields that must become
// part of Helm's apply: those of Helm's own plain writes, and those of a tool that
// delivered the object before the release began. A person may use the same tool later, to add a field.
func (w Write) earlierAppliers(live, target *unstructured.Unstructured) []metav1.ManagedFieldsEntry {
	entries := live.GetManagedFields()
	first := !slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == delivery.HelmManager })
	name := kubeobj.RefOf(live)
	return slices.DeleteFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		switch {
		case e.Subresource != "":
			return true
		case e.Manager == delivery.HelmManager:
			return e.Operation != metav1.ManagedFieldsOperationUpdate
		case !w.TakeOver:
			return true
		case e.Manager == fluxHelm:
			return false
		case name.Protected() || name.IsSecret():
			return true // what a person applied here and the chart lacks may be a key, or bind a volume
		case !w.ReleaseBegan.IsZero() && e.Time != nil && e.Time.After(w.ReleaseBegan):
			return true
		default:
			return !deliveryTools.Has(e.Manager) && (!first || !ownsMostFields(e, target))
		}
	})
}

// ownsMostFields reports whether a manager has at least half of the fields that a chart sets
// outside the metadata. That tells any other such tool from a controller.
func ownsMostFields(entry metav1.ManagedFieldsEntry, target *unstructured.Unstructured) bool {
	content := maps.Clone(target.Object)
	for _, field := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(content, field)
	}
	charted := fieldpath.SetFromValue(value.NewValueInterface(content))
	missing := charted.RecursiveDifference(kubeobj.FieldsOf(entry).Leaves()).Size()
	return charted.Size() > 0 && 2*missing <= charted.Size()
}

// lastApplied returns the manifest that kubectl last applied, if it is among the appliers.
func lastApplied(live *unstructured.Unstructured, appliers []metav1.ManagedFieldsEntry) *unstructured.Unstructured {
	applied := &unstructured.Unstructured{}
	if !slices.ContainsFunc(appliers, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == kubectlClientSide }) ||
		applied.UnmarshalJSON([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])) != nil {
		return nil
	}
	return applied
}

// takeOver gives the appliers' fields to Helm's apply, and returns the object as it then is.
func (w Write) takeOver(ctx context.Context, live *unstructured.Unstructured, appliers []metav1.ManagedFieldsEntry) (*unstructured.Unstructured, error) {
	if len(appliers) == 0 {
		return live, nil
	}
	// csaupgrade moves only updates, and one entry of each name.
	entries, names := live.GetManagedFields(), sets.New[string]()
	for i := range entries {
		if slices.ContainsFunc(appliers, func(e metav1.ManagedFieldsEntry) bool { return reflect.DeepEqual(e, entries[i]) }) {
			entries[i].Manager, entries[i].Operation = fmt.Sprint("earlier applier ", i), metav1.ManagedFieldsOperationUpdate
			names.Insert(entries[i].Manager)
		}
	}
	renamed := live.DeepCopy()
	renamed.SetManagedFields(entries)
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(renamed, names, delivery.HelmManager)
	if err == nil {
		live, err = w.API.Patch(ctx, live.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: delivery.HelmManager})
	}
	if err != nil {
		return nil, fmt.Errorf("take over the fields of %s: %w", appliers[0].Manager, err)
	}
	return live, nil
}
