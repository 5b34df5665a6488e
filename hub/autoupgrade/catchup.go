package autoupgrade

import (
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/version"
	"github.com/pinion-fleet/pinion/internal/waves"
)

// maxCatchUpClusters is as many as a rollout's status can name, so that it says what became of each.
const maxCatchUpClusters = v1alpha1.MaxNotedClusters

// retryPauses are the pauses after each catch-up that tried a cluster and did not move it. The try after the last pause is the last.
var retryPauses = []time.Duration{time.Hour, 24 * time.Hour}

// untriedReasons are those for which a catch-up leaves a cluster out without trying it.
var untriedReasons = []v1alpha1.Reason{v1alpha1.ReasonHeld, v1alpha1.ReasonAgentSilent, v1alpha1.ReasonOutsideWindow, v1alpha1.ReasonVetoed}

// catchUp returns a rollout of a proven version to clusters that have missed it and can start now, or nil.
// It takes the highest such version, and the clusters of the template's earliest wave that has any.
func (s snapshot) catchUp(spent []v1alpha1.SpentVersion) *v1alpha1.AddOnRollout {
	proven := slices.DeleteFunc(s.candidates(), func(v v1alpha1.Version) bool { return !isProven(spent, v) || !s.isReady(s.releases.Release(v)) })
	behind := s.behind(proven)
	for _, to := range proven {
		if len(behind[to]) == 0 {
			continue
		}
		rollout := s.rollout(s.catchUpName(to), v1alpha1.AutoUpgradeCatchUp, to)
		rollout.Spec.PartialOK, rollout.Spec.Unreachable = true, v1alpha1.UnreachableSkip
		startable := s.startable(rollout, behind[to])
		for _, wave := range rollout.Spec.AllWaves() {
			matchers := startable[wave.Name]
			if len(matchers) == 0 || s.catchingUp(wave.Name) {
				continue
			}
			wave.Clusters = nil
			rollout.Spec.Waves = []v1alpha1.Wave{wave}
			rollout.Spec.Clusters.All, rollout.Spec.Clusters.Matchers = false, matchers[:min(len(matchers), maxCatchUpClusters)]
			return rollout
		}
	}
	return nil
}

// behind returns the clusters that are due for a catch-up, each under the highest of the proven versions that it may have.
// Only a pin that is settled and well is due: one that is not could fail through no fault of the version, and so spend that for all.
func (s snapshot) behind(proven []v1alpha1.Version) map[v1alpha1.Version][]waves.Cluster {
	behind, reachable := map[v1alpha1.Version][]waves.Cluster{}, s.reachable(proven)
	for i := range s.pinned {
		pinned := &s.pinned[i]
		goals := reachable(pinned.version)
		at := slices.IndexFunc(goals, func(v v1alpha1.Version) bool { return pinned.suits(s.releases.Release(v)) })
		if at >= 0 && isSettled(pinned.pin) && s.mayTry(pinned.pin, goals[at]) {
			cluster := pinned.cluster
			cluster.SetPins([]v1alpha1.RolloutTarget{s.target(goals[at])}, []*v1alpha1.AddOnPin{pinned.pin})
			behind[goals[at]] = append(behind[goals[at]], cluster)
		}
	}
	return behind
}

func isSettled(pin *v1alpha1.AddOnPin) bool { return pinstate.Of(pin).State == pinstate.Succeeded }

// startable names, by wave, those of some clusters that a rollout would move. The rollout's own rules decide
// that, such as those for holds, rollbacks, windows, vetoes and pins that Git owns.
func (s snapshot) startable(rollout *v1alpha1.AddOnRollout, clusters []waves.Cluster) map[string][]v1alpha1.Matcher {
	rollout = rollout.DeepCopy()
	rollout.UID, rollout.CreationTimestamp = "not-created", metav1.NewTime(s.now)
	byWave := map[string][]v1alpha1.Matcher{}
	for _, p := range waves.Prospects(waves.Snapshot{
		Rollout: rollout, Clusters: clusters, Placements: s.placements, Schedules: s.schedules,
		AddOns: map[string]waves.AddOn{s.catalog.Name: {Releases: s.releases, Catalog: *s.catalog}},
	}, s.now) {
		if len(p.Moves) > 0 && p.Barred == nil {
			byWave[p.Wave] = append(byWave[p.Wave], v1alpha1.Matcher{Value: p.Cluster.Name})
		}
	}
	return byWave
}

// catchingUp reports whether a wave has a catch-up that has not finished. A second would double the wave's pace.
func (s snapshot) catchingUp(wave string) bool {
	return slices.ContainsFunc(s.rollouts, func(r v1alpha1.AddOnRollout) bool {
		return r.CatchesUp() && r.Status.State != v1alpha1.RolloutFinished && r.Spec.AllWaves()[0].Name == wave
	})
}

// mayTry reports whether the earlier catch-ups to a version allow another for a pin now.
func (s snapshot) mayTry(pin *v1alpha1.AddOnPin, to v1alpha1.Version) bool {
	var (
		tries int
		last  time.Time
	)
	for i := range s.rollouts {
		r := &s.rollouts[i]
		if !Missed(r, pin) || r.Spec.Targets[0].Version != to {
			continue
		}
		if r.Status.FinishedAt == nil || s.now.Before(r.Status.FinishedAt.Add(recheck)) {
			return false
		}
		if !slices.ContainsFunc(r.Status.LeftOut, func(n v1alpha1.ClusterNote) bool {
			return n.Cluster == pin.Namespace && slices.Contains(untriedReasons, n.Reason)
		}) {
			tries, last = tries+1, calendar.Later(last, r.Status.FinishedAt.Time)
		}
	}
	return tries == 0 || (tries <= len(retryPauses) && !s.now.Before(last.Add(retryPauses[tries-1])))
}

// Missed reports whether a rollout is a catch-up for a pin that is still below its version. Such
// rollouts are the only count of that pin's tries. One from before the pin was created is not for it.
func Missed(r *v1alpha1.AddOnRollout, pin *v1alpha1.AddOnPin) bool {
	return r.CatchesUp() && len(r.Spec.Targets) == 1 && r.Spec.Targets[0].AddOn == pin.Name && !r.CreationTimestamp.Before(&pin.CreationTimestamp) &&
		slices.Contains(r.Spec.Clusters.Matchers, v1alpha1.Matcher{Value: pin.Namespace}) && version.Lower(pin.Spec.DesiredVersion, r.Spec.Targets[0].Version)
}

// catchUpName numbers a version's catch-ups from 1.
func (s snapshot) catchUpName(to v1alpha1.Version) string {
	prefix, highest := version.ObjectName("catch-up-"+s.catalog.Name, to)+"-", 0
	for i := range s.rollouts {
		if suffix, ok := strings.CutPrefix(s.rollouts[i].Name, prefix); ok {
			n, _ := strconv.Atoi(suffix) // 0 for any other name
			highest = max(highest, n)
		}
	}
	return prefix + strconv.Itoa(highest+1)
}
