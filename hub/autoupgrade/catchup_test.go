package autoupgrade

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// fleet has proven 1.4.2 and 1.4.3. Its clusters a and b, in the wave rest, have missed both.
type fleet struct {
	snapshot
	pins     map[string]*v1alpha1.AddOnPin
	clusters map[string]*clusterv1.ManagedCluster
	vetoes   map[string]*v1alpha1.Veto
}

func proving(r *v1alpha1.AddOnRollout) {
	r.Labels, r.Status.Clusters.Succeeded = map[string]string{v1alpha1.AutoUpgradeLabel: v1alpha1.AutoUpgradeNewVersion}, 3
}

func newFleet() *fleet {
	f := &fleet{pins: map[string]*v1alpha1.AddOnPin{}, clusters: map[string]*clusterv1.ManagedCluster{}, vetoes: map[string]*v1alpha1.Veto{}, snapshot: snapshot{
		catalog: catalogAt(v1alpha1.LevelPatch), releases: releaseSetOf("1.4.1 1.4.2 1.4.3"), now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC),
		rollouts: rollouts{ran("auto-hello-1.4.2", "1.4.2", v1alpha1.OutcomeSuccess, proving), ran("auto-hello-1.4.3", "1.4.3", v1alpha1.OutcomePartial, proving)},
	}}
	f.template().Waves = []v1alpha1.Wave{
		{Name: "canary", Clusters: &v1alpha1.ClusterSelector{Matchers: []v1alpha1.Matcher{{Value: "canary"}}}},
		{Name: "rest", MaxConcurrency: new(intstr.FromInt(2)), Soak: &metav1.Duration{Duration: time.Hour}},
	}
	f.join("a", "1.4.1")
	f.join("b", "1.4.1")
	f.join("canary", "1.4.3")
	return f
}

func (f *fleet) template() *v1alpha1.RolloutTemplate { return &f.catalog.Spec.AutoUpgrade.Rollout }

func (f *fleet) in(d time.Duration) *metav1.Time { return new(metav1.NewTime(f.now.Add(d))) }

func (f *fleet) join(name string, v v1alpha1.Version) {
	f.clusters[name] = &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	f.clusters[name].Status.Version.Kubernetes = "v1.31.4+k3s1"
	f.pins[name] = &v1alpha1.AddOnPin{
		ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "hello", CreationTimestamp: *f.in(0)},
		Spec:       v1alpha1.AddOnPinSpec{DesiredVersion: v}, Status: v1alpha1.AddOnPinStatus{CurrentVersion: v, State: v1alpha1.StateSucceeded},
	}
}

// next decides, and describes the rollout that it then adds to the fleet's.
func (f *fleet) next() string {
	f.pinned = nil
	for _, name := range slices.Sorted(maps.Keys(f.pins)) {
		f.pinned = append(f.pinned, pinnedOn(f.clusters[name], f.pins[name], f.vetoes[name], f.now))
	}
	r := decide(f.snapshot)
	if r == nil {
		return ""
	}
	r.CreationTimestamp = *f.in(0)
	f.rollouts = append(f.rollouts, *r)
	text := r.Name
	for _, m := range r.Spec.Clusters.Matchers {
		text += " " + m.Value
	}
	return text
}

func (f *fleet) last() *v1alpha1.AddOnRollout { return &f.rollouts[len(f.rollouts)-1] }

// leavesOut ends the last rollout, with none of its clusters moved.
func (f *fleet) leavesOut(reason v1alpha1.Reason) {
	r := f.last()
	r.Status.State, r.Status.Outcome, r.Status.FinishedAt = v1alpha1.RolloutFinished, v1alpha1.OutcomePartial, f.in(0)
	for _, m := range r.Spec.Clusters.Matchers {
		r.Status.LeftOut = append(r.Status.LeftOut, v1alpha1.ClusterNote{Cluster: m.Value, Reason: reason})
	}
}

