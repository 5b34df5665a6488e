//go:build linux

package ocm

import (
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// These tests do what goes wrong with OCM alone.

// crashTimeout is what a crashing version gets. It leaves a busy machine the
// time to deliver it.
const crashTimeout = "20s"

func TestMissingTemplateIsRefused(t *testing.T) {
	a := newAddOn(t, "missing").offered()
	timed(t, "refusal of the release", func() {
		refused(t, hub().Create(t.Context(), a.release("2.0.0")), "the AddOnTemplate missing-2.0.0 does not exist")
	})
	refused(t, hub().Create(t.Context(), &v1alpha1.AddOnPin{ObjectMeta: a.on(edge).meta(), Spec: v1alpha1.AddOnPinSpec{DesiredVersion: "2.0.0"}}), "2.0.0", plain)
}

// TestUpgradeAndRollback runs alone, so that its times mean something.
func TestUpgradeAndRollback(t *testing.T) {
	s := newAddOn(t, "manual").offered().on(edge)
	timed(t, "install", func() { s.pin(plain).succeeds(plain) })
	timed(t, "upgrade", func() { s.pin(withCRD).succeeds(withCRD) })
	kept := s.writeNote()
	timed(t, "rollback past a CRD", func() {
		got := s.pin(plain).succeeds(plain)
		equal(t, "the operation", got.Operation, v1alpha1.OperationRollback)
		says(t, got.Message, "Kept, not deleted", "notes.manual.example")
	})
	kept()
}

func TestCrashingVersionIsRolledBackAndGoesNoFurther(t *testing.T) {
	t.Parallel()
	a := newAddOn(t, "crash").offered()
	canary, rest := a.on(edge).pin(plain), a.on(other).pin(plain)
	canary.succeeds(plain)
	rest.succeeds(plain)
	untouched, deliveredToRest := rest.mark(), rest.delivered()
	pins := changes[v1alpha1.AddOnPin](t, &v1alpha1.AddOnPinList{}, edge, a.name)

	var kept func()
	timed(t, "failure and recovery, with a timeout of "+crashTimeout, func() {
		timed(t, "the crash is named", func() {
			canary.pinWithin(crashing, crashTimeout).status(func(s status) bool { return strings.Contains(s.Message, "CrashLoopBackOff") })
		})
		kept = canary.writeNote()
		got := canary.recovers(plain)
		says(t, got.Message, "Deployment crash/crash", "CrashLoopBackOff")
		t.Logf("%s: %s; the recovery took %s", got.Reason, got.Message, got.Recovery.CompletedAt.Sub(got.Recovery.StartedAt.Time))
	})

	kept()
	for _, pin := range pins() {
		equal(t, "currentVersion", pin.Status.CurrentVersion, plain)
	}
	untouched()
	equal(t, "versions delivered to "+other, deliveredToRest(), []string{plain})
}

// writeNote creates a user's object of the add-on's CRD. It returns a check that
// the object is still there, and that OCM has finished with the CRD.
func (s site) writeNote() (kept func()) {
	s.t.Helper()
	note := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": s.name + ".example/v1", "kind": "Note", "metadata": map[string]any{"namespace": "default", "name": "mine"},
	}}
	eventually(s.t, func() error { return s.spoke().Create(s.t.Context(), note) })
	return func() {
		s.t.Helper()
		crdName := fmt.Sprintf("notes.%s.example", s.name)
		s.awaitForgotten(crdName)
		if crd := await[apiextensionsv1.CustomResourceDefinition](s.t, s.spoke(), "", crdName, nil); crd.DeletionTimestamp != nil || len(crd.OwnerReferences) > 0 {
			s.t.Errorf("the CRD is being deleted (%v), or is owned (%v)", crd.DeletionTimestamp, crd.OwnerReferences)
		}
		now := note.DeepCopy()
		must(s.t, s.spoke().Get(s.t.Context(), client.ObjectKeyFromObject(note), now))
		equal(s.t, "the note's UID", now.GetUID(), note.GetUID())
	}
}

// awaitForgotten waits until the klusterlet no longer tracks an object, and so
// has deleted it if it ever will.
func (s site) awaitForgotten(name string) {
	s.t.Helper()
	eventually(s.t, func() error {
		var list workv1.AppliedManifestWorkList
		if err := s.spoke().List(s.t.Context(), &list); err != nil {
			return err
		}
		for _, applied := range list.Items {
			for _, resource := range applied.Status.AppliedResources {
				if resource.Name == name {
					return fmt.Errorf("the klusterlet still tracks %s", name)
				}
			}
		}
		return nil
	})
}
