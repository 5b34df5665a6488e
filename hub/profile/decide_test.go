package profile

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/waves"
	"github.com/pinion-fleet/pinion/test/pintest"
)

const (
	devFirst = `waves: [{name: dev, clusters: {labelSelector: {matchLabels: {stage: dev}}}}, {name: prod}]`
	staged   = `, rollout: {` + devFirst + `}`
	approved = `, rollout: {waves: [{name: dev, clusters: {labelSelector: {matchLabels: {stage: dev}}}}, {name: prod, approval: Manual}]}`
)

// dns is the list of add-ons that has only dns, at a version and with some values.
func dns(version, values string) string {
	return `addOns: [{name: dns, version: "` + version + `", values: {` + values + `}}]`
}

func pinnedTo(v v1alpha1.Version) func(*v1alpha1.AddOnPin) {
	return func(pin *v1alpha1.AddOnPin) { pin.Spec.DesiredVersion = v }
}

func TestWithoutARolloutAnEditMovesNothingAndNoClusterGetsIt(t *testing.T) {
	w := newWorld(t, "dev-1").write("base", dns("1.0.0", "")).settle()
	if len(w.pins)+len(w.rollouts) > 0 {
		t.Fatalf("it made %s", w.versions())
	}
	w.start("profile: base").settle().write("base", dns("1.1.0", "")).join("dev-2").settle()
	w.expect(w.versions(), "dev-1/dns 1.0.0 r1, dev-2/dns 1.0.0 r1")
	w.expect(w.standing("base"), "NotAllCurrent, dev-1 Behind, dev-2 Behind")
	w.start("profile: base").settle()
	w.expect(w.standing("base"), "AllCurrent")

	untouched := w.untouched("")
	w.start("profile: base").settle()
	w.expect(w.ending(), "Completed Success")
	untouched()
}

func TestOnlyWhatChangedMoves(t *testing.T) {
	spec := func(dnsVersion, logValues string) string {
		return `addOns: [{name: dns, version: "` + dnsVersion + `"}, {name: logs, version: "1.1.0", values: {` + logValues + `}}]` + staged
	}
	w := newWorld(t, "dev-1", "prod-1", "prod-2", "prod-3").write("base", spec("1.0.0", "")).settle().write("base", spec("1.1.0", "")).settle()
	w.rollBack("prod-1/dns").edit("prod-2/logs", pinnedTo("1.3.0")).settle()
	w.expect(w.standing("base"), "NotAllCurrent, prod-1 Differing, prod-2 Differing")

	untouched := w.untouched("/dns")
	w.write("base", spec("1.1.0", "level: debug")).settle()
	untouched()
	w.expect(w.versions(), "dev-1/dns 1.1.0 r2, dev-1/logs 1.1.0 r3, prod-1/dns 1.0.0 r1, prod-1/logs 1.1.0 r3, "+
		"prod-2/dns 1.1.0 r2, prod-2/logs 1.3.0 r3, prod-3/dns 1.1.0 r2, prod-3/logs 1.1.0 r3")
	w.expect(w.ending(), "Completed Success")

	// A new version is a change, and reaches the cluster that was rolled back. Taking it out of Git lowers it again.
	w.write("base", spec("1.2.0", "level: debug")).settle()
	w.expect(w.standing("base"), "NotAllCurrent, prod-2 Differing")
	w.edit("prod-3/dns", pinnedTo("1.3.0")).write("base", spec("1.1.0", "level: debug")).settle()
	w.expect(string(w.pins["prod-1/dns"].Spec.DesiredVersion+" "+w.pins["prod-3/dns"].Spec.DesiredVersion), "1.1.0 1.3.0")
	w.start("profile: base, reset: true").settle()
	w.expect(w.standing("base"), "AllCurrent")
}

func TestBadValuesStopAtTheCanaryAndAJoinerGetsTheEarlierOnes(t *testing.T) {
	w := newWorld(t, "dev-1", "prod-1").write("base", dns("1.0.0", "")+staged).settle()
	untouched := w.untouched("prod-1")
	w.write("base", dns("1.0.0", "broken: true")+staged).settle().join("dev-2").settle()
	untouched()
	w.expect(w.standing("base"), "RolloutFailed, dev-1 WorkloadsFailed, dev-2 Behind, prod-1 Behind")
	w.expect(w.versions(), "dev-1/dns 1.0.0 r2, dev-2/dns 1.0.0 r1, prod-1/dns 1.0.0 r1")
	w.write("base", dns("1.0.0", "")+staged).settle()
	w.expect(w.standing("base"), "AllCurrent")
	untouched()
}

