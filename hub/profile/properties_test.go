package profile

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
)

const seeds = 20

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// content is what a random profile has for one add-on.
type content struct {
	version, level, patch string
	prodReplicas          int
	broken                bool
}

func randomContent(random *rand.Rand) content {
	return content{
		version: pick(random, "1.0.0", "1.1.0", "1.2.0"), level: pick(random, "info", "debug"),
		patch: pick(random, "", "a", "b"), prodReplicas: 1 + random.IntN(3),
	}
}

// spell writes the content in one of several ways that give every cluster the same.
func (c content) spell(addOn string, random *rand.Rand) string {
	level := pick(random, c.level, "${{ '"+c.level+"' }}", "${{ cluster.labels.?absent.orValue('"+c.level+"') }}")
	values := fmt.Sprintf(`level: "%s", id: "%s", broken: %t`, level, pick(random, "${{ cluster.name }}", "${{cluster.name + ''}}"), c.broken)
	overrides := fmt.Sprintf(`{name: %s, clusters: {labelSelector: {matchLabels: {stage: prod}}}, values: {replicas: %s}}`,
		pick(random, "prod", "production"), fmt.Sprintf(pick(random, "%d", `"${{ %d }}"`), c.prodReplicas))
	if random.IntN(2) == 0 {
		overrides += `, {name: mars, clusters: {labelSelector: {matchLabels: {region: mars}}}, values: {level: silent}}`
	}
	if random.IntN(2) == 0 {
		values, overrides = "", `{name: everyone, clusters: {all: true}, values: {`+values+`}}, `+overrides
	}
	var patches string
	if c.patch != "" {
		patches = fmt.Sprintf(`{target: {kind: Deployment}, patch: '%s'}`, fmt.Sprintf(pick(random, `metadata: {labels: {x: %s}}`, `{"metadata": {"labels": {"x": "%s"}}}`), c.patch))
	}
	return fmt.Sprintf(`{name: %s, version: "%s", values: {%s}, patches: [%s], overrides: [%s]}`, addOn, pick(random, "", "v")+c.version, values, patches, overrides)
}

func spellProfile(random *rand.Rand, dns, logs content) string {
	return "addOns: [" + dns.spell("dns", random) + ", " + logs.spell("logs", random) + "]"
}

// meddle has people upgrade some pins by hand, give some values of their own, and hide the profile's values on others.
func (w *world) meddle(random *rand.Rand) {
	for _, key := range slices.Sorted(maps.Keys(w.pins)) {
		switch luck := random.IntN(8); {
		case w.pins[key].Namespace == "dev-1": // the canary stays as the profile has it
		case luck == 0:
			w.edit(key, pinnedTo("1.3.0"))
		case luck < 3:
			w.edit(key, func(pin *v1alpha1.AddOnPin) {
				pin.Spec.Values = &runtime.RawExtension{Raw: []byte(pick(random, `{"own":1}`, `{"level":"warn","replicas":9}`))}
			})
		}
	}
	w.settle()
}

func forSeeds(t *testing.T, property func(*testing.T, *rand.Rand)) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { property(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func TestAnEditThatChangesNoClustersTargetRestartsNothing(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		dns, logs := randomContent(random), randomContent(random)
		w := newWorld(t, "dev-1", "dev-2", "prod-1", "prod-2").write("base", spellProfile(random, dns, logs)+staged).settle()
		w.meddle(random)
		untouched := w.untouched("")
		for range 3 {
			w.write("base", spellProfile(random, dns, logs)+staged).settle()
			untouched()
		}

		// A real change restarts exactly the pins whose targets it changes.
		runs, restarts := maps.Clone(w.runs), maps.Clone(w.restarts)
		untouched = w.untouched("/logs")
		w.write("base", spellProfile(random, randomContent(random), logs)+staged).settle()
		untouched()
		for key := range w.pins {
			if changed, restarted := w.runs[key] != runs[key], w.restarts[key] != restarts[key]; changed != restarted {
				t.Errorf("%s: changed is %t, and restarted %t", key, changed, restarted)
			}
		}
		w.expect(string(w.last().Status.Outcome), "Success")
	})
}

func TestAnUndoRestoresEveryPinsTargetExactly(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		first := spellProfile(random, randomContent(random), randomContent(random))
		w := newWorld(t, "dev-1", "dev-2", "prod-1", "prod-2").write("base", first+staged).settle()
		w.meddle(random)
		before := map[string]*v1alpha1.AddOnPin{}
		for key, pin := range w.pins {
			before[key] = pin.DeepCopy()
		}
		runs := asJSON(w.runs)

		dns := randomContent(random)
		dns.level, dns.broken = "trace", random.IntN(3) == 0
		w.write("base", spellProfile(random, dns, randomContent(random))+staged).settle().undo().settle()
		w.expect(w.ending(), "Completed Success")
		w.expect(asJSON(w.runs), runs)
		for key, pin := range w.pins {
			if !policy.SameTarget(new(pin.Spec.Target()), new(before[key].Spec.Target())) || *pin.Spec.Offer != *before[key].Spec.Offer {
				t.Errorf("%s was\n%s\nand is\n%s", key, asJSON(before[key].Spec), asJSON(pin.Spec))
			}
		}
		if got := w.join("prod-3").settle().pins["prod-3/dns"].Spec.Profile.Revision; got != 1 {
			t.Errorf("a cluster that joins gets revision %d, which was undone", got)
		}
	})
}

func TestAJoiningClusterNeverGetsAnUntriedRevision(t *testing.T) {
	joins := 0
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		dns, logs := randomContent(random), randomContent(random)
		w := newWorld(t, "dev-1", "prod-1")
		// ran is judged from the clusters alone: what some cluster of each stage has run.
		ran := map[string]bool{}
		signature := func(pin *v1alpha1.AddOnPin) string {
			releases := releasesOf(pin.Name)
			values := plan.ValuesAt(releases, &pin.Spec, releases.Release(pin.Spec.DesiredVersion))
			delete(values, "id")
			return asJSON([]any{w.cluster(pin.Namespace).Labels["stage"], pin.Name, pin.Spec.DesiredVersion, values, pin.Spec.Profile.Patches})
		}
		w.joined = func(pin *v1alpha1.AddOnPin) {
			if joins++; !ran[signature(pin)] {
				t.Errorf("%s gets %s, which no cluster of its stage has run", keyOf(pin), signature(pin))
			}
		}

		w.write("base", spellProfile(random, dns, logs)+staged)
		for round := range 60 {
			switch luck := random.IntN(14); {
			case luck < 2:
				changed := pick(random, &dns, &logs)
				*changed = randomContent(random)
				changed.broken = random.IntN(3) == 0
				w.write("base", spellProfile(random, dns, logs)+pick(random, staged, staged, approved))
			case luck < 4:
				w.join(fmt.Sprint(pick(random, "dev", "prod"), "-new", round))
			case luck == 4 && len(w.rollouts) > 0 && w.last().Spec.Undo == "":
				w.last().Spec.Aborted = true
			case luck == 5 && len(w.rollouts) > 0 && w.last().Status.State == v1alpha1.RolloutFinished && len(w.last().Status.FromVersions) > 0:
				w.undo()
			}
			for _, pin := range w.pins {
				if !pin.Current() {
					w.report(pin)
				}
				if pin.Status.State == v1alpha1.StateSucceeded {
					ran[signature(pin)] = true
				}
			}
			w.decide()
		}
	})
	if joins < seeds {
		t.Errorf("only %d pins were made for joining clusters, which shows too little", joins)
	}
}
