package rollout

import (
	"cmp"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

// The API's bounds on the texts in a status.
const (
	maxRequester = 256
	maxNote      = 512
)

// count writes the exact counts, and a sample of the clusters to look at.
func (r *run) count() {
	status := &r.status
	status.Clusters, status.Failed, status.LeftOut, status.FromVersions = v1alpha1.RolloutCounts{}, nil, nil, nil
	for i := range status.Waves {
		status.Waves[i].Clusters = v1alpha1.RolloutCounts{}
	}
	from := map[v1alpha1.FromVersion]int32{}
	var uninvolved []v1alpha1.ClusterNote
	for i := range r.all {
		m := &r.all[i]
		if tally(&status.Clusters, m.standing); m.wave >= 0 {
			tally(&status.Waves[m.wave].Clusters, m.standing)
		}
		switch {
		case m.standing == failed:
			note(&status.Failed, m)
		case m.uninvolved():
			note(&uninvolved, m)
		case m.standing == leftOut:
			note(&status.LeftOut, m)
		}
		for _, one := range m.claimed {
			from[v1alpha1.FromVersion{AddOn: one.addOn, Version: one.claim.From}]++
		}
	}
	status.LeftOut = append(status.LeftOut, uninvolved[:min(len(uninvolved), v1alpha1.MaxNotedClusters-len(status.LeftOut))]...)
	for found, clusters := range from {
		found.Clusters = clusters
		status.FromVersions = append(status.FromVersions, found)
	}
	slices.SortFunc(status.FromVersions, func(a, b v1alpha1.FromVersion) int {
		return cmp.Or(cmp.Compare(b.Clusters, a.Clusters), cmp.Compare(a.AddOn, b.AddOn), version.Compare(a.Version, b.Version))
	})
	status.FromVersions = status.FromVersions[:min(len(from), v1alpha1.MaxCatalogVersions)]
}

func tally(counts *v1alpha1.RolloutCounts, s standing) {
	counts.Total++
	*[...]*int32{
		waiting: &counts.Waiting, inProgress: &counts.InProgress, succeeded: &counts.Succeeded, failed: &counts.Failed, leftOut: &counts.LeftOut,
	}[s]++
}

func note(notes *[]v1alpha1.ClusterNote, m *member) {
	if len(*notes) < v1alpha1.MaxNotedClusters {
		*notes = append(*notes, v1alpha1.ClusterNote{Cluster: m.name, Reason: m.why.Reason, Message: message.Truncate(m.why.Message, maxNote)})
	}
}

func (r *run) summarize() {
	status := &r.status
	phase := conditions.Waiting(status.Reason)
	if status.State == v1alpha1.RolloutFinished {
		phase = conditions.Stalled
		if status.Outcome == v1alpha1.OutcomeSuccess || status.Outcome == v1alpha1.OutcomePartial {
			phase = conditions.Ready
		}
	}
	conditions.For(&status.Observed, r.rollout.Generation, r.now).Summarize(phase, status.Reason, status.Message)
}