func TestWhoCatchesUpToWhat(t *testing.T) {
	const both, onlyB, lower = "catch-up-hello-1.4.3-1 a b", "catch-up-hello-1.4.3-1 b", "catch-up-hello-1.4.2-1 a b"
	falseOnA := func(condition string) func(*fleet) {
		return func(f *fleet) {
			f.pins["a"].Status.Conditions = []metav1.Condition{{Type: condition, Status: metav1.ConditionFalse}}
		}
	}
	waiting := func(f *fleet) {
		f.next()
		f.last().Status.State, f.last().Status.Reason = v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForApproval
	}
	restored := map[string]string{v1alpha1.VeleroRestoreLabel: "x"}
	for name, c := range map[string]struct {
		edit func(*fleet)
		want string
	}{
		"they have missed it":   {func(*fleet) {}, both},
		"a settled fleet":       {func(f *fleet) { f.join("a", "1.4.3"); f.join("b", "v1.4.3") }, ""},
		"the rollouts are gone": {func(f *fleet) { f.catalog.Status.SpentVersions, f.rollouts = Spent(f.catalog, f.rollouts), nil }, both},
		"it was stored as it ran": {func(f *fleet) {
			f.catalog.Status.SpentVersions = Spent(f.catalog, rollouts{ran("auto-hello-1.4.3", "1.4.3", "", proving)})
		}, both},
		"an older hub ran them":    {func(f *fleet) { f.rollouts[0].Labels, f.rollouts[1].Labels = nil, nil }, ""},
		"its rollout was restored": {func(f *fleet) { maps.Copy(f.rollouts[1].Labels, restored) }, lower},
		"the catalog was restored": {func(f *fleet) {
			f.catalog.Status.SpentVersions, f.rollouts, f.catalog.Labels = Spent(f.catalog, f.rollouts), nil, restored
			f.catalog.Status.SpentVersions, f.catalog.Labels = Spent(f.catalog, nil), nil
		}, ""},
		"one cluster failed": {func(f *fleet) { f.rollouts[1].Status.Clusters.Failed = 1 }, lower},
		"no cluster ran it":  {func(f *fleet) { f.rollouts[1].Status.Clusters.Succeeded = 0 }, lower},
		"it was undone since": {func(f *fleet) {
			f.catalog.Status.SpentVersions, f.rollouts = Spent(f.catalog, f.rollouts), rollouts{ran("undo", "1.4.3", v1alpha1.OutcomeSuccess, undoing)}
		}, lower},
		"an instance failed at it": {func(f *fleet) {
			f.rollouts = append(f.rollouts, ran("manual", "1.4.3", v1alpha1.OutcomeFailure, func(r *v1alpha1.AddOnRollout) {
				r.Spec.Targets = []v1alpha1.RolloutTarget{{AddOn: "hello.a", Version: "1.4.1"}, {AddOn: "hello.b", Version: "1.4.3"}, {AddOn: "hello-b", Version: "1.4.2"}}
			}))
		}, lower},
		"it is deprecated":           {func(f *fleet) { f.releases.Release("1.4.3").Spec.Deprecated = true }, lower},
		"it is for other Kubernetes": {func(f *fleet) { f.releases.Release("1.4.3").Status.KubernetesVersion = ">=1.32.0-0" }, lower},
		"one has other Kubernetes": {func(f *fleet) {
			f.releases.Release("1.4.3").Status.KubernetesVersion, f.clusters["a"].Status.Version.Kubernetes = ">=1.31.0-0", "v1.30.2-eks-1552ad0"
		}, onlyB},
		"one has waived that": {func(f *fleet) {
			f.releases.Release("1.4.3").Spec.KubernetesVersion = ">=1.32"
			f.pins["b"].Spec.WaiveFor, f.pins["b"].Spec.Waive = "1.x", v1alpha1.Waivers{v1alpha1.CheckUnsupportedKubernetes}
		}, onlyB},
		"beyond the level":    {func(f *fleet) { f.join("a", "1.3.0") }, onlyB},
		"held":                {func(f *fleet) { f.pins["a"].Spec.Hold = &v1alpha1.Hold{Until: f.in(time.Hour)} }, onlyB},
		"its hold has lapsed": {func(f *fleet) { f.pins["a"].Spec.Hold = &v1alpha1.Hold{Until: f.in(0)} }, both},
		"away":                {falseOnA(v1alpha1.ConditionReachable), onlyB},
		"unhealthy":           {falseOnA(v1alpha1.ConditionAvailable), onlyB},
		"still installing":    {func(f *fleet) { f.pins["a"].Status.State = v1alpha1.StateInProgress }, onlyB},
		"it failed at that version": {func(f *fleet) {
			f.pins["a"].Spec.DesiredVersion, f.pins["a"].Status.State = "1.4.3", v1alpha1.StateFailed
		}, onlyB},
		"rolled back":                  {func(f *fleet) { f.pins["a"].Status.PreviousVersion = "1.4.3" }, onlyB},
		"rolled back from a lower one": {func(f *fleet) { f.pins["a"].Status.PreviousVersion = "1.4.2" }, both},
		"not yet open":                 {func(f *fleet) { f.pins["a"].Spec.NotBefore = f.in(time.Hour) }, onlyB},
		"vetoed":                       {func(f *fleet) { f.vetoes["a"] = &v1alpha1.Veto{Reason: "stocktake"} }, onlyB},
		"Git owns its pin": {func(f *fleet) {
			f.pins["a"].ManagedFields = []metav1.ManagedFieldsEntry{{
				Manager: "kustomize-controller", Operation: metav1.ManagedFieldsOperationApply, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:desiredVersion":{}}}`),
			}}
		}, onlyB},
		"in no wave":              {func(f *fleet) { f.template().Waves = f.template().Waves[:1] }, ""},
		"the earliest wave first": {func(f *fleet) { f.join("canary", "1.4.1") }, "catch-up-hello-1.4.3-1 canary"},
		"a new version first":     {func(f *fleet) { f.releases = releaseSetOf("1.4.3 1.4.4") }, "auto-hello-1.4.4"},
		"a new version that suits none": {func(f *fleet) {
			f.releases = releaseSetOf("1.4.3 1.4.4 1.4.5")
			f.releases.Release("1.4.5").Status.KubernetesVersion = ">=1.32.0-0"
		}, "auto-hello-1.4.4"},
		"a new version that suits only another line": {func(f *fleet) {
			f.releases = releaseSetOf("1.4.3 1.4.4 1.4.5")
			f.join("ahead", "1.5.0")
			f.releases.Release("1.4.5").Status.KubernetesVersion, f.clusters["ahead"].Status.Version.Kubernetes = ">=1.32.0-0", "v1.32.1"
		}, "auto-hello-1.4.4"},
		"a new version that is not read": {func(f *fleet) {
			f.releases = releaseSetOf("1.4.3 1.4.4")
			f.releases.Release("1.4.4").Spec.Helm = &v1alpha1.HelmDelivery{}
		}, both},
		"a person's rollout runs":      {func(f *fleet) { f.rollouts = append(f.rollouts, ran("manual", "1.4.2", "")) }, ""},
		"a waiting one holds its wave": {func(f *fleet) { waiting(f); f.join("c", "1.4.1") }, ""},
		"but no other wave":            {func(f *fleet) { waiting(f); f.join("canary", "1.4.1") }, "catch-up-hello-1.4.3-2 canary"},
		"and no new version":           {func(f *fleet) { waiting(f); f.releases = releaseSetOf("1.4.3 1.4.4") }, "auto-hello-1.4.4"},
	} {
		f := newFleet()
		c.edit(f)
		if got := f.next(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		} else if again := f.next(); again != "" {
			t.Errorf("%s: %s follows at once", name, again)
		}
	}
}

