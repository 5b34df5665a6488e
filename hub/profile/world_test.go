package profile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/revision"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/waves"
	"github.com/pinion-fleet/pinion/test/pintest"
)

// world plays the API server, the pin controller and the clusters around the decisions of this package and of internal/waves.
type world struct {
	t        *testing.T
	now      time.Time
	clusters []*clusterv1.ManagedCluster
	// pins, runs and restarts are by CLUSTER/ADDON. runs has the hash of what is installed.
	pins     map[string]*v1alpha1.AddOnPin
	runs     map[string]v1alpha1.Target
	restarts map[string]int
	// unpinned is what each agent lists, and silent has those that say nothing.
	unpinned  map[string][]v1alpha1.UnpinnedAddOn
	silent    map[string]bool
	vetoes    map[string]*v1alpha1.Veto
	profiles  []*v1alpha1.AddOnProfile
	histories map[types.UID]revision.History
	rollouts  []v1alpha1.AddOnRollout
	schedules []*calendar.Schedule
	// joined is told of each pin that a cluster gets on joining.
	joined func(*v1alpha1.AddOnPin)
	serial int
}

// newWorld has a cluster for each name, whose stage is the part before the hyphen.
func newWorld(t *testing.T, clusters ...string) *world {
	w := &world{
		t: t, now: pintest.Now, pins: map[string]*v1alpha1.AddOnPin{}, runs: map[string]v1alpha1.Target{}, restarts: map[string]int{},
		unpinned: map[string][]v1alpha1.UnpinnedAddOn{}, silent: map[string]bool{}, histories: map[types.UID]revision.History{},
	}
	for _, name := range clusters {
		w.join(name)
	}
	return w
}

func (w *world) meta(name string) metav1.ObjectMeta {
	w.serial++
	w.now = w.now.Add(time.Second)
	return metav1.ObjectMeta{Name: name, UID: types.UID(fmt.Sprintf("%08d", w.serial)), Generation: 1, CreationTimestamp: metav1.NewTime(w.now)}
}

func (w *world) join(name string) *world {
	c := &clusterv1.ManagedCluster{ObjectMeta: w.meta(name)}
	stage, _, _ := strings.Cut(name, "-")
	c.Labels = map[string]string{"stage": stage, "region": "eu"}
	w.clusters = append(w.clusters, c)
	slices.SortFunc(w.clusters, func(a, b *clusterv1.ManagedCluster) int { return strings.Compare(a.Name, b.Name) })
	return w
}

func (w *world) cluster(name string) *clusterv1.ManagedCluster {
	return w.clusters[slices.IndexFunc(w.clusters, func(c *clusterv1.ManagedCluster) bool { return c.Name == name })]
}

// releasesOf offers 1.0.0 to 1.3.0 of every add-on.
func releasesOf(addOn string) policy.ReleaseSet {
	var releases []v1alpha1.AddOnRelease
	for minor := range 4 {
		releases = append(releases, pintest.Release(v1alpha1.Version(fmt.Sprintf("1.%d.0", minor)), func(r *v1alpha1.AddOnReleaseSpec) {
			r.AddOn, r.Helm.Digest = addOn, v1alpha1.Digest("sha256:"+strings.Repeat("0", 64))
		}))
	}
	return policy.NewReleaseSet(addOn, releases)
}

func (w *world) parse(text string, into any) {
	w.t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
		w.t.Fatal(err)
	}
}

