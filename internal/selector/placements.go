package selector

import (
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Placements holds the clusters of some Placements. One that it lacks selects none.
type Placements map[v1alpha1.PlacementReference]sets.Set[string]

// Selects tests whether a selector takes a cluster.
type Selects func(name string, labels map[string]string) bool

// Selector returns the test of a selector, which may be nil for all clusters.
func (p Placements) Selector(spec *v1alpha1.ClusterSelector) Selects {
	compiled, _ := Compile(spec, field.NewPath("clusters")) // the status of the selector's owner reports a fault
	return func(name string, labels map[string]string) bool {
		return compiled.Matches(name, labels) && (spec == nil || spec.PlacementRef == nil || p[*spec.PlacementRef].Has(name))
	}
}
