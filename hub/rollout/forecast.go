package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/instant"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// Survey is the fleet as a reader outside the controller has it.
type Survey struct {
	// Clusters are in order of name.
	Clusters  []Cluster
	Decided   Decisions
	Schedules []*calendar.Schedule
	// AddOns has each of the rollout's targets.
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
	Offer   policy.Offer
	Catalog v1alpha1.AddOnCatalogSpec
}

// Forecast returns the first of the changes that a rollout has yet to start. It
// is not in a running rollout's status, which would then change with the clock.
func Forecast(rollout *v1alpha1.AddOnRollout, survey Survey, now time.Time) []v1alpha1.Forecast {
	s := snapshot{rollout: rollout, decided: survey.Decided, outlook: &surveyOutlook{
		timetable: timetable{rollout, survey.Schedules}, addOns: survey.AddOns, known: map[string]verdict{},
	}}
	for _, target := range rollout.Spec.Targets {
		s.recommended = append(s.recommended, recommendations(target, survey.AddOns[target.AddOn].Catalog)...)
	}
	for _, c := range survey.Clusters {
		own := cluster{name: c.Name, kubernetes: c.Kubernetes, labels: c.Labels, pins: make([]claimedPin, len(rollout.Spec.Targets))}
		for _, pin := range c.Pins {
			if t := slices.IndexFunc(rollout.Spec.Targets, func(t v1alpha1.RolloutTarget) bool { return t.AddOn == pin.Name }); t >= 0 {
				own.place(t, pin)
			}
		}
		s.clusters = append(s.clusters, own)
	}
	r := newRun(s, now)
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
	known  map[string]verdict
}

func (o *surveyOutlook) verdict(m *member) verdict {
	v, ok := o.known[m.name]
	if ok {
		return v
	}
	if i := slices.IndexFunc(o.rollout.Status.LeftOut, func(n v1alpha1.ClusterNote) bool { return n.Cluster == m.name }); i >= 0 {
		v.refusal = &policy.Refusal{Reason: o.rollout.Status.LeftOut[i].Reason}
	}
	for _, one := range m.moves {
		pin, addOn := one.edited(m.name, o.rollout), o.addOns[one.addOn]
		entry := v1alpha1.Forecast{Cluster: m.name, AddOn: one.addOn, FromVersion: pin.Status.CurrentVersion}
		target, refusal := addOn.Offer.Choose(policy.Move{To: one.to, Current: entry.FromVersion})
		if refusal == nil {
			var path []*v1alpha1.AddOnRelease
			path, refusal = addOn.Offer.Route(policy.Journey{Spec: &pin.Spec, Status: &pin.Status, From: entry.FromVersion, Kubernetes: m.kubernetes, Catalog: addOn.Catalog}, target)
			entry.Hops = policy.Versions(path)
		}
		v.refusal, v.forecast = cmp.Or(v.refusal, refusal), append(v.forecast, entry)
	}
	o.known[m.name] = v
	return v
}

// forecast plays the waves through, as if steps and approvals took no time.
func (r *run) forecast() {
	begins := r.now
	if start := r.rollout.Spec.StartTime; start != nil {
		begins = instant.Later(begins, start.Time)
	}
	for w, wave := range r.waves {
		type turn struct {
			*member
			opens time.Time
		}
		var (
			turns, never []turn
			free         []time.Time // when each slot is
			size         int
		)
		for i := range r.all {
			m := &r.all[i]
			if m.wave != w || m.uninvolved() {
				continue
			}
			if size++; m.busy {
				free = append(free, r.slotFree(m, soakOf(wave)))
			} else if len(m.moves) > 0 {
				if opens := r.opening(m, begins); m.standing == waiting && !m.silent && !opens.IsZero() {
					turns = append(turns, turn{m, opens})
				} else if m.standing == waiting || r.verdict(m).refusal == m.why {
					never = append(never, turn{member: m})
				}
			}
		}
		slices.SortStableFunc(turns, func(a, b turn) int { return a.opens.Compare(b.opens) })
		free = append(free, make([]time.Time, max(min(scaled(wave.MaxConcurrency, size, size, true)-len(free), len(turns)), 1-len(free), 0))...)
		slices.SortFunc(free, time.Time.Compare)
		for i := range turns {
			slot := &free[i%len(free)]
			turns[i].opens = r.opening(turns[i].member, instant.Later(turns[i].opens, *slot))
			*slot = turns[i].opens.Add(soakOf(wave))
		}
		for _, t := range slices.Concat(turns, never) {
			for _, entry := range r.verdict(t.member).forecast {
				if entry.Wave = wave.Name; !t.opens.IsZero() {
					entry.ExpectedStart = new(conditions.Time(t.opens))
				}
				if len(r.status.Forecast) < v1alpha1.MaxForecast {
					r.status.Forecast = append(r.status.Forecast, entry)
				}
			}
		}
		begins = instant.Later(begins, slices.MaxFunc(free, time.Time.Compare))
	}
}

// slotFree returns when a cluster that has started gives up its slot, if its step takes no more time.
func (r *run) slotFree(m *member, soak time.Duration) time.Time {
	if whole := r.now.Add(soak); m.wake.IsZero() || m.wake.After(whole) {
		return whole
	}
	return m.wake
}
