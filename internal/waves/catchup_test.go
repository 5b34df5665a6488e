package waves

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func TestACatchUpEndsRatherThanWait(t *testing.T) {
	catchUp := func(approval v1alpha1.Approval, change func(*world)) *world {
		wave := allAtOnce()
		wave.Approval = approval
		w := newWorld(1, wave)
		w.Rollout.Labels = map[string]string{v1alpha1.AutomaticLabel: "true", v1alpha1.AutoUpgradeLabel: v1alpha1.AutoUpgradeCatchUp}
		w.Rollout.Spec.PartialOK = true
		return w.with(change)
	}
	closed := func(w *world) { w.pin(0).Spec.NotBefore = w.in(time.Hour) }
	undone := func(w *world) {
		w.AddOns = map[string]AddOn{"hello": {Catalog: v1alpha1.AddOnCatalog{Status: v1alpha1.AddOnCatalogStatus{
			SpentVersions: []v1alpha1.SpentVersion{{Version: "1.1.0", Cause: v1alpha1.SpentUndone}},
		}}}}
	}
	// The hub was set back an hour before the catch-up was created.
	published := func(ago time.Duration) func(*world) {
		return func(w *world) {
			created := w.Rollout.CreationTimestamp
			w.Clusters[0].SetBackAt = created.Add(-time.Hour)
			w.AddOns = map[string]AddOn{"hello": {Releases: policy.NewReleaseSet("hello", []v1alpha1.AddOnRelease{{
				ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(created.Add(-ago))}, Spec: v1alpha1.AddOnReleaseSpec{AddOn: "hello", Version: "1.1.0"},
			}})}}
		}
	}
	approve := func(w *world) { w.Rollout.Spec.ApprovedWaves = []string{"all"} }
	const manual = v1alpha1.ApprovalManual
	for name, c := range map[string]struct {
		got  *world
		want string
	}{
		"it succeeds":                      {catchUp("", func(*world) {}).succeed(0), "Finished Completed Success; c0"},
		"its proof may be from a snapshot": {catchUp("", published(2*time.Hour)), "Finished Completed Partial;; c0 NoLongerProven"},
		"it was published since":           {catchUp("", published(time.Minute)).succeed(0), "Finished Completed Success; c0"},
		"a check fails":                    {catchUp("", func(w *world) { w.refused["c0"] = true }), "Finished Completed Partial;; c0 ChecksFailed"},
		"the window closes":                {catchUp("", closed), "Finished Completed Partial;; c0 OutsideWindow"},
		"a veto comes":                     {catchUp("", func(w *world) { w.Clusters[0].Veto = &v1alpha1.Veto{} }), "Finished Completed Partial;; c0 Vetoed"},
		"it needs approval":                {catchUp(manual, closed), "Running WaitingForApproval ;"},
		"an approval is kept":              {catchUp(manual, closed).with(approve), "Running WaitingForClusters ;"},
		"its version is undone":            {catchUp(manual, closed).with(undone), "Finished Completed Partial;; c0 NoLongerProven"},
	} {
		if got := c.got.summary(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnAutomaticRolloutPassesByOtherKubernetes(t *testing.T) {
	w := newWorld(2, allAtOnce())
	w.Rollout.Labels = map[string]string{v1alpha1.AutomaticLabel: "true"}
	w.AddOns = map[string]AddOn{"hello": {Releases: policy.NewReleaseSet("hello", []v1alpha1.AddOnRelease{{
		Spec: v1alpha1.AddOnReleaseSpec{AddOn: "hello", Version: "1.1.0"}, Status: v1alpha1.AddOnReleaseStatus{KubernetesVersion: ">=1.31.0-0"},
	}})}}
	w.Clusters[0].Kubernetes, w.Clusters[1].Kubernetes = "v1.31.4+k3s1", "v1.30.2-eks-1552ad0"
	if got, want := w.step().succeed(0).summary(), "Finished Completed Partial; c0; c1 UnsupportedKubernetes"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARolloutNotesOnlyTheWorkedOutRecommendationsThatFitACluster(t *testing.T) {
	w := newWorld(1)
	catalog := v1alpha1.AddOnCatalog{ObjectMeta: metav1.ObjectMeta{Name: "hello"}}
	catalog.Status.Recommended = []v1alpha1.Recommendation{{KubernetesVersion: ">=1.32.0-0", Version: "1.2.0"}, {KubernetesVersion: ">=1.21.0-0", Version: "1.1.0"}, {Version: "0.9.0"}}
	w.AddOns, w.Rollout.Spec.Targets[0].Version, w.Clusters[0].Kubernetes = map[string]AddOn{"hello": {Catalog: catalog}}, v1alpha1.Recommended, "v1.31.4+k3s1"
	if noted := w.step().Rollout.Status.Recommended; len(noted) != 1 || w.pin(0).Spec.DesiredVersion != "1.1.0" {
		t.Errorf("noted %v: %s", noted, w.summary())
	}
}