func TestACanaryThatWasRolledBackVouchesForNothing(t *testing.T) {
	spec := func(dnsValues, logValues string) string {
		return `addOns: [{name: dns, version: "1.0.0", values: {` + dnsValues + `}}, {name: logs, version: "1.0.0", values: {` + logValues + `}}]` + staged
	}
	w := newWorld(t, "dev-1", "prod-1").write("base", spec("", "")).settle().write("base", spec("broken: true", "")).settle()
	untouched := w.untouched("prod-1")
	w.rollBack("dev-1/dns").settle().write("base", spec("broken: true", "level: debug")).settle()
	w.expect(w.ending(), "EmptyWave")
	untouched()

	// With no later cluster to hold back, the revision passes, but not for that add-on.
	w = newWorld(t, "dev-1").write("base", spec("", "")).settle().write("base", spec("broken: true", "")).settle()
	w.rollBack("dev-1/dns").settle().write("base", spec("broken: true", "level: debug")).settle().join("dev-2").settle()
	w.expect(w.versions(), "dev-1/dns 1.0.0 r1, dev-1/logs 1.0.0 r3, dev-2/dns 1.0.0 r1, dev-2/logs 1.0.0 r3")
}

func TestANewRevisionReplacesTheRolloutOfTheLast(t *testing.T) {
	w := newWorld(t, "dev-1", "prod-1").write("base", dns("1.0.0", "")+staged).settle().write("base", dns("1.1.0", "")+approved).settle()
	w.join("dev-2").join("prod-2").settle()
	w.expect(w.versions(), "dev-1/dns 1.1.0 r2, dev-2/dns 1.1.0 r2, prod-1/dns 1.0.0 r1, prod-2/dns 1.0.0 r1")
	w.write("base", dns("1.2.0", "")+staged).settle()
	w.expect(string(w.rollouts[1].Status.Outcome)+" "+w.standing("base"), "Aborted AllCurrent")

	w.rollouts = nil
	if w.settle(); len(w.rollouts) > 0 {
		t.Errorf("a rollout that was deleted is started again")
	}
	w.join("prod-3").settle()
	if pin := w.pins["prod-3/dns"]; pin == nil || pin.Spec.DesiredVersion != "1.2.0" {
		t.Errorf("once the rollouts are deleted, the pins are %s", w.versions())
	}
}

func TestAMissingLabelBlocksAndALaterOneOnlyPutsTheClusterBehind(t *testing.T) {
	w := newWorld(t, "dev-1", "prod-1")
	delete(w.cluster("prod-1").Labels, "region")
	w.write("base", dns("1.0.0", `zone: "${{ cluster.labels.region }}.example"`)+staged).settle()
	w.expect(w.ending()+w.versions(), "ChecksFailed Failure, prod-1 ExpressionFailed")

	w.cluster("prod-1").Labels["region"] = "us"
	w.start("profile: base").settle()
	untouched := w.untouched("")
	w.cluster("prod-1").Labels["region"] = "ap"
	w.expect(w.settle().standing("base"), "NotAllCurrent, prod-1 Behind")
	untouched()
	w.start("profile: base").settle()
	w.expect(string(w.pins["prod-1/dns"].Spec.Profile.Layers[0].Values.Raw), `{"zone":"ap.example"}`)
}

func TestWhatAPersonRemovedStaysRemoved(t *testing.T) {
	w := newWorld(t, "dev-1", "prod-1", "prod-2").write("base", dns("1.0.0", "")+staged).settle()
	delete(w.pins, "prod-1/dns")
	w.settle().write("base", dns("1.1.0", "")+staged).settle().start("profile: base").settle()
	w.expect(w.standing("base"), "NotAllCurrent, prod-1 Removed")
	w.expect(w.start("profile: base, install: true").settle().standing("base"), "AllCurrent")

	// A cluster that is registered anew is another.
	delete(w.pins, "prod-2/dns")
	w.clusters = w.clusters[:2]
	w.expect(w.join("prod-2").settle().standing("base"), "AllCurrent")
}

