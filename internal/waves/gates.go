package waves

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/expr"
	"github.com/pinion-fleet/pinion/internal/metric"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// The bits of status.gatedClusters.
const (
	gatesPassed = iota
	gateFailed
	gateBits
)

// gating is how a cluster stands at its wave's gates.
type gating struct {
	// passed and failed are final, and are recorded.
	passed, failed bool
	// probes are those that it still needs.
	probes []metric.Probe
	// readings are by the gate's name.
	readings map[string]v1alpha1.GateReading
}

// gateQueries compiles the queries of each wave's gates. Admission has checked them, and Snapshot.Problem says so otherwise.
func gateQueries(waves []v1alpha1.Wave) (queries [][]metric.Query) {
	queries = make([][]metric.Query, len(waves))
	for w := range waves {
		for _, gate := range waves[w].Gates {
			query, _ := metric.ParseQuery(gate.Query)
			queries[w] = append(queries[w], query)
		}
	}
	return queries
}

// refuseQueries says why one of the gates of a cluster's wave has no query for it, or returns nil.
func refuseQueries(f *facts, m *member) *policy.Refusal {
	for g, query := range f.queries[m.wave] {
		if _, err := query.For(expr.ClusterOf(m.Object)); err != nil {
			return policy.Refuse(v1alpha1.ReasonExpressionFailed, "the gate %s: %v", f.waves[m.wave].Gates[g].Name, err)
		}
	}
	return nil
}

// applyGates amends the assessment of a cluster that has started, or had no need to. One that had no need
// is judged on the soak's length before its wave began: a version that an earlier rollout left there proves nothing by being ready.
func applyGates(f *facts, m *member) {
	wave := &f.waves[m.wave]
	switch {
	case len(wave.Gates) == 0 || m.standing == leftOut:
		return
	case f.gated.Has(m.Name, gateFailed):
		m.assessment, m.gates.failed = assessment{standing: failed, why: earlierGateFailure(f, m)}, true
		return
	case m.standing == failed || m.readySince.IsZero():
		return
	case f.gated.Has(m.Name, gatesPassed):
		m.gates.passed = true
		return
	case m.wave > f.current:
		return
	case f.status.Outcome != "":
		m.standing = inProgress // it has not passed, and no longer will
		return
	}

	from := m.readySince
	if began := f.status.Waves[m.wave].StartedAt; began != nil {
		from = calendar.Later(from, began.Add(-soakOf(*wave)))
	} else {
		m.standing = inProgress
		return
	}
	held, failure := readGates(f, m, from)
	switch {
	case failure != nil:
		m.assessment, m.gates.failed, m.gates.probes = assessment{standing: failed, why: failure}, true, nil
	case held || m.standing == inProgress:
		m.standing, m.busy = inProgress, len(m.claimed) > 0
		m.wake = calendar.Sooner(m.wake, calendar.Later(from.Add(soakOf(*wave)), f.now.Add(leasePoll)))
	default:
		m.gates.passed, m.gates.probes = true, nil
	}
}

// readGates notes a cluster's probes and readings. It reports whether a gate has yet to pass, or why one has failed.
func readGates(f *facts, m *member, from time.Time) (held bool, failure *policy.Refusal) {
	wave, inputs := &f.waves[m.wave], expr.ClusterOf(m.Object)
	m.gates.readings = map[string]v1alpha1.GateReading{}
	for g := range wave.Gates {
		gate := &wave.Gates[g]
		query, err := f.queries[m.wave][g].For(inputs)
		if err != nil {
			return false, policy.Refuse(v1alpha1.ReasonExpressionFailed, "the gate %s: %v", gate.Name, err)
		}
		probe := metric.Probe{Cluster: m.Name, Metric: gate, Query: query, From: from, Until: from.Add(soakOf(*wave))}
		m.gates.probes = append(m.gates.probes, probe)
		track, read := f.Tracks[probe.Key()]
		if !read {
			held = true
			continue
		}

		verdict := metric.Judge(gate, track.Latest)
		m.gates.readings[gate.Name] = v1alpha1.GateReading{Cluster: m.Name, Verdict: verdict, Result: track.Latest.String(), At: conditions.Time(track.Latest.At)}
		switch patience := m.timeout(); {
		case verdict == v1alpha1.VerdictFailing:
			failure = policy.Refuse(v1alpha1.ReasonMetricFailed, "%s", metric.Explain(gate, track.Latest))
		case track.LongestGap.Length >= patience:
			gap := track.LongestGap.Last
			m.gates.readings[gate.Name] = v1alpha1.GateReading{Cluster: m.Name, Verdict: v1alpha1.VerdictUnknown, Result: gap.String(), At: conditions.Time(gap.At)}
			failure = cmp.Or(failure, policy.Refuse(v1alpha1.ReasonMetricUnknown, "for %s of the soak, %s", patience, metric.Explain(gate, gap)))
		case verdict == v1alpha1.VerdictUnknown || track.Latest.At.Before(probe.Until):
			held = true
		}
	}
	return held, failure
}

