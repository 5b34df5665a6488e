package validate

import (
	"fmt"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/selector"
)

// namedProfile is a profile with as much of its selector as a cluster's name can answer. No file has the clusters' labels.
type namedProfile struct {
	*v1alpha1.AddOnProfile
	byName selector.Selector
	// certain is true if the name decides.
	certain bool
}

func profilesOf(h *hub) (profiles []namedProfile) {
	for i := range h.Profiles {
		p := namedProfile{AddOnProfile: &h.Profiles[i]}
		clusters := p.Spec.Clusters
		if !slices.ContainsFunc(clusters.Matchers, func(m v1alpha1.Matcher) bool { return m.Key != "" }) {
			p.byName, _ = selector.Compile(&v1alpha1.ClusterSelector{Matchers: clusters.Matchers}, nil) // admission has reported a fault
			p.certain = clusters.LabelSelector == nil && clusters.PlacementRef == nil
		}
		profiles = append(profiles, p)
	}
	return profiles
}

func (p namedProfile) maySelect(cluster string) bool { return p.byName.Matches(cluster, nil) }

// checkOwners warns of one cluster's pins that a profile would want too.
func checkOwners(pins []pinSubject, profiles []namedProfile) {
	for _, pin := range pins {
		for _, p := range profiles {
			if p.Spec.VersionOf(pin.Name) == "" {
				continue
			}
			where := "for this cluster"
			if !p.certain {
				where = "and may select this cluster"
			}
			pin.add(pin.Position, Problem{Severity: Warning, Object: pin.title(), Field: "metadata.name", Message: fmt.Sprintf(
				"the profile %s names %s too, %s. Its rollouts cannot move a pin that Git owns: keep the cluster's settings in an override, or the cluster out of the profile", p.Name, pin.Name, where)})
		}
	}
}