func TestOfTwoProfilesTheFirstKeepsThePinUntilTheClusterLeavesIt(t *testing.T) {
	w := newWorld(t, "dev-1", "prod-1").write("eu", "clusters: {labelSelector: {matchLabels: {region: eu}}}, "+dns("1.0.0", "")+", rollout: {}").settle()
	untouched := w.untouched("")
	w.write("all", dns("1.1.0", "")+", rollout: {}").settle()
	for name, other := range map[string]string{"eu": "all", "all": "eu"} {
		if said := conditions.Get(w.profile(name).Status.Conditions, v1alpha1.ConditionOverlapping).Message; !strings.Contains(said, "profile "+other) {
			t.Errorf("%s says %q", name, said)
		}
	}
	w.cluster("prod-1").Labels["region"] = "us"
	w.expect(w.settle().standing("all"), "NotAllCurrent, dev-1 InAnotherProfile, prod-1 Behind")
	untouched()
	w.expect(w.start("profile: all").settle().versions(), "dev-1/dns 1.0.0 r1, prod-1/dns 1.1.0 r1")
}

func TestClustersJoinAtTheirWavesPaceAndInTheirWindows(t *testing.T) {
	w := newWorld(t, "prod-0").write("base", dns("1.0.0", "")+", rollout: {waves: [{name: all, maxConcurrency: 2}]}").settle()
	w.join("prod-1").join("prod-2").join("prod-3").join("prod-4").join("prod-5")
	w.silent["prod-1"] = true
	freeze := pintest.Typed[v1alpha1.MaintenanceSchedule](t,
		`metadata: {name: freeze}, spec: {clusters: {matchers: [{value: prod-2}]}, maintenanceExclusions: [{name: spring, startTime: "2027-01-01T00:00:00Z", endTime: "2027-04-01T00:00:00Z"}]}`)
	w.schedules = []*calendar.Schedule{calendar.Compile(&freeze[0], w.now)}
	w.decide().decide()
	w.expect(w.versions(), "prod-0/dns 1.0.0 r1, prod-3/dns 1.0.0 r1, prod-4/dns 1.0.0 r1")
	w.expect(w.settle().standing("base"), "NotAllCurrent, prod-1 AgentSilent, prod-2 Excluded")
	w.silent["prod-1"], w.now = false, w.now.Add(30*24*time.Hour)
	w.expect(w.settle().standing("base"), "AllCurrent")
}

func TestARestoredOrRebuiltHubMovesNothing(t *testing.T) {
	w := newWorld(t, "dev-1", "prod-1", "prod-2").write("base", dns("1.1.0", "")+staged).settle()
	w.edit("prod-1/dns", pinnedTo("1.0.0")).edit("prod-2/dns", pinnedTo("1.2.0")).settle()
	restarts := asJSON(w.restarts)

	w.profiles, w.rollouts = nil, nil
	w.write("base", dns("1.3.0", "")+staged).profile("base").Labels = map[string]string{v1alpha1.VeleroRestoreLabel: "night"}
	if w.settle(); len(w.rollouts) > 0 {
		t.Fatal("a restored profile has started a rollout")
	}

	for key, pin := range w.pins {
		w.unpinned[pin.Namespace] = []v1alpha1.UnpinnedAddOn{{AddOn: "dns", Version: pin.Spec.DesiredVersion}}
		delete(w.pins, key)
	}
	w.profiles = nil
	w.write("base", dns("1.1.0", "")+staged).settle()
	w.expect(w.standing("base"), "NotAllCurrent, prod-2 Differing, prod-1 Behind")
	w.expect(asJSON(w.restarts), restarts)
}

func TestTakingOverPinsThatAreAlreadyRightNeedsNoSlotOrSoak(t *testing.T) {
	w := newWorld(t, "prod-1", "prod-2", "prod-3").start(`targets: [{addOn: dns, version: "1.0.0"}], install: true, clusters: {all: true}`).settle()
	w.now = w.now.Add(2 * time.Hour)
	restarts := asJSON(w.restarts)
	w.write("base", dns("1.0.0", "")+", rollout: {waves: [{name: all, soak: 1h}]}").decide()
	w.expect(w.versions(), "prod-1/dns 1.0.0 r1, prod-2/dns 1.0.0 r1, prod-3/dns 1.0.0 r1")
	w.expect(w.settle().ending()+asJSON(w.restarts), "Completed Success"+restarts)
}

func TestAnAbortGivesBackSettingsThatHaveNotStarted(t *testing.T) {
	w := newWorld(t, "dev-1").write("base", dns("1.0.0", "")).start("profile: base").settle()
	before := asJSON(w.pins["dev-1/dns"].Spec)
	w.write("base", dns("1.0.0", "level: debug")).start("profile: base").decide()
	pin := w.pins["dev-1/dns"]
	pin.Status.ObservedGeneration, pin.Status.State, pin.Status.StartedAt = pin.Generation, v1alpha1.StatePending, nil
	w.last().Spec.Aborted = true
	w.expect(asJSON(w.decide().pins["dev-1/dns"].Spec), before)
}