// write creates or edits a profile, whose spec is given without its braces. By default it is for all clusters.
func (w *world) write(name, spec string) *world {
	w.t.Helper()
	p := w.profile(name)
	if p == nil {
		p = &v1alpha1.AddOnProfile{ObjectMeta: w.meta(name)}
		w.profiles = append(w.profiles, p)
	} else {
		p.Generation++
	}
	if !strings.HasPrefix(spec, "clusters:") {
		spec = "clusters: {all: true}, " + spec
	}
	p.Spec = v1alpha1.AddOnProfileSpec{}
	w.parse("{"+spec+"}", &p.Spec)

	history := w.histories[p.UID]
	source := profile.Source{Profile: name, UID: p.UID, Number: int64(len(history) + 1), ProfileContent: p.Spec.ProfileContent}
	if latest := history.Latest(); latest == nil || asJSON(latest.ProfileContent) != asJSON(source.ProfileContent) {
		compiled := profile.Compile(source, field.NewPath("spec"))
		if len(compiled.Faults) > 0 {
			w.t.Fatal(compiled.Faults)
		}
		w.histories[p.UID] = append(history, compiled)
	}
	return w
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func (w *world) profile(name string) *v1alpha1.AddOnProfile {
	if i := slices.IndexFunc(w.profiles, func(p *v1alpha1.AddOnProfile) bool { return p.Name == name }); i >= 0 {
		return w.profiles[i]
	}
	return nil
}

// start creates a rollout as a person would, whose spec is given without its braces.
func (w *world) start(spec string) *world {
	w.t.Helper()
	rollout := v1alpha1.AddOnRollout{ObjectMeta: w.meta(fmt.Sprint("run-", len(w.rollouts)))}
	w.parse("{"+spec+"}", &rollout.Spec)
	if errs := policy.CheckRollout(&rollout.Spec); len(errs) > 0 {
		w.t.Fatal(errs)
	}
	w.rollouts = append(w.rollouts, rollout)
	return w
}

func (w *world) last() *v1alpha1.AddOnRollout { return &w.rollouts[len(w.rollouts)-1] }

func (w *world) undo() *world {
	w.t.Helper()
	spec, err := waves.UndoSpec(w.last())
	if err != nil {
		w.t.Fatal(err)
	}
	w.rollouts = append(w.rollouts, v1alpha1.AddOnRollout{ObjectMeta: w.meta(fmt.Sprint("undo-", len(w.rollouts))), Spec: spec})
	return w
}

// edit changes a pin as a person would.
func (w *world) edit(key string, change func(*v1alpha1.AddOnPin)) *world {
	pin := w.pins[key].DeepCopy()
	change(pin)
	w.store(pin)
	return w
}

func (w *world) rollBack(key string) *world {
	return w.edit(key, func(pin *v1alpha1.AddOnPin) {
		if _, err := request.RollBack(pin); err != nil {
			w.t.Fatal(err)
		}
	})
}

func keyOf(pin *v1alpha1.AddOnPin) string { return pin.Namespace + "/" + pin.Name }

func (w *world) store(pin *v1alpha1.AddOnPin) {
	switch stored := w.pins[keyOf(pin)]; {
	case stored == nil:
		created := w.meta(pin.Name)
		pin.UID, pin.Generation, pin.CreationTimestamp = created.UID, 1, created.CreationTimestamp
	case asJSON(stored.Spec) != asJSON(pin.Spec):
		pin.Generation++
	}
	w.pins[keyOf(pin)] = pin
}

func (w *world) pinsOf(cluster string) (pins []*v1alpha1.AddOnPin) {
	for _, key := range slices.Sorted(maps.Keys(w.pins)) {
		if w.pins[key].Namespace == cluster {
			pins = append(pins, w.pins[key])
		}
	}
	return pins
}

func (w *world) fleet() profile.Fleet {
	var profiles []profile.Profile
	for _, p := range w.profiles {
		profiles = append(profiles, profile.At(p, w.histories[p.UID].Latest()))
	}
	return profile.NewFleet(profiles, nil)
}

func (w *world) decideProfiles() {
	for i := range w.profiles {
		s := snapshot{fleet: w.fleet(), rollouts: w.rollouts, releasesOf: releasesOf, schedules: w.schedules}
		s.profile = s.fleet.Profiles[i]
		s.history = w.histories[s.profile.UID]
		for _, c := range w.clusters {
			s.clusters = append(s.clusters, profile.Cluster{ManagedCluster: c, Pins: w.pinsOf(c.Name), Heard: !w.silent[c.Name], Veto: w.vetoes[c.Name], Unpinned: w.unpinned[c.Name]})
		}
		d := decide(s, w.now)
		for _, earlier := range d.abort {
			earlier.Spec.Aborted = true
		}
		if d.start != nil {
			created := w.meta(d.start.Name)
			d.start.UID, d.start.CreationTimestamp = created.UID, created.CreationTimestamp
			w.rollouts = append(w.rollouts, *d.start)
		}
		for _, pin := range d.pins {
			if w.store(pin); w.joined != nil {
				w.joined(pin)
			}
		}
		if len(d.pins) > 0 {
			d.status.SeenPins = profile.WithCreated(d.status.SeenPins, s.profile.Revision, s.clusters, d.pins)
		}
		s.profile.Status = d.status
	}
}

func (w *world) decideRollout(rollout *v1alpha1.AddOnRollout) {
	s := waves.Snapshot{Rollout: rollout, Rollouts: w.rollouts, Profiles: w.fleet(), Schedules: w.schedules, AddOns: map[string]waves.AddOn{}}
	if p := w.profile(rollout.Spec.Profile); p != nil {
		if s.Revision = w.histories[p.UID].Find(rollout.ProfileRevision()); s.Revision == nil {
			s.Revision = w.histories[p.UID].Latest()
		}
	}
	for _, addOn := range []string{"dns", "logs"} {
		s.AddOns[addOn] = waves.AddOn{Releases: releasesOf(addOn)}
	}
	for _, c := range w.clusters {
		cluster := waves.Cluster{Name: c.Name, Labels: c.Labels, Object: c, JoinedAt: c.CreationTimestamp.Time, LastHeard: w.now, Silent: w.silent[c.Name], Unpinned: w.unpinned[c.Name]}
		cluster.SetPins(rollout.Spec.Targets, w.pinsOf(c.Name))
		s.Clusters = append(s.Clusters, cluster)
	}

	selection, checks := waves.Select(s, w.now), map[string]waves.CheckResult{}
	for _, c := range selection.Candidates() {
		var inputs []waves.CheckInput
		for _, pin := range c.Pins() {
			inputs = append(inputs, waves.CheckInput{
				Proposal: plan.Proposal{Input: plan.Input{Pin: pin, ClusterAndCatalog: plan.ClusterAndCatalog{Releases: releasesOf(pin.Name)}}, Stored: w.pins[keyOf(pin)]},
				Order:    &v1alpha1.AddOnOrder{Status: v1alpha1.AddOnOrderStatus{Checked: &v1alpha1.Checked{}}},
			})
		}
		checks[c.Cluster], _ = c.Check(inputs)
	}
	decision, err := waves.Decide(selection, checks)
	if err != nil {
		w.t.Fatal(err)
	}
	rollout.Status = decision.Status
	for _, e := range decision.Edits {
		if e.After == nil {
			delete(w.pins, keyOf(e.Before))
			continue
		}
		if w.store(e.After); e.Uninstalls {
			e.After.DeletionTimestamp, e.After.Generation = new(metav1.NewTime(w.now)), e.After.Generation+1
		}
	}
	waves.NoteEdits(rollout, decision.Edits)
}

// report has a cluster carry out a pin's latest edit. A target with the value broken fails, and is recovered from.
func (w *world) report(pin *v1alpha1.AddOnPin) {
	key, status, releases := keyOf(pin), &pin.Status, releasesOf(pin.Name)
	if pin.DeletionTimestamp != nil {
		delete(w.pins, key)
		delete(w.runs, key)
		return
	}
	release, asked := releases.Release(pin.Spec.DesiredVersion), new(pin.Spec.Target()).DeepCopy()
	target := plan.TargetOf(&pin.Spec, release, plan.ExactNumbers)
	status.State, status.Reason, status.StartedAt = v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut, new(conditions.Time(w.now))
	switch good := status.LastGoodTarget; {
	case plan.ValuesAt(releases, &pin.Spec, release)["broken"] == true:
		w.restarts[key]++
		status.State, status.Reason, status.PreviousTarget = v1alpha1.StateFailed, v1alpha1.ReasonWorkloadsFailed, good
	case w.runs[key] == target:
		if !policy.SameTarget(asked, good) {
			status.ReplacedTarget = good
		}
	case policy.SameTarget(asked, status.PreviousTarget):
		w.restarts[key]++
		status.ReplacedTarget = good
	default:
		w.restarts[key]++
		status.PreviousTarget = good
	}
	if status.State == v1alpha1.StateSucceeded {
		w.runs[key], status.CurrentVersion, status.LastGoodTarget = target, asked.Version, asked
	}
	conditions.For(&status.Observed, pin.Generation, w.now).Summarize(conditions.Of(status.State, status.Reason, nil), status.Reason, "")
}

// decide has the hub decide once about everything, with no answer from any cluster.
func (w *world) decide() *world {
	w.now = w.now.Add(time.Second)
	w.decideProfiles()
	for i := range w.rollouts {
		if w.rollouts[i].Status.State != v1alpha1.RolloutFinished {
			w.decideRollout(&w.rollouts[i])
		}
	}
	return w
}

func (w *world) step() *world {
	for _, key := range slices.Sorted(maps.Keys(w.pins)) {
		if pin := w.pins[key]; !pin.Current() && !w.silent[pin.Namespace] {
			w.report(pin)
		}
	}
	return w.decide()
}

// settle steps until nothing changes.
func (w *world) settle() *world {
	w.t.Helper()
	for before, rounds := "", 0; ; rounds++ {
		w.step()
		after := asJSON([]any{w.pins, w.profiles, w.rollouts})
		if after == before {
			return w
		}
		if before = after; rounds > 200 {
			w.t.Fatalf("it does not settle: %s", asJSON(w.last().Status))
		}
	}
}

// versions lists what each pin asks for, such as "dev-1/dns 1.0.0 r2".
func (w *world) versions() string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(w.pins)) {
		spec := w.pins[key].Spec
		line := fmt.Sprint(key, " ", spec.DesiredVersion)
		if spec.Profile != nil {
			line += fmt.Sprint(" r", spec.Profile.Revision)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

// standing gives a profile's reason, and those of the clusters that it notes.
func (w *world) standing(name string) string {
	status := w.profile(name).Status
	text := conditions.Get(status.Conditions, v1alpha1.ConditionReady).Reason
	for _, note := range status.NotCurrent {
		text += fmt.Sprint(", ", note.Cluster, " ", note.Reason)
	}
	return text
}

func (w *world) ending() string {
	status := w.last().Status
	text := strings.TrimSpace(fmt.Sprint(status.Reason, " ", status.Outcome))
	for _, note := range slices.Concat(status.Failed, status.LeftOut) {
		text += fmt.Sprint(", ", note.Cluster, " ", note.Reason)
	}
	return text
}

func (w *world) expect(got, want string) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("\n got: %s\nwant: %s\nthe last rollout: %s", got, want, asJSON(w.last().Status))
	}
}

// untouched returns a check that no pin whose key has a part has been edited, and that nothing has restarted there.
func (w *world) untouched(part string) func() {
	state := func() (text string) {
		for _, key := range slices.Sorted(maps.Keys(w.pins)) {
			if strings.Contains(key, part) {
				text += fmt.Sprintln(key, w.pins[key].Generation, w.restarts[key])
			}
		}
		return text
	}
	before := state()
	return func() { w.t.Helper(); w.expect(state(), before) }
}
