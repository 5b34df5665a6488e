package metrics

import (
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// maxDuration is beyond belief: the cluster's clock was set during the request.
const maxDuration = 30 * 24 * time.Hour

var (
	operations      = []v1alpha1.Operation{v1alpha1.OperationInstall, v1alpha1.OperationUpgrade, v1alpha1.OperationRollback, v1alpha1.OperationReconfigure, v1alpha1.OperationUninstall}
	outcomes        = []v1alpha1.State{v1alpha1.StateSucceeded, v1alpha1.StateFailed, v1alpha1.StateSuperseded}
	rolloutOutcomes = []v1alpha1.Outcome{v1alpha1.OutcomeSuccess, v1alpha1.OutcomePartial, v1alpha1.OutcomeFailure, v1alpha1.OutcomeAborted}
)

// counters counts what this replica saw end while it led.
type counters struct {
	operations, recoveries, rollouts *prometheus.CounterVec
	durations                        *prometheus.HistogramVec

	mu sync.Mutex // guards addOns, and keeps the vectors in step with it
	// addOns holds the values of the label addon that have series.
	addOns map[string]bool
}

func newCounters() *counters {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	c := &counters{
		operations: counter("pinion_operations_total", "Requests that ended.", "addon", "operation", "outcome"),
		recoveries: counter("pinion_recoveries_total", "Automatic rollbacks that ended.", "addon", "outcome"),
		rollouts:   counter("pinion_rollouts_finished_total", "Rollouts that finished.", "outcome"),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "pinion_operation_duration_seconds",
			Help:    "How long successful requests took, from the start of the first hop to the end of the last.",
			Buckets: []float64{5, 15, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600},
		}, []string{"addon", "operation"}),
		addOns: map[string]bool{},
	}
	for _, outcome := range rolloutOutcomes {
		c.rollouts.WithLabelValues(string(outcome))
	}
	return c
}

// open starts an add-on's series at zero, without which Prometheus could not
// see their first increase. The caller holds mu.
func (c *counters) open(addOn string) {
	if c.addOns[addOn] {
		return
	}
	c.addOns[addOn] = true
	for _, operation := range operations {
		c.durations.WithLabelValues(addOn, string(operation))
		for _, outcome := range outcomes {
			c.operations.WithLabelValues(addOn, string(operation), string(outcome))
		}
	}
	c.recoveries.WithLabelValues(addOn, string(v1alpha1.StateSucceeded))
	c.recoveries.WithLabelValues(addOn, string(v1alpha1.StateFailed))
}

// countPin counts what ended between two sightings of a pin.
func (c *counters) countPin(before, after *v1alpha1.AddOnPin, label func(addOn string) string) {
	requests, recovery := ended(&before.Status, &after.Status)
	if len(requests) == 0 && recovery == "" {
		return
	}
	addOn := label(after.Name)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open(addOn)
	for _, request := range requests {
		c.operations.WithLabelValues(addOn, string(request.Operation), string(request.State)).Inc()
		if took, known := duration(request); known {
			c.durations.WithLabelValues(addOn, string(request.Operation)).Observe(took.Seconds())
		}
	}
	if recovery != "" {
		c.recoveries.WithLabelValues(addOn, string(recovery)).Inc()
	}
}

// ended returns the requests that ended between two statuses, and the outcome
// of a recovery that did.
func ended(before, after *v1alpha1.AddOnPinStatus) (requests []v1alpha1.HistoryEntry, recovery v1alpha1.State) {
	if len(after.History) == 0 || before.ObservedGeneration < 1 {
		// A first status has ended nothing, unless it is the past from a backup.
		return nil, ""
	}
	for _, entry := range after.History {
		neverBegan := entry.State == v1alpha1.StateSuperseded && entry.StartedAt == nil
		if entry.State.Final() && !neverBegan && !slices.ContainsFunc(before.History, func(was v1alpha1.HistoryEntry) bool {
			return was.Attempt == entry.Attempt && was.State.Final()
		}) {
			requests = append(requests, entry)
		}
	}
	// A status hides its recovery while an edit is refused, so one that merely reappears is not new.
	if r := after.Recovery; r != nil && (r.State == v1alpha1.StateSucceeded || r.State == v1alpha1.StateFailed) &&
		(before.Recovery.Running() || (len(requests) > 0 && requests[0].Attempt == after.History[0].Attempt)) {
		recovery = r.State
	}
	return requests, recovery
}

// duration returns how long a successful request took. Both of its times are
// from the cluster's clock, so an offset from the hub's cancels out.
func duration(request v1alpha1.HistoryEntry) (took time.Duration, known bool) {
	if request.State != v1alpha1.StateSucceeded || request.StartedAt == nil || request.CompletedAt == nil {
		return 0, false
	}
	took = request.CompletedAt.Sub(request.StartedAt.Time)
	return took, took >= 0 && took <= maxDuration
}

func (c *counters) countRollout(before, after *v1alpha1.AddOnRollout) {
	finished := before.Status.State != v1alpha1.RolloutFinished && after.Status.State == v1alpha1.RolloutFinished
	// A record from a backup ended before its object was made.
	restored := after.Status.Reason == v1alpha1.ReasonRestored || (before.Status.State == "" && after.Status.FinishedAt.Before(&after.CreationTimestamp))
	if finished && !restored && !after.Spec.DryRun {
		c.rollouts.WithLabelValues(string(after.Status.Outcome)).Inc()
	}
}

func (c *counters) vectors() []prometheus.Collector {
	return []prometheus.Collector{c.operations, c.recoveries, c.rollouts, c.durations}
}

func (c *counters) describe(out chan<- *prometheus.Desc) {
	for _, vector := range c.vectors() {
		vector.Describe(out)
	}
}

// collect sends the series of the add-ons that have releases, and drops those of the rest.
func (c *counters) collect(known offered, out chan<- prometheus.Metric) {
	c.mu.Lock()
	for addOn := range known {
		c.open(addOn)
	}
	for addOn := range c.addOns {
		if known.addOn(addOn) != addOn {
			delete(c.addOns, addOn)
			gone := prometheus.Labels{"addon": addOn}
			c.operations.DeletePartialMatch(gone)
			c.recoveries.DeletePartialMatch(gone)
			c.durations.DeletePartialMatch(gone)
		}
	}
	c.mu.Unlock()
	for _, vector := range c.vectors() {
		vector.Collect(out)
	}
}
