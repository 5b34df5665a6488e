package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func (a *addOn) crdName() string { return "widgets." + a.name + ".invalid" }

// crd adds to a folder of the chart the CRD of a Widget whose spec has these fields.
func (a *addOn) crd(folder string, fields ...string) chartOption {
	return file(folder+"/crd.yaml", fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: %s.invalid
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {%s: {type: string}}}
`, a.crdName(), a.name, strings.Join(fields, ": {type: string}, ")))
}

// storage adds a volume claim, and a namespace named RELEASE-data.
var storage = file("templates/storage.yaml", `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Namespace
metadata: {name: "{{ .Release.Name }}-data"}
`)

// storeData creates a user's Widget, and returns a check that it and all else
// that crd and storage add are still there.
func (p pin) storeData(spec map[string]any) (intact func()) {
	p.t.Helper()
	widget := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": p.name + ".invalid/v1", "kind": "Widget", "spec": spec,
		"metadata": map[string]any{"namespace": p.name + "-data", "name": "mine"},
	}}
	// Discovery lists a new kind a moment after it is served.
	eventually(p.t, func() error { return spoke(p.cluster).Create(p.t.Context(), widget) })
	identities := func() (found []string) {
		p.t.Helper()
		for _, o := range []client.Object{
			widget,
			&apiextensionsv1.CustomResourceDefinition{ObjectMeta: named("", p.crdName())},
			&corev1.PersistentVolumeClaim{ObjectMeta: named(p.name, "data")},
			&corev1.Namespace{ObjectMeta: named("", p.name+"-data")},
			&corev1.Namespace{ObjectMeta: named("", p.name)},
		} {
			must(p.t, spoke(p.cluster).Get(p.t.Context(), client.ObjectKeyFromObject(o), o))
			found = append(found, fmt.Sprintf("%T %s, deleted: %v", o, o.GetUID(), o.GetDeletionTimestamp()))
		}
		return found
	}
	before := identities()
	return func() {
		p.t.Helper()
		equal(p.t, "the user's data", identities(), before)
		equal(p.t, "the Widget's spec", widget.Object["spec"], any(spec))
	}
}

func (a *addOn) keptData() *v1alpha1.Kept {
	return &v1alpha1.Kept{Total: 3, Objects: []string{
		"CustomResourceDefinition " + a.crdName(), "Namespace " + a.name + "-data", "PersistentVolumeClaim " + a.name + "/data",
	}}
}

func TestRollbackAndUninstallKeepData(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"templates", "crds"} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			p := newAddOn(t).installed(steady)
			p.publish("2.0.0", p.crd(folder, "size"), storage)
			p.edit(desired("2.0.0")).succeeds(v1alpha1.OperationUpgrade)
			intact := p.storeData(map[string]any{"size": "large"})

			s := p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
			equal(t, "kept", s.Kept, p.keptData())
			intact()

			s = p.edit(desired("2.0.0")).succeeds(v1alpha1.OperationUpgrade)
			equal(t, "kept", s.Kept, nil)
			intact()

			pinion(t, "uninstall", p.name, "--cluster", steady, "--wait").ok(p.keptData().Objects...)
			p.uninstalled()
			intact()

			p.create("2.0.0").succeeds(v1alpha1.OperationInstall)
			intact()
		})
	}
}

func TestAutomaticRecoveryKeepsData(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("2.0.0", p.crd("templates", "size"), storage, gated, failingHook("post-upgrade"))
	p.edit(desired("2.0.0")).works(v1alpha1.ReasonWaitingForWorkloads)
	intact := p.storeData(map[string]any{"size": "large"})

	p.openGate()
	s := p.fails(v1alpha1.ReasonHookFailed)
	p.recovered(s, "1.0.0")
	equal(t, "kept", s.Kept, p.keptData())
	intact()
}

func TestRollbackLeavesNewerSchemaInPlace(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"templates", "crds"} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			a := newAddOn(t)
			p := a.installed(steady, a.crd(folder, "size"))
			p.publish("2.0.0", a.crd(folder, "size", "shape"))
			fields := func() []string {
				crd := get[apiextensionsv1.CustomResourceDefinition](t, spoke(steady), "", a.crdName())
				return slices.Sorted(maps.Keys(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties))
			}

			p.edit(desired("2.0.0")).succeeds(v1alpha1.OperationUpgrade)
			equal(t, "fields after the upgrade", fields(), []string{"shape", "size"})
			p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
			equal(t, "fields after the rollback", fields(), []string{"shape", "size"})
			p.edit(values(`{"greeting": "hi"}`)).succeeds(v1alpha1.OperationReconfigure)
			equal(t, "fields after a later step", fields(), []string{"shape", "size"})
		})
	}
}