func TestACatchUpKeepsItsWavesPaceAndTheTemplatesRepository(t *testing.T) {
	f := newFleet()
	for i := range maxCatchUpClusters {
		f.join(fmt.Sprint("late-", i), "1.4.1")
	}
	f.template().Git, f.template().Waves[1].Approval = &v1alpha1.GitRepository{URL: "https://git.example/fleet.git"}, v1alpha1.ApprovalManual
	f.next()
	spec := f.last().Spec
	if errs := policy.CheckRollout(&spec); len(errs) > 0 || !reflect.DeepEqual(spec.Waves, f.template().Waves[1:]) || !reflect.DeepEqual(spec.Git, f.template().Git) ||
		spec.Force || !spec.PartialOK || len(spec.Clusters.Matchers) != maxCatchUpClusters {
		t.Errorf("got %+v: %v", spec, errs)
	}
}

func TestAClusterThatFailsItsChecksIsTriedThreeTimes(t *testing.T) {
	f := newFleet()
	start := f.now
	// A closed window is no try.
	reasons := []v1alpha1.Reason{v1alpha1.ReasonOutsideWindow}
	var tried []time.Duration
	for ; f.now.Sub(start) < 96*time.Hour; f.now = f.now.Add(30 * time.Minute) {
		if f.next() != "" {
			reasons = append(reasons, v1alpha1.ReasonChecksFailed)
			f.leavesOut(reasons[len(tried)])
			tried = append(tried, f.now.Sub(start))
		}
	}
	if got, want := fmt.Sprint(tried), "[0s 30m0s 1h30m0s 25h30m0s]"; got != want {
		t.Errorf("tried after %s, want %s", got, want)
	}
	f.join("a", "1.4.1")
	if got, want := f.next(), "catch-up-hello-1.4.3-5 a"; got != want {
		t.Errorf("for a cluster that was built again, got %q, want %q", got, want)
	}
}
