package rollout

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/instant"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// Survey is the fleet as a reader outside the controller has it.
type Survey struct {
	// Clusters are in order of name.
	Clusters  []Cluster
	Decided   Decisions
	Schedules []*calendar.Schedule
	// AddOns has every add-on that has a release.
	AddOns map[string]AddOn
}

// Cluster is a managed cluster and its pins.
type Cluster struct {
	Name       string
	Kubernetes string
	Labels     map[string]string
	Pins       []*v1alpha1.AddOnPin
}

// AddOn is an add-on's releases and settings.
type AddOn struct {
	Offer   policy.ReleaseSet
	Catalog v1alpha1.AddOnCatalogSpec
}

// Forecast returns the first of the changes that a rollout has yet to start. It
// is not in a running rollout's status, which would then change with the clock.
func Forecast(rollout *v1alpha1.AddOnRollout, survey Survey, now time.Time) []v1alpha1.Forecast {
	pins := map[string][]*v1alpha1.AddOnPin{}
	s := snapshot{rollout: rollout, decided: survey.Decided, offers: map[string]policy.ReleaseSet{}, outlook: &surveyOutlook{
		timetable: timetable{rollout, survey.Schedules}, addOns: survey.AddOns, pins: pins, known: map[string]verdict{},
	}}
	for _, target := range rollout.Spec.Targets {
		s.recommended = append(s.recommended, recommendations(target, survey.AddOns[target.AddOn].Catalog)...)
		s.offers[target.AddOn] = survey.AddOns[target.AddOn].Offer
	}
	for _, c := range survey.Clusters {
		pins[c.Name] = c.Pins
		own := cluster{name: c.Name, kubernetes: c.Kubernetes, labels: c.Labels, lastHeard: now, pins: make([]claimedPin, len(rollout.Spec.Targets))}
		for _, pin := range c.Pins {
			if t := slices.IndexFunc(rollout.Spec.Targets, func(t v1alpha1.RolloutTarget) bool { return t.AddOn == pin.Name }); t >= 0 {
				own.place(t, pin)
			}
		}
		s.clusters = append(s.clusters, own)
	}
	r := newRun(s, now)
	r.status.UndoneUID = string(r.undoneUID())
	if r.status.TriggeredAt == nil {
		r.status.Recommended = s.recommended
	}
	r.findWave()
	r.muster()
	r.status.Forecast = nil
	r.forecast()
	return r.status.Forecast
}

// surveyOutlook knows the paths, and of the clusters' own checks what the rollout's status says.
type surveyOutlook struct {
	timetable
	addOns map[string]AddOn
	pins   map[string][]*v1alpha1.AddOnPin
	known  map[string]verdict
}

func (o *surveyOutlook) releasesOf(addOn string) policy.ReleaseSet { return o.addOns[addOn].Offer }

func (o *surveyOutlook) verdict(m *member) verdict {
	v, ok := o.known[m.name]
	if ok {
		return v
	}
	if i := slices.IndexFunc(o.rollout.Status.LeftOut, func(n v1alpha1.ClusterNote) bool { return n.Cluster == m.name }); i >= 0 {
		v.refusal = &policy.Refusal{Reason: o.rollout.Status.LeftOut[i].Reason}
	}
	together := map[string]v1alpha1.Version{}
	for _, one := range m.moves {
		together[one.addOn] = one.to
	}
	for _, one := range m.moves {
		pin := one.edited(m.name, o.rollout)
		path, refusal := plan.Check(plan.Proposal{
			Input:  plan.Input{Pin: pin, ClusterAndCatalog: plan.ClusterAndCatalog{Releases: o.releasesOf(one.addOn), Kubernetes: m.kubernetes, Catalog: o.addOns[one.addOn].Catalog}},
			Stored: one.pin, Neighbours: plan.SettledNeighbours(one.addOn, o.pins[m.name], together, o.releasesOf),
		})
		entry := v1alpha1.Forecast{Cluster: m.name, AddOn: one.addOn, FromVersion: pin.Status.CurrentVersion, Hops: path.Versions()}
		v.refusal, v.forecast = cmp.Or(v.refusal, refusal), append(v.forecast, entry)
	}
	o.known[m.name] = v
	return v
}

