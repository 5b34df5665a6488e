// Package advice says what a person should know before a change, although nothing forbids it: the
// values that it would drop, what it means for a profile, the clusters that lack a maintenance window,
// the clusters that are behind their recommended versions, and whether it is needed at all. It is pure.
package advice

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// maxNamed bounds the clusters or values that a warning lists.
const maxNamed = 10

// DroppedValues are the values that a cluster has from its release, and would lose by going to another version.
type DroppedValues struct {
	AddOn    string
	From, To v1alpha1.Version
	Paths    []string
}

// ValuesDroppedBy returns what a pin would lose at another version, or nil. A value that
// the pin sets is not lost, nor is one that a migration renames or drops on purpose.
func ValuesDroppedBy(releases policy.ReleaseSet, pin *v1alpha1.AddOnPin, to v1alpha1.Version) *DroppedValues {
	current, target := releases.Release(pin.Status.CurrentVersion), releases.Release(to)
	if current == nil || target == nil || current.Spec.Helm == nil || target.Spec.Helm == nil {
		return nil
	}
	had, _ := values.FromRaw(current.Spec.Helm.Values) // admission has read them
	if len(had) == 0 {
		return nil
	}
	for _, release := range releases.All() {
		if version.Lower(current.Spec.Version, release.Spec.Version) && !version.Lower(to, release.Spec.Version) {
			had = values.Migrate(had, release.Spec.ValueMigrations)
		}
	}
	spec := pin.Spec
	spec.DesiredVersion = to
	paths := values.Dropped(had, plan.ValuesAt(releases, &spec, target))
	if len(paths) == 0 {
		return nil
	}
	return &DroppedValues{AddOn: pin.Name, From: pin.Status.CurrentVersion, To: version.Canonical(to), Paths: paths}
}

// Warning names the values, and says how to keep them.
func (d *DroppedValues) Warning() string {
	return fmt.Sprintf("%s %s drops values that the release of %s sets, so the chart's defaults apply: %s. To keep them, set them in the pin, or publish a version that has them",
		d.AddOn, d.To, d.From, message.List(d.Paths, maxNamed))
}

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
