// Package metric judges PromQL results against their limits, for a wave's gates and for a
// release's verification alike. It is pure: internal/promquery asks the server.
package metric

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Reading is a query's result at one time.
type Reading struct {
	At    time.Time
	Value float64
	// Problem says why there is no value, if so.
	Problem string
}

// String gives the value, or why there is none.
func (r Reading) String() string { return cmp.Or(r.Problem, number(r.Value)) }

func number(v float64) string { return strconv.FormatFloat(v, 'g', 6, 64) }

// Judge says what a reading shows.
func Judge(m *v1alpha1.Metric, r Reading) v1alpha1.Verdict {
	switch {
	case r.Problem != "" || math.IsNaN(r.Value):
		return v1alpha1.VerdictUnknown
	case (m.Min != nil && r.Value < *m.Min) || (m.Max != nil && r.Value > *m.Max):
		return v1alpha1.VerdictFailing
	default:
		return v1alpha1.VerdictPassing
	}
}

// Limit gives a metric's limits in words.
func Limit(m *v1alpha1.Metric) string {
	switch {
	case m.Min != nil && m.Max != nil:
		return "from " + number(*m.Min) + " to " + number(*m.Max)
	case m.Min != nil:
		return "at least " + number(*m.Min)
	case m.Max != nil:
		return "at most " + number(*m.Max)
	default:
		return "anything"
	}
}

// Explain says in a sentence what a reading of a metric shows.
func Explain(m *v1alpha1.Metric, r Reading) string {
	if Judge(m, r) == v1alpha1.VerdictUnknown {
		return fmt.Sprintf("the metric %s has no value: %s", m.Name, r)
	}
	return fmt.Sprintf("the metric %s was %s at %s, and must be %s", m.Name, r, r.At.UTC().Format(time.RFC3339), Limit(m))
}

// Track is what the readings of one metric have shown over a stretch of time. The zero value has none.
type Track struct {
	// Latest is the last reading or, if one has been outside the limits, that one.
	Latest Reading
	// UnknownSince is since when each look has found no value; zero if the last found one.
	UnknownSince time.Time
}

// With returns the track after one look, whose readings are in order. Any of them may
// fail the track for good, and only the last says whether the metric has a value now.
func (t Track) With(m *v1alpha1.Metric, readings []Reading) Track {
	for _, r := range readings {
		if t.Latest.At.IsZero() || Judge(m, t.Latest) != v1alpha1.VerdictFailing {
			t.Latest = r
		}
	}
	if Judge(m, t.Latest) == v1alpha1.VerdictUnknown {
		t.UnknownSince = cmp.Or(t.UnknownSince, t.Latest.At)
	} else {
		t.UnknownSince = time.Time{}
	}
	return t
}

// Probe is a metric that is to be watched for one cluster.
type Probe struct {
	Cluster string
	Metric  *v1alpha1.Metric
	// Query is the metric's, with its expressions worked out.
	Query string
	// From is where the readings begin, and Until when one is first due that can pass.
	From, Until time.Time
}

// ProbeKey identifies a probe in a rollout. If a soak starts again, its probe is another.
type ProbeKey struct {
	Cluster, Metric, Query string
	From                   int64
}

// Key returns the probe's.
func (p Probe) Key() ProbeKey {
	return ProbeKey{Cluster: p.Cluster, Metric: p.Metric.Name, Query: p.Query, From: p.From.Unix()}
}