// timeout returns the longest of those of the cluster's pins.
func (m *member) timeout() (longest time.Duration) {
	for _, one := range slices.Concat(m.claimed, m.alreadyAtTarget) {
		longest = max(longest, policy.Timeout(&one.pin.Spec))
	}
	return longest
}

// earlierGateFailure returns the cause that an earlier decision noted, if the status has had room for it.
func earlierGateFailure(f *facts, m *member) *policy.Refusal {
	if i := slices.IndexFunc(f.status.Failed, func(note v1alpha1.ClusterNote) bool { return note.Cluster == m.Name }); i >= 0 {
		return &policy.Refusal{Reason: f.status.Failed[i].Reason, Message: f.status.Failed[i].Message}
	}
	return policy.Refuse(v1alpha1.ReasonMetricFailed, "it has failed a gate of its wave")
}

// noteGates returns status.gatedClusters with the latest verdicts, and the probes that are still needed.
func noteGates(f *facts, members []member) (gated []byte, probes []metric.Probe) {
	set := maps.Clone(f.gated)
	for i := range members {
		switch m := &members[i]; {
		case m.gates.failed:
			set.Add(m.Name, gateFailed)
		case m.gates.passed:
			set.Add(m.Name, gatesPassed)
		case len(m.moves) > 0 && len(set) > 0:
			// What it passed with is not what it will run.
			set.Remove(m.Name, gatesPassed)
		default:
			probes = append(probes, m.gates.probes...)
		}
	}
	return set.Encode(gateBits), probes
}

var verdictOrder = []v1alpha1.Verdict{v1alpha1.VerdictFailing, v1alpha1.VerdictUnknown, v1alpha1.VerdictPassing}

// gateStatuses returns status.gates with the latest readings. A cluster that has left its gates keeps its last.
func gateStatuses(f *facts, members []member) (statuses []v1alpha1.GateStatus) {
	for w, wave := range f.waves {
		for g := range wave.Gates {
			status := v1alpha1.GateStatus{Wave: wave.Name, Name: wave.Gates[g].Name, Limit: metric.Limit(&wave.Gates[g])}
			readings := map[string]v1alpha1.GateReading{}
			if i := slices.IndexFunc(f.status.Gates, func(s v1alpha1.GateStatus) bool { return s.Wave == status.Wave && s.Name == status.Name }); i >= 0 {
				for _, reading := range f.status.Gates[i].Readings {
					readings[reading.Cluster] = reading
				}
			}
			for i := range members {
				if reading, read := members[i].gates.readings[status.Name]; read && members[i].wave == w {
					readings[reading.Cluster] = reading
				}
			}
			status.Readings = slices.SortedFunc(maps.Values(readings), func(a, b v1alpha1.GateReading) int {
				return cmp.Or(cmp.Compare(slices.Index(verdictOrder, a.Verdict), slices.Index(verdictOrder, b.Verdict)), cmp.Compare(a.Cluster, b.Cluster))
			})
			if status.Readings = status.Readings[:min(len(readings), v1alpha1.MaxGateReadings)]; len(readings) > 0 {
				statuses = append(statuses, status)
			}
		}
	}
	return statuses
}

// withoutMereValues returns the stored status in place of a new one that differs from it only in the values of readings.
func withoutMereValues(status, stored v1alpha1.AddOnRolloutStatus) v1alpha1.AddOnRolloutStatus {
	sameVerdicts := slices.EqualFunc(status.Gates, stored.Gates, func(a, b v1alpha1.GateStatus) bool {
		return slices.EqualFunc(a.Readings, b.Readings, func(a, b v1alpha1.GateReading) bool { return a.Cluster == b.Cluster && a.Verdict == b.Verdict })
	})
	rest := status
	if rest.Gates = stored.Gates; len(stored.Gates) > 0 && sameVerdicts && equality.Semantic.DeepEqual(rest, stored) {
		return rest
	}
	return status
}

// unknownGate returns the progress of a wave one of whose gates has no value for a soaking cluster, or nil.
func unknownGate(members []member, wave *v1alpha1.Wave) *progress {
	for _, gate := range wave.Gates {
		var clusters []string
		for i := range members {
			if m := &members[i]; m.standing == inProgress && m.gates.readings[gate.Name].Verdict == v1alpha1.VerdictUnknown {
				clusters = append(clusters, m.Name)
			}
		}
		if len(clusters) > 0 {
			return new(running(v1alpha1.ReasonWaitingForMetric, "in wave %s, the gate %s has no value for %s. status.gates says why", wave.Name, gate.Name, nameSome(clusters)))
		}
	}
	return nil
}
