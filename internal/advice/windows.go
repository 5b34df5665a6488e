package advice

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/message"
)

// MissingWindows warns of the pins whose cluster has no maintenance window while other clusters have one
// for the same add-on, as happens when a label is mistyped. labels are those of each cluster.
// Add-ons that lack a window on the same clusters share a warning.
func MissingWindows(pins []types.NamespacedName, schedules []*calendar.Schedule, labels map[string]map[string]string) (warnings []string) {
	clustersWithout, hasWindowSomewhere := map[string][]string{}, sets.New[string]()
	for _, pin := range pins {
		cluster, addOn := pin.Namespace, pin.Name
		switch c := calendar.For(schedules, cluster, labels[cluster], addOn); {
		case c.HasWindows():
			hasWindowSomewhere.Insert(addOn)
		case c.Unreadable() == nil: // an unreadable schedule keeps its clusters closed
			clustersWithout[addOn] = append(clustersWithout[addOn], cluster)
		}
	}
	type gap struct{ clusters, addOns []string }
	var gaps []gap
	for _, addOn := range sets.List(hasWindowSomewhere.Intersection(sets.KeySet(clustersWithout))) {
		clusters := slices.Sorted(slices.Values(clustersWithout[addOn]))
		i, found := slices.BinarySearchFunc(gaps, clusters, func(g gap, clusters []string) int { return slices.Compare(g.clusters, clusters) })
		if !found {
			gaps = slices.Insert(gaps, i, gap{clusters: clusters})
		}
		gaps[i].addOns = append(gaps[i].addOns, addOn)
	}
	for _, g := range gaps {
		warnings = append(warnings, fmt.Sprintf("no maintenance window covers %s, so %s may change there at any hour, unlike on other clusters. "+
			"If that is a mistake, check the clusters' labels against the schedules", message.List(g.clusters, maxNamed), message.List(g.addOns, 3)))
	}
	return warnings
}