func TestAPlainRolloutSuppliesValuesAndUninstalls(t *testing.T) {
	w := newWorld(t, "dev-1", "prod-1", "prod-2").start(`targets: [{addOn: dns, version: "1.0.0", values: {image: {tag: a}, old: 1}}], install: true, clusters: {all: true}`).settle()
	w.edit("prod-1/dns", func(pin *v1alpha1.AddOnPin) {
		pin.Spec.Values = &runtime.RawExtension{Raw: []byte(`{"image":{"tag":"a"},"old":1,"own":2}`)}
	}).settle()
	before := asJSON(w.pins["prod-1/dns"].Spec)
	w.expect(w.start(`targets: [{addOn: dns, version: "1.1.0"}], clusters: {matchers: [{value: dev-1}]}`).settle().ending(), "ChecksFailed Failure, dev-1 StaleValues")

	const upgrade = `targets: [{addOn: dns, version: "1.1.0", values: {image: {tag: b}}, unset: [old]}], clusters: {all: true}`
	w.start(upgrade).settle()
	w.expect(string(w.pins["prod-1/dns"].Spec.Values.Raw), `{"image":{"tag":"b"},"own":2}`)
	w.expect(asJSON(w.undo().settle().pins["prod-1/dns"].Spec), before)
	untouched := w.start(upgrade).settle().untouched("")
	w.start(upgrade).settle()
	untouched()

	// Values that someone rolls back during their soak have not passed.
	w.start(`targets: [{addOn: dns, values: {level: debug}}], clusters: {all: true}, waves: [{name: dev, clusters: {matchers: [{value: dev-1}]}, soak: 1h}, {name: prod}]`).settle()
	w.expect(w.rollBack("dev-1/dns").settle().ending(), "EmptyWave, dev-1 Superseded")
	w.last().Spec.Aborted = true

	w.settle().edit("prod-2/dns", func(pin *v1alpha1.AddOnPin) { pin.Spec.Hold = &v1alpha1.Hold{Reason: "audit"} }).settle()
	w.start(`targets: [{addOn: dns, uninstall: true}], clusters: {all: true}, ` + devFirst).decide().decide()
	deleted := func(key string) bool { return w.pins[key].DeletionTimestamp != (*metav1.Time)(nil) }
	if got := []bool{deleted("dev-1/dns"), deleted("prod-1/dns")}; !slices.Equal(got, []bool{true, false}) {
		t.Fatalf("in the first wave, deleted are %v", got)
	}
	w.expect(w.settle().ending()+"; "+w.versions(), "Completed Partial, prod-2 Held; prod-2/dns 1.1.0")
	if _, err := waves.UndoSpec(w.last()); err == nil || w.last().Status.Clusters.Succeeded != 2 {
		t.Errorf("an uninstall can be undone (%v), or counts %v", err, w.last().Status.Clusters)
	}
}

// dnsAndLogs is the list of two add-ons, each given without its name and braces.
func dnsAndLogs(dns, logs string) string {
	return `addOns: [{name: dns, ` + dns + `}, {name: logs, ` + logs + `}]`
}

const v100, v110 = `version: "1.0.0"`, `version: "1.1.0"`

func TestAnOverrideThatFailedIsNotVouchedForByACanaryWithoutIt(t *testing.T) {
	const brokenInUS = v100 + `, overrides: [{name: us, clusters: {matchers: [{value: ".*-us.*", isRegex: true}]}, values: {broken: true}}]`
	for _, prod := range []string{"prod-us", "prod-eu"} {
		w := newWorld(t, "dev-eu", "dev-us", prod).write("base", dnsAndLogs(v100, v100)+staged).settle().write("base", dnsAndLogs(brokenInUS, v100)+staged).settle()
		untouched := w.untouched(prod + "/dns")
		w.rollBack("dev-us/dns").settle().write("base", dnsAndLogs(brokenInUS, v110)+staged).settle()
		w.expect(w.ending(), map[string]string{"prod-us": "EmptyWave", "prod-eu": "Completed Success"}[prod])
		untouched()
		w.expect(string(w.join("prod-us2").settle().pins["prod-us2/dns"].Status.State), "Succeeded")
	}
}

