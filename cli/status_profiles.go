package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/advice"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// profileView is the profiles, and the clusters to compare with them. It is empty for a user who may not read both.
type profileView struct {
	fleet    profile.Fleet
	clusters []clusterv1.ManagedCluster
}

// readProfileView reads the view of some clusters, or of the whole fleet for nil.
func readProfileView(ctx context.Context, hub *hubclient.Client, only sets.Set[string]) (profileView, error) {
	fleet, err := hub.Profiles(ctx)
	if err != nil || len(fleet.Profiles) == 0 {
		return profileView{}, hubclient.IgnoreForbidden(err)
	}
	clusters, err := hub.SelectClusters(ctx, &v1alpha1.ClusterSelector{All: true})
	clusters = slices.DeleteFunc(clusters, func(c clusterv1.ManagedCluster) bool { return only != nil && !only.Has(c.Name) })
	return profileView{fleet: fleet, clusters: clusters}, hubclient.IgnoreForbidden(err)
}

// standings has, for each cluster that belongs to a profile, how it stands towards each.
type standings map[string][]profile.Standing

// standings compares the clusters with their profiles, in one add-on or, for "", in all.
func (v profileView) standings(pins []v1alpha1.AddOnPin, addOn string) standings {
	all, byCluster := standings{}, advice.PinsByCluster(pins)
	for i := range v.clusters {
		cluster := &v.clusters[i]
		for _, s := range v.fleet.Standings(cluster, byCluster[cluster.Name]) {
			if addOn != "" {
				s.AddOns = slices.DeleteFunc(s.AddOns, func(a profile.AddOnStanding) bool { return a.AddOn != addOn })
				if len(s.AddOns) == 0 {
					continue
				}
				s.State = s.AddOns[0].State
			}
			all[cluster.Name] = append(all[cluster.Name], s)
		}
	}
	return all
}

func stateWord(state profile.State) string { return strings.ToLower(string(state)) }

// cell is a cluster's standings in a few words, such as "stores (behind)".
func (s standings) cell(cluster string) string {
	var parts []string
	for _, standing := range s[cluster] {
		parts = append(parts, fmt.Sprintf("%s (%s)", standing.Profile, stateWord(standing.State)))
	}
	return strings.Join(parts, ", ")
}

// countLines counts the clusters of each profile by their states.
func (s standings) countLines() (lines []string) {
	counts := map[string]map[profile.State]int{}
	for _, standing := range slices.Concat(slices.Collect(maps.Values(s))...) {
		subject := fmt.Sprintf("Profile %s, revision %d", standing.Profile, standing.Revision)
		if counts[subject] == nil {
			counts[subject] = map[profile.State]int{}
		}
		counts[subject][standing.State]++
	}
	for _, subject := range slices.Sorted(maps.Keys(counts)) {
		var parts []string
		for _, state := range profile.States {
			if n := counts[subject][state]; n > 0 {
				parts = append(parts, fmt.Sprintf("%d %s", n, stateWord(state)))
			}
		}
		lines = append(lines, subject+": "+strings.Join(parts, ", ")+".")
	}
	return lines
}

// notes says why each add-on that is not current is not, the missing ones first. Clusters with the same cause share a line.
func (s standings) notes() (lines []string) {
	for _, state := range slices.Backward(profile.States) {
		shared := advice.Shared{}
		for _, cluster := range slices.Sorted(maps.Keys(s)) {
			for _, standing := range s[cluster] {
				for _, a := range standing.AddOns {
					if a.State == state && a.Why != nil {
						shared.Add(cluster, message.Sentence(fmt.Sprintf("%s of the profile %s is %s: %s", a.AddOn, standing.Profile, stateWord(state), a.Why.Message)))
					}
				}
			}
		}
		lines = append(lines, shared.Lines()...)
	}
	return lines
}
