// Package catalog keeps one AddOnCatalog for each add-on, and counts the
// add-on's clusters in it. Counts are exact however large the fleet is. It is
// the one writer of that status, for discovery and automatic upgrades too.
package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// namedClusters bounds the clusters that a message names.
const namedClusters = 3

// summarize returns the catalog's status for the given releases and pins.
func summarize(catalog *v1alpha1.AddOnCatalog, releases policy.ReleaseSet, pins []v1alpha1.AddOnPin, now time.Time) v1alpha1.AddOnCatalogStatus {
	counts := v1alpha1.ClusterCounts{Total: int32(len(pins))}
	running := map[v1alpha1.Version]int32{}
	counted := map[pinstate.State]*int32{
		pinstate.Succeeded: &counts.Succeeded, pinstate.InProgress: &counts.InProgress, pinstate.Pending: &counts.Pending,
		pinstate.Failed: &counts.Failed, pinstate.Unreachable: &counts.Unreachable,
	}
	clusters := map[pinstate.State][]string{}
	for i := range pins {
		pin := &pins[i]
		if v := pin.Status.CurrentVersion; v != "" {
			running[v]++
		}
		standing := pinstate.Of(pin)
		*counted[standing.Counted]++
		if standing.State.NeedsAttention() {
			clusters[standing.State] = append(clusters[standing.State], pin.Place())
		}
	}
	stuck := slices.Concat(clusters[pinstate.Failed], clusters[pinstate.Blocked])
	unhealthy, silent, unknown := clusters[pinstate.Unhealthy], clusters[pinstate.Unreachable], clusters[pinstate.Unknown]

	status := v1alpha1.AddOnCatalogStatus{
		Observed:      *catalog.Status.Observed.DeepCopy(),
		LatestVersion: releases.Latest(),
		Clusters:      counts,
		Versions:      versionCounts(running),
	}
	command := "pinion status " + catalog.Name
	if slices.ContainsFunc(pins, func(pin v1alpha1.AddOnPin) bool { return v1alpha1.InstanceOf(pin.Name) != "" }) {
		command = "pinion status" // each instance has a column of its own
	}
	among := func(clusters []string, what string) string {
		slices.Sort(clusters)
		return fmt.Sprintf("%d of %s %s: %s. See '%s'",
			len(clusters), message.Count(counts.Total, "cluster"), what, message.List(clusters, namedClusters), command)
	}
	write := conditions.For(&status.Observed, catalog.Generation, now)
	switch changing := counts.InProgress + counts.Pending; {
	case len(stuck) > 0:
		write.Summarize(conditions.Stalled, v1alpha1.ReasonClustersFailed, among(stuck, "failed or cannot go on"))
	case changing > 0:
		write.Summarize(conditions.Reconciling, v1alpha1.ReasonClustersChanging,
			fmt.Sprintf("%d of %s changing", changing, message.Count(counts.Total, "cluster")))
	case len(unhealthy) > 0:
		write.Summarize(conditions.Unhealthy, v1alpha1.ReasonUnhealthy, among(unhealthy, "unhealthy"))
	case len(silent) > 0:
		write.Summarize(conditions.Unknown, v1alpha1.ReasonClustersSilent, among(silent, "silent"))
	case len(unknown) > 0:
		write.Summarize(conditions.Unknown, v1alpha1.ReasonHealthUnknown, among(unknown, "of unknown health"))
	default:
		write.Summarize(conditions.Ready, v1alpha1.ReasonAllSucceeded, "every pinned cluster is at its version")
	}
	return status
}

// versionCounts lists the most widely run versions, lowest first.
func versionCounts(running map[v1alpha1.Version]int32) []v1alpha1.VersionCount {
	var counts []v1alpha1.VersionCount
	for v, clusters := range running {
		counts = append(counts, v1alpha1.VersionCount{Version: v, Clusters: clusters})
	}
	slices.SortFunc(counts, func(a, b v1alpha1.VersionCount) int {
		return cmp.Or(cmp.Compare(b.Clusters, a.Clusters), version.Compare(b.Version, a.Version))
	})
	counts = counts[:min(len(counts), v1alpha1.MaxCatalogVersions)]
	slices.SortFunc(counts, func(a, b v1alpha1.VersionCount) int { return version.Compare(a.Version, b.Version) })
	return counts
}
