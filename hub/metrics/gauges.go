package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// gauges holds every gauge below.
var gauges []*prometheus.Desc

func newGauge(name, help string, labels ...string) *prometheus.Desc {
	gauge := prometheus.NewDesc(name, help, labels, nil)
	gauges = append(gauges, gauge)
	return gauge
}

var (
	leaderGauge = newGauge("pinion_leader",
		"1 on the replica that reports on the fleet, and 0 on the others.")
	clustersGauge = newGauge("pinion_clusters",
		"Clusters that pin an add-on, by the version that they run and their state.", "addon", "version", "state")
	unhealthyGauge = newGauge("pinion_pins_unhealthy",
		"Pins whose installed version is not available now, while no step runs.", "addon")
	recoveryFailedGauge = newGauge("pinion_pins_recovery_failed",
		"Pins whose latest request failed and could not be rolled back.", "addon")
	waitingGauge = newGauge("pinion_pins_waiting",
		"Pins of reachable clusters that wait, by reason and by what ends the wait.", "addon", "reason", "waits_for")
	waitingSinceGauge = newGauge("pinion_pins_waiting_since_timestamp_seconds",
		"When the longest of those waits began, on the hub's clock.", "addon", "reason", "waits_for")
	stepGauge = newGauge("pinion_step_deadline_timestamp_seconds",
		"One series for each step or recovery in progress: when it should have ended, on the hub's clock.", "cluster", "addon")
	agentsGauge = newGauge("pinion_agents",
		"Clusters that have a pin.")
	silentGauge = newGauge("pinion_agents_silent",
		"Clusters that have a pin, and whose agent is silent.")
	rolloutsGauge = newGauge("pinion_rollouts",
		"Rollouts, by state.", "state")
	rolloutClustersGauge = newGauge("pinion_rollout_clusters",
		"Clusters of a current rollout, by state.", "rollout", "state")
	rolloutWavesGauge = newGauge("pinion_rollout_waves",
		"Waves of a current rollout, by state.", "rollout", "state")
	rolloutInfoGauge = newGauge("pinion_rollout_info",
		"1, with the state of a current rollout and the reason for it.", "rollout", "state", "reason")
	haltedGauge = newGauge("pinion_rollout_halted",
		"1 for a rollout that has failed, or cannot go on until it is put right.", "rollout", "reason")

	profileInfoGauge = newGauge("pinion_profile_info",
		"1, with the reason of a profile's Ready condition.", "profile", "reason")
	profileRevisionGauge = newGauge("pinion_profile_revision",
		"The revision of a profile's spec.", "profile")
	profileClustersGauge = newGauge("pinion_profile_clusters",
		"Clusters of a profile, by how they stand towards its revision.", "profile", "state")
	profileMissingGauge = newGauge("pinion_profile_missing_clusters",
		"Clusters that lack a pin of a profile's, by reason and by what ends the wait. Only those that its status names count.", "profile", "reason", "waits_for")
	profileOverlappingGauge = newGauge("pinion_profile_overlapping",
		"1 while another profile names one of a profile's add-ons for one of its clusters, and otherwise 0.", "profile")
)

// snapshot is what a scrape describes. It is shared with the cache.
type snapshot struct {
	leading  bool
	offered  offered
	pins     []*timedPin
	rollouts []v1alpha1.AddOnRollout
	profiles []v1alpha1.AddOnProfile
}

// sample is the value of one series of a gauge.
type sample struct {
	gauge  *prometheus.Desc
	value  float64
	labels []string
}

func (s sample) metric() prometheus.Metric {
	return prometheus.MustNewConstMetric(s.gauge, prometheus.GaugeValue, s.value, s.labels...)
}

type samples []sample

func (s *samples) add(gauge *prometheus.Desc, value int64, labels ...string) {
	*s = append(*s, sample{gauge: gauge, value: float64(value), labels: labels})
}

// measure returns every gauge's samples, in no order.
func measure(s snapshot, now time.Time) samples {
	var out samples
	if !s.leading {
		out.add(leaderGauge, 0)
		return out
	}
	out.add(leaderGauge, 1)
	out.addPins(s.pins, s.offered)
	out.addRollouts(s.rollouts, now)
	for i := range s.profiles {
		out.addProfile(&s.profiles[i])
	}
	return out
}
