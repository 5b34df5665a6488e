package e2e

import (
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// lostPin returns an add-on that runs 1.1.0, of three versions, and whose pin the hub has lost.
func lostPin(t *testing.T) pin {
	t.Helper()
	p := newAddOn(t).on(steady)
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		p.publish(version)
	}
	p.create("1.1.0").succeeds(v1alpha1.OperationInstall)
	p.delete().gone()
	return p
}

func TestPinFromBackupMovesNothingUntilConfirmed(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		version   string
		options   []pinOption
		operation v1alpha1.Operation
	}{
		"recreated at a lower version": {"1.0.0", nil, v1alpha1.OperationRollback},
		"restored at a lower version":  {"1.0.0", []pinOption{restored}, v1alpha1.OperationRollback},
		"restored at a higher version": {"1.2.0", []pinOption{restored}, v1alpha1.OperationUpgrade},
		"restored with other values":   {"1.1.0", []pinOption{restored, values(`{"greeting": "hi"}`)}, v1alpha1.OperationReconfigure},
		"restored with an old retry":   {"1.0.0", []pinOption{restored, retry("old")}, v1alpha1.OperationRollback},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := lostPin(t)
			untouched := p.mark()

			s := p.create(tc.version, tc.options...).waits(v1alpha1.ReasonDiverged, "1.1.0", "retry")
			equal(t, "currentVersion", s.CurrentVersion, "1.1.0")
			equal(t, "kstatus", kstatus(s), []string{v1alpha1.ConditionStalled})
			p.edit(holdOnFailure)
			heartbeats(t, steady, 1)
			p.waits(v1alpha1.ReasonDiverged)
			untouched()

			p.edit(retry("new")).succeeds(tc.operation)
		})
	}
}

func TestOrderFromBackupMovesNothingEither(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	backup := get[v1alpha1.AddOnOrder](t, hub(), steady, p.name).Spec
	p.publish("1.1.0")
	p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationUpgrade)
	untouched := p.mark()
	p.delete().gone()

	must(t, hub().Create(t.Context(), &v1alpha1.AddOnOrder{ObjectMeta: named(steady, p.name), Spec: backup}))
	equal(t, "currentVersion", p.create("1.0.0").waits(v1alpha1.ReasonDiverged).CurrentVersion, "1.1.0")
	heartbeats(t, steady, 1)
	untouched()
}

func TestDivergedPinCanBeEditedToMatch(t *testing.T) {
	t.Parallel()
	p := lostPin(t)
	untouched := p.mark()
	p.create("1.0.0", restored).waits(v1alpha1.ReasonDiverged)
	p.edit(desired("1.1.0")).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonUpToDate)
	untouched()
}

func TestRestoredPinWaitsForItsRelease(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	untouched := p.mark()
	release := get[v1alpha1.AddOnRelease](t, hub(), "", p.release("1.0.0").Name)
	p.delete().gone()
	must(t, hub().Delete(t.Context(), release))
	awaitObject(t, hub(), "", p.name, func(c *v1alpha1.AddOnCatalog) error { return differs("latestVersion", c.Status.LatestVersion, "") })

	applied := apply(t, p.manifest(`"1.0.0"`, "annotations: {"+v1alpha1.RestoredAnnotation+`: "yes"}`)).ok()
	says(t, applied.stderr, "Warning", "the restored pin waits", "has no release 1.0.0")
	p.waits(v1alpha1.ReasonUnknownVersion, "1.0.0")

	p.offer("1.0.0", release.Spec.Helm.Digest)
	p.reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonUpToDate)
	untouched()
	refused(t, p.tryEdit(hub(), desired("9.9.9")), "no release 9.9.9")
}