// turn is a cluster's place in a forecast.
type turn struct {
	*member
	// starts is zero for a cluster that would not.
	starts time.Time
	// after is how many clusters must pass first.
	after int
}

// slot is a place in a wave, which is free from a time on, once so many more clusters have passed.
type slot struct {
	free  time.Time
	after int
}

// forecast plays the waves through, as if steps and approvals took no time and no cluster failed.
func (r *run) forecast() {
	begins := r.now
	if start := r.rollout.Spec.StartTime; start != nil {
		begins = instant.Later(begins, start.Time)
	}
	passed, played := r.passed(), 0
	for w := range r.waves {
		wave := &r.waves[w]
		size, busy, turns, never := r.queueOf(w, begins)
		idle := min(r.slots(wave, size, passed+played)-len(busy), len(turns))
		slots := slices.Repeat([]slot{{after: played}}, max(idle, 0))
		// pass frees a cluster's slot, and in a slow start adds another. slots stays in order of time.
		pass := func(at time.Time) {
			played++
			begins = instant.Later(begins, at)
			freed := []slot{{at, played}}
			if r.rollout.Spec.SlowStart(wave) {
				freed = append(freed, freed[0])
			}
			slots = slices.Insert(slots, sort.Search(len(slots), func(i int) bool { return slots[i].free.After(at) }), freed...)
		}
		for _, at := range busy {
			pass(at)
		}
		// A wave that has more clusters under way than slots starts none until it has fewer.
		slots = slots[max(min(-idle, len(slots)-1), 0):]
		for i := range turns {
			t, next := &turns[i], slots[0]
			t.starts, t.after, slots = r.opening(t.member, instant.Later(t.starts, next.free)), next.after, slots[1:]
			pass(t.starts.Add(soakOf(*wave)))
		}
		for _, t := range slices.Concat(turns, never) {
			r.addForecast(wave.Name, t)
		}
	}
}

// queueOf sorts a wave's clusters for a forecast: when those under way give up their
// slots, those that would start, in the order of their openings, and those that would not.
func (r *run) queueOf(w int, begins time.Time) (size int, busy []time.Time, turns, never []turn) {
	for i := range r.all {
		m := &r.all[i]
		if m.wave != w || m.uninvolved() {
			continue
		}
		size++
		if m.busy {
			busy = append(busy, r.slotFree(m, soakOf(r.waves[w])))
		} else if len(m.moves) > 0 {
			if opens := r.opening(m, begins); m.standing == waiting && !m.silent && !opens.IsZero() {
				turns = append(turns, turn{member: m, starts: opens})
			} else if m.standing == waiting || r.verdict(m).refusal == m.why {
				never = append(never, turn{member: m})
			}
		}
	}
	slices.SortFunc(busy, time.Time.Compare)
	slices.SortStableFunc(turns, func(a, b turn) int { return a.starts.Compare(b.starts) })
	return size, busy, turns, never
}

func (r *run) addForecast(wave string, t turn) {
	for _, entry := range r.verdict(t.member).forecast {
		entry.Wave = wave
		if !t.starts.IsZero() {
			entry.ExpectedStart, entry.AfterClusters = new(conditions.Time(t.starts)), int32(t.after)
		}
		if len(r.status.Forecast) < v1alpha1.MaxForecast {
			r.status.Forecast = append(r.status.Forecast, entry)
		}
	}
}

// slotFree returns when a cluster that has started gives up its slot, if its step takes no more time.
func (r *run) slotFree(m *member, soak time.Duration) time.Time {
	if whole := r.now.Add(soak); m.wake.IsZero() || m.wake.After(whole) {
		return whole
	}
	return m.wake
}
