// Package gitops holds the pure rules for objects that are kept in Git: which tool
// owns one, and what passes between a rollout and its repository. Nothing here
// reaches a repository: hub/gitops/gitsync does.
package gitops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// ownerKeys are the labels and annotations that the known tools put on the objects that they apply.
var ownerKeys = []struct{ key, tool string }{
	{"kustomize.toolkit.fluxcd.io/name", "the Flux Kustomization"},
	{"helm.toolkit.fluxcd.io/name", "the Flux HelmRelease"},
	{"argocd.argoproj.io/tracking-id", "the Argo CD application"},
	{"argocd.argoproj.io/instance", "the Argo CD application"},
}

// toolManagers are the known tools' field managers. They count even when they write by update instead of apply.
var toolManagers = map[string]string{
	"kustomize-controller": "Flux", "helm-controller": "Flux",
	"argocd-controller": "Argo CD", "argocd-application-controller": "Argo CD",
}

// Owner names the GitOps tool that would undo a change to a pin, a release or a profile on the hub, or
// returns "". Besides Flux and Argo CD, that is anything but kubectl that applies
// the version on the server.
func Owner(o metav1.Object) string {
	labels, annotations := o.GetLabels(), o.GetAnnotations()
	if strings.EqualFold(annotations["kustomize.toolkit.fluxcd.io/reconcile"], "disabled") ||
		strings.EqualFold(annotations["kustomize.toolkit.fluxcd.io/ssa"], "IfNotPresent") ||
		strings.EqualFold(annotations["kustomize.toolkit.fluxcd.io/ssa"], "Ignore") {
		return ""
	}
	for _, mark := range ownerKeys {
		if name, _, _ := strings.Cut(cmp.Or(labels[mark.key], annotations[mark.key]), ":"); name != "" {
			return mark.tool + " " + message.Truncate(name, 253)
		}
	}
	if i := slices.IndexFunc(o.GetManagedFields(), ownsVersion); i >= 0 {
		manager := o.GetManagedFields()[i].Manager
		return cmp.Or(toolManagers[manager], fmt.Sprintf("the field manager %q", manager))
	}
	return ""
}

// IsPrunable reports whether a tool applies an object of any kind, and so would delete it along with its file.
func IsPrunable(o metav1.Object) bool {
	return Owner(o) != "" || slices.ContainsFunc(o.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "" && isTool(entry) })
}

// isTool reports whether a field manager is a program that keeps writing the same fields, and not a person's command.
func isTool(entry metav1.ManagedFieldsEntry) bool {
	applies := entry.Operation == metav1.ManagedFieldsOperationApply && !strings.HasPrefix(entry.Manager, "kubectl")
	return applies || toolManagers[entry.Manager] != ""
}

func ownsVersion(entry metav1.ManagedFieldsEntry) bool {
	if entry.Subresource != "" || entry.FieldsV1 == nil || !isTool(entry) {
		return false
	}
	var fields struct {
		Spec struct {
			OfPin     *struct{} `json:"f:desiredVersion"`
			OfRelease *struct{} `json:"f:version"`
			OfProfile *struct{} `json:"f:addOns"`
		} `json:"f:spec"`
	}
	return json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && cmp.Or(fields.Spec.OfPin, fields.Spec.OfRelease, fields.Spec.OfProfile) != nil
}

var desiredVersionOnly = metav1.NewFieldsV1(`{"f:spec":{"f:desiredVersion":{}}}`)

// TrimManagedFields drops all of an object's managed fields but what Owner and ExclusiveFields need, for a cache.
func TrimManagedFields(o metav1.Object) {
	all := o.GetManagedFields()
	switch i := slices.IndexFunc(all, ownsVersion); {
	case i < 0:
		o.SetManagedFields(nil)
	case ExclusiveFields(o) == nil:
		o.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: all[i].Manager, Operation: all[i].Operation, FieldsV1: desiredVersionOnly}})
	}
}

// CheckEdit says why a spec that is set on the hub would not last, or returns nil.
// The retry token is the one field that does not belong in Git.
func CheckEdit(pin *v1alpha1.AddOnPin, spec v1alpha1.AddOnPinSpec) error {
	owner := Owner(pin)
	if owner == "" || pin.DeletionTimestamp != nil {
		return nil
	}
	spec.Retry = pin.Spec.Retry
	if version.Same(pin.Spec.DesiredVersion, spec.DesiredVersion) {
		spec.DesiredVersion = pin.Spec.DesiredVersion
	}
	changed, err := policy.ChangedFields(&pin.Spec, &spec)
	if err != nil || len(changed) == 0 {
		return err
	}
	return fmt.Errorf("%s owns the %s of %s, so a change on the hub would not last", owner, strings.Join(changed, " and "), pin.Name)
}

// IsRevert reports whether a GitOps tool asks for a version that the pin has had, as it does after a git revert.
func IsRevert(edit policy.Edit) bool {
	status := &edit.Old.Status
	had := []v1alpha1.Version{status.CurrentVersion, status.PreviousVersion}
	for _, entry := range status.History {
		had = append(had, entry.FromVersion, entry.ToVersion)
	}
	return Reverts(edit.New, edit.New.Spec.DesiredVersion, had)
}

// Reverts reports whether a GitOps tool writes a pin or a profile, and asks for one of the versions that it has had.
func Reverts(o metav1.Object, wanted v1alpha1.Version, had []v1alpha1.Version) bool {
	return slices.ContainsFunc(o.GetManagedFields(), ownsVersion) &&
		slices.ContainsFunc(had, func(v v1alpha1.Version) bool { return v != "" && version.Same(v, wanted) })
}
