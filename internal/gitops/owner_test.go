package gitops

import (
	"reflect"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestOwner(t *testing.T) {
	const version, other = `{"f:spec":{"f:desiredVersion":{}}}`, `{"f:spec":{"f:values":{"f:desiredVersion":{}}}}`
	managed := func(manager string, operation metav1.ManagedFieldsOperationType, fields string) metav1.ObjectMeta {
		return metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{{Manager: manager, Operation: operation, FieldsV1: metav1.NewFieldsV1(fields)}}}
	}
	flux := map[string]string{"kustomize.toolkit.fluxcd.io/name": "fleet"}
	for name, tc := range map[string]struct {
		meta metav1.ObjectMeta
		want string
	}{
		"Flux's label":             {metav1.ObjectMeta{Labels: flux}, "the Flux Kustomization fleet"},
		"Flux, told to let it be":  {metav1.ObjectMeta{Labels: flux, Annotations: map[string]string{"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}}, ""},
		"Argo CD's annotation":     {metav1.ObjectMeta{Annotations: map[string]string{"argocd.argoproj.io/tracking-id": "fleet:group/AddOnPin:edge-1/hello"}}, "the Argo CD application fleet"},
		"Argo CD on the client":    {managed("argocd-controller", "Update", version), "Argo CD"},
		"an unknown applier":       {managed("sync", "Apply", version), `the field manager "sync"`},
		"an applier of values":     {managed("sync", "Apply", other), ""},
		"a person's kubectl apply": {managed("kubectl", "Apply", version), ""},
		"a script's patch":         {managed("script", "Update", version), ""},
	} {
		pin := &v1alpha1.AddOnPin{ObjectMeta: tc.meta}
		whole := Owner(pin)
		if TrimManagedFields(pin); whole != tc.want || Owner(pin) != tc.want {
			t.Errorf("%s: got %q, and %q from a cache; want %q", name, whole, Owner(pin), tc.want)
		}
	}
}

func TestUnsharedTakesOnlyWhatTheOwnerApplies(t *testing.T) {
	entry := func(manager string, operation metav1.ManagedFieldsOperationType, spec string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, Operation: operation, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{` + spec + `}}`)}
	}
	flux := entry("kustomize-controller", "Apply", `"f:desiredVersion":{},"f:hold":{"f:reason":{}},"f:values":{"f:inGit":{}}`)
	other := entry("another-applier", "Apply", `"f:values":{"f:inGit":{}}`)
	pin := &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{
		flux, other, entry("pinion", "Update", `".":{},"f:hold":{".":{},"f:reason":{}},"f:values":{".":{},"f:byHand":{},"f:inGit":{}}`),
	}}}
	TrimManagedFields(pin)
	pin.ManagedFields = ExclusiveFields(pin)
	if want := []metav1.ManagedFieldsEntry{flux, other, entry("pinion", "Update", `"f:values":{"f:byHand":{}}`)}; !reflect.DeepEqual(pin.ManagedFields, want) {
		t.Errorf("got %v, want %v", pin.ManagedFields, want)
	}
	if again := ExclusiveFields(pin); again != nil {
		t.Errorf("it changed them again, to %v", again)
	}
}
