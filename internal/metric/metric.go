// Package metric judges PromQL results against their limits, for a wave's gates and for a
// release's verification alike. It is pure: internal/promquery asks the server.
package metric

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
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
	// UnknownSince is since when there has been no value; zero if the last reading had one.
	UnknownSince time.Time
	LongestGap   Gap
}

// Gap is a stretch of readings with no value.
type Gap struct {
	Length time.Duration
	Last   Reading
}

// With returns the track after one look, whose readings are in order. Any of them may fail the track
// for good. They may begin before the last look's, if the server did not answer that.
func (t Track) With(m *v1alpha1.Metric, readings []Reading) Track {
	for _, r := range readings {
		if !t.Latest.At.IsZero() && Judge(m, t.Latest) == v1alpha1.VerdictFailing {
			break
		}
		if t.Latest = r; Judge(m, r) != v1alpha1.VerdictUnknown {
			t.UnknownSince = time.Time{}
			continue
		}
		t.UnknownSince = calendar.Sooner(t.UnknownSince, r.At)
		if length := r.At.Sub(t.UnknownSince); length > t.LongestGap.Length {
			t.LongestGap = Gap{Length: length, Last: r}
		}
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

// Needed returns the readings up to the first that passes at the end of the soak, and reports whether there is one. Later ones do not count.
func (p Probe) Needed(readings []Reading) (_ []Reading, last bool) {
	if i := slices.IndexFunc(readings, func(r Reading) bool { return !r.At.Before(p.Until) && Judge(p.Metric, r) == v1alpha1.VerdictPassing }); i >= 0 {
		return readings[:i+1], true
	}
	return readings, false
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
