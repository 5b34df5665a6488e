// Package gitops holds the pure rules for pins that are kept in Git: which tool
// owns one, and what passes between a rollout and its repository. Nothing here
// reaches a repository: hub/courier does.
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
	"github.com/pinion-fleet/pinion/internal/version"
)

// marks are what the known tools put on the objects that they apply.
var marks = []struct{ key, tool string }{
	{"kustomize.toolkit.fluxcd.io/name", "the Flux Kustomization"},
	{"helm.toolkit.fluxcd.io/name", "the Flux HelmRelease"},
	{"argocd.argoproj.io/tracking-id", "the Argo CD application"},
	{"argocd.argoproj.io/instance", "the Argo CD application"},
}

// managers are the known tools' field managers. Some write by update.
var managers = map[string]string{
	"kustomize-controller": "Flux", "helm-controller": "Flux",
	"argocd-controller": "Argo CD", "argocd-application-controller": "Argo CD",
}

// Owner names the tool that keeps a pin's desiredVersion as its source has it, or
// returns "". Besides Flux and Argo CD, that is anything but kubectl that applies
// the field on the server.
func Owner(pin *v1alpha1.AddOnPin) string {
	if strings.EqualFold(pin.Annotations["kustomize.toolkit.fluxcd.io/reconcile"], "disabled") ||
		strings.EqualFold(pin.Annotations["kustomize.toolkit.fluxcd.io/ssa"], "IfNotPresent") ||
		strings.EqualFold(pin.Annotations["kustomize.toolkit.fluxcd.io/ssa"], "Ignore") {
		return ""
	}
	for _, mark := range marks {
		if name, _, _ := strings.Cut(cmp.Or(pin.Labels[mark.key], pin.Annotations[mark.key]), ":"); name != "" {
			return mark.tool + " " + message.Truncate(name, 253)
		}
	}
	if i := slices.IndexFunc(pin.ManagedFields, ownsVersion); i >= 0 {
		manager := pin.ManagedFields[i].Manager
		return cmp.Or(managers[manager], fmt.Sprintf("the field manager %q", manager))
	}
	return ""
}

func ownsVersion(entry metav1.ManagedFieldsEntry) bool {
	applies := entry.Operation == metav1.ManagedFieldsOperationApply && !strings.HasPrefix(entry.Manager, "kubectl")
	if entry.Subresource != "" || entry.FieldsV1 == nil || (!applies && managers[entry.Manager] == "") {
		return false
	}
	var fields struct {
		Spec struct {
			Version *struct{} `json:"f:desiredVersion"`
		} `json:"f:spec"`
	}
	return json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec.Version != nil
}

var versionAlone = metav1.NewFieldsV1(`{"f:spec":{"f:desiredVersion":{}}}`)

// TrimOwners drops all of a pin's managed fields but what Owner needs, for a cache.
func TrimOwners(pin *v1alpha1.AddOnPin) {
	all := pin.ManagedFields
	pin.ManagedFields = nil
	if i := slices.IndexFunc(all, ownsVersion); i >= 0 {
		pin.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: all[i].Manager, Operation: all[i].Operation, FieldsV1: versionAlone}}
	}
}

// ContestedValues says why values that are set on the hub would not last, or returns nil.
func ContestedValues(pin *v1alpha1.AddOnPin) error {
	if owner := Owner(pin); owner != "" {
		return fmt.Errorf("%s owns the pin of %s, and would put its values back", owner, pin.Name)
	}
	return nil
}

// Contested says why a version that is set on the hub would not last, or returns nil.
func Contested(pin *v1alpha1.AddOnPin, to v1alpha1.Version) error {
	if version.Same(pin.Spec.DesiredVersion, to) {
		return nil
	}
	if owner := Owner(pin); owner != "" {
		return fmt.Errorf("%s owns the desiredVersion of %s, and would put it back", owner, pin.Name)
	}
	return nil
}
