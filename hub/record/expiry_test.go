package record

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/pintest"
)

const day = 24 * time.Hour

func TestWhichRolloutsAreDeleted(t *testing.T) {
	type rollout = v1alpha1.AddOnRollout
	plan := func(finished *metav1.Time, age time.Duration) func(*rollout, *fleet) {
		return func(r *rollout, _ *fleet) {
			r.GenerateName, r.Spec.DryRun, r.Status.FinishedAt, r.CreationTimestamp = v1alpha1.PlanPrefix, true, finished, *pintest.Before(age)
		}
	}
	restored := func(ago time.Duration) func(*rollout, *fleet) {
		return func(r *rollout, _ *fleet) {
			at := pintest.Before(ago).UTC().Format(metav1.RFC3339Micro)
			r.Annotations[v1alpha1.RecordAnnotation] = `[{"action": "Created"}, {"action": "Restored", "at": "` + at + `"}]`
		}
	}
	failed := func(stored ...v1alpha1.SpentVersion) func(*rollout, *fleet) {
		return func(r *rollout, f *fleet) {
			r.Status.Outcome = v1alpha1.OutcomeFailure
			f.catalogs = []v1alpha1.AddOnCatalog{{ObjectMeta: metav1.ObjectMeta{Name: "hello"}, Status: v1alpha1.AddOnCatalogStatus{SpentVersions: stored}}}
		}
	}
	for name, c := range map[string]struct {
		edit    func(*rollout, *fleet)
		deleted bool
	}{
		"past retention":       {func(*rollout, *fleet) {}, true},
		"within retention":     {func(r *rollout, _ *fleet) { r.Status.FinishedAt = pintest.Before(29 * day) }, false},
		"not finished":         {func(r *rollout, _ *fleet) { r.Status.FinishedAt = nil }, false},
		"of an earlier hub":    {func(r *rollout, _ *fleet) { r.Annotations = nil }, false},
		"restored lately":      {restored(29 * day), false},
		"restored long ago":    {restored(30 * day), true},
		"applied with kubectl": {func(r *rollout, _ *fleet) { r.Annotations[corev1.LastAppliedConfigAnnotation] = "{}" }, false},
		"applied by Flux":      {func(r *rollout, _ *fleet) { r.Labels = map[string]string{"kustomize.toolkit.fluxcd.io/name": "fleet"} }, false},
		"applied on the server": {func(r *rollout, _ *fleet) {
			r.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl", Operation: metav1.ManagedFieldsOperationApply}}
		}, false},
		"remembered by a pin": {func(_ *rollout, f *fleet) {
			f.pins = make([]v1alpha1.AddOnPin, 1)
			f.pins[0].SetClaim(&v1alpha1.Claim{UID: "later", To: "2.0.0", Earlier: &v1alpha1.Claim{UID: "uid", To: "1.1.0"}})
		}, false},
		"named by an undo":          {func(_ *rollout, f *fleet) { f.rollouts = []rollout{{Spec: v1alpha1.AddOnRolloutSpec{Undo: "run"}}} }, false},
		"spent, but not stored yet": {failed(), false},
		"spent and stored":          {failed(v1alpha1.SpentVersion{Version: "1.1.0", Cause: v1alpha1.SpentFailed, Rollout: "run"}), true},
		"in a profile's record": {func(_ *rollout, f *fleet) {
			f.profiles = []v1alpha1.AddOnProfile{{Status: v1alpha1.AddOnProfileStatus{Passed: []v1alpha1.PassedRevision{{RolloutUID: "uid"}}}}}
		}, false},
		"a plan that is being read": {plan(pintest.Before(time.Minute), time.Hour), false},
		"a plan left behind":        {plan(pintest.Before(time.Hour), time.Hour), true},
		"a plan that is checking":   {plan(nil, 2*time.Hour), false},
		"a plan that never ends":    {plan(nil, day), true},
	} {
		r := rollout{
			ObjectMeta: metav1.ObjectMeta{Name: "run", UID: "uid", Annotations: map[string]string{v1alpha1.RecordAnnotation: `[{"action": "Created"}]`}},
			Spec:       v1alpha1.AddOnRolloutSpec{Targets: []v1alpha1.RolloutTarget{{AddOn: "hello", Version: "1.1.0"}}},
			Status:     v1alpha1.AddOnRolloutStatus{FinishedAt: pintest.Before(30 * day)},
		}
		var f fleet
		c.edit(&r, &f)
		f.rollouts = append(f.rollouts, r)
		if deleted := isDue(&r, 30*day, pintest.Now) && !f.needed().Has(r.UID) && !isApplied(&r); deleted != c.deleted {
			t.Errorf("%s: deleted is %t", name, deleted)
		}
		if !r.Spec.DryRun && isDue(&r, 0, pintest.Now) {
			t.Errorf("%s: it is due with no retention", name)
		}
	}
}

func TestWhichRecordsExpire(t *testing.T) {
	records := []metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{Name: "open"}}}
	for _, days := range []time.Duration{2, 40, 1, 3} {
		records = append(records, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint(int(days)), Labels: map[string]string{v1alpha1.DeletedAtLabel: fmt.Sprint(pintest.Before(days * day).Unix())},
		}})
	}
	records = append(records, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Name: "restored", CreationTimestamp: *pintest.Before(time.Hour), Annotations: map[string]string{v1alpha1.RestoredAnnotation: ""},
	}})
	for _, c := range []struct {
		limit     int
		retention time.Duration
		want      []string
	}{{10, 0, nil}, {10, 30 * day, []string{"40"}}, {2, 0, []string{"40", "3"}}} {
		var got []string
		for _, record := range expiredRecords(records, c.limit, c.retention, pintest.Now) {
			got = append(got, record.Name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("with at most %d for %s, these expire: %v", c.limit, c.retention, got)
		}
	}
}

func TestACatchUpIsKeptWhileItCountsATry(t *testing.T) {
	r := v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: "catch-up-hello-1.1.0-1", UID: "catch-up", Labels: map[string]string{v1alpha1.AutoUpgradeLabel: v1alpha1.AutoUpgradeCatchUp}}}
	r.Spec.Targets, r.Spec.Clusters.Matchers = []v1alpha1.RolloutTarget{{AddOn: "hello", Version: "1.1.0"}}, []v1alpha1.Matcher{{Value: "edge-1"}}
	for pinned, want := range map[v1alpha1.Version]bool{"1.0.0": true, "1.1.0": false} {
		pin := v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: "edge-1", Name: "hello"}, Spec: v1alpha1.AddOnPinSpec{DesiredVersion: pinned}}
		if got := (fleet{rollouts: []v1alpha1.AddOnRollout{r}, pins: []v1alpha1.AddOnPin{pin}}).needed().Has(r.UID); got != want {
			t.Errorf("with the pin at %s, needed is %t", pinned, got)
		}
	}
}