func TestAnAddOnThatComesBackWaitsForARolloutAndRespectsEarlierRemovals(t *testing.T) {
	w := newWorld(t, "dev-1", "dev-2").write("base", dnsAndLogs(v100, v100)).start("profile: base").settle()
	delete(w.pins, "dev-2/logs")
	w.settle().write("base", dns("1.0.0", "")).settle().start(`targets: [{addOn: logs, uninstall: true}], clusters: {all: true}`).settle()
	w.write("base", dnsAndLogs(v100, v110)).settle()
	w.expect(w.versions(), "dev-1/dns 1.0.0 r1, dev-2/dns 1.0.0 r1")
	w.expect(w.start("profile: base").settle().standing("base"), "NotAllCurrent, dev-2 Removed")
}

func TestDeletingRolloutsAfterAnEditOfTheWavesStartsNone(t *testing.T) {
	w := newWorld(t, "dev-1", "prod-1").write("base", dns("1.0.0", "")+staged).settle().write("base", dns("1.1.0", "")+staged).settle()
	untouched := w.write("base", dns("1.1.0", "")+approved).settle().undo().settle().untouched("")
	w.rollouts = nil
	w.settle()
	untouched()
}

func TestARebuiltHubAdoptsBehindADifferingCanaryAndLeavesALateClusterAlone(t *testing.T) {
	w := newWorld(t, "dev-1", "prod-1")
	for cluster, v := range map[string]v1alpha1.Version{"dev-1": "1.2.0", "dev-2": "1.0.0", "prod-1": "1.1.0"} {
		w.unpinned[cluster] = []v1alpha1.UnpinnedAddOn{{AddOn: "dns", Version: v}}
	}
	w.write("base", dns("1.1.0", "")+staged).settle()
	w.expect(w.versions(), "dev-1/dns 1.2.0 r1, prod-1/dns 1.1.0 r1")

	w.pins, w.profiles, w.unpinned["dev-1"] = map[string]*v1alpha1.AddOnPin{}, nil, nil
	w.write("base", dns("1.1.0", "")+approved).settle().join("dev-2").settle().last().Spec.ApprovedWaves = []string{"prod"}
	w.expect(w.settle().versions(), "dev-1/dns 1.1.0 r1, dev-2/dns 1.0.0 r1, prod-1/dns 1.1.0 r1")
}

func TestARevertOfAnOverriddenImageAndAnUndoOfAnUndoGoThrough(t *testing.T) {
	first := dns("1.0.0", "image: {tag: 1.0.0-fips}") + staged
	w := newWorld(t, "dev-1").write("base", first).settle()
	w.write("base", `addOns: [{name: dns, version: "1.1.0", valuesFor: "1.1.0", values: {image: {tag: 1.1.0-fips}}}]`+staged).settle()
	w.expect(w.undo().settle().undo().settle().versions(), "dev-1/dns 1.1.0 r2")
	w.expect(w.write("base", first).settle().versions(), "dev-1/dns 1.0.0 r3")
}

func TestAJoinerDoesNotGetAnUndoneChangeFromALaterRevision(t *testing.T) {
	w := newWorld(t, "dev-1").write("base", dnsAndLogs(v100, v100)+", rollout: {}").settle()
	w.write("base", dnsAndLogs(v110, v100)+", rollout: {}").settle().write("base", dnsAndLogs(v110, v110)+", rollout: {}").settle()
	w.rollouts[1], w.rollouts[2] = w.rollouts[2], w.rollouts[1]
	w.undo().settle().join("dev-2").settle()
	w.expect(w.versions(), "dev-1/dns 1.0.0 r1, dev-1/logs 1.1.0 r3, dev-2/dns 1.0.0 r1, dev-2/logs 1.1.0 r3")
}

func TestAVetoedClusterJoinsWhenTheVetoLapses(t *testing.T) {
	w := newWorld(t, "prod-0").write("base", dns("1.0.0", "")+", rollout: {waves: [{name: all, maxConcurrency: 1}]}").settle()
	w.join("prod-1").join("prod-2")
	w.vetoes = map[string]*v1alpha1.Veto{"prod-1": {Reason: "fitting out", Until: new(metav1.NewTime(w.now.Add(24 * time.Hour)))}}
	w.expect(w.settle().standing("base"), "NotAllCurrent, prod-1 Vetoed")
	w.now = w.now.Add(24 * time.Hour)
	w.expect(w.settle().standing("base"), "AllCurrent")
}
