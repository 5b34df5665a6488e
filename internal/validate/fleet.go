package validate

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// pinSubject is a subject that is a pin.
type pinSubject struct {
	*subject
	pin *v1alpha1.AddOnPin
}

// checkFleet warns of pins that the hub would admit, and that would then wait for good.
func checkFleet(subjects []*subject, h *hub) {
	clusters := map[string][]pinSubject{}
	for _, s := range subjects {
		if pin, ok := s.typed.(*v1alpha1.AddOnPin); ok {
			clusters[s.Namespace] = append(clusters[s.Namespace], pinSubject{s, pin})
		}
	}
	profiles := profilesOf(h)
	for cluster, pins := range clusters {
		mayHave := slices.DeleteFunc(slices.Clone(profiles), func(p namedProfile) bool { return !p.maySelect(cluster) })
		checkRequirements(pins, mayHave, h)
		checkOwners(pins, mayHave)
	}
	delete(clusters, "")
	checkClusterNames(clusters)
}

// checkRequirements asks the hub's own rule about one cluster, as if each of its pins had succeeded.
func checkRequirements(pins []pinSubject, profiles []namedProfile, h *hub) {
	// The hub pins the agent, so no file says which version that is.
	unknown := []string{v1alpha1.AgentName}
	versions := map[string]v1alpha1.Version{}
	for _, p := range pins {
		v, err := version.Parse(p.pin.Spec.DesiredVersion)
		if err != nil {
			unknown = append(unknown, p.Name)
		}
		versions[p.Name] = v
	}
	for _, p := range profiles {
		for _, addOn := range p.Spec.AddOns {
			if _, pinned := versions[addOn.Name]; !pinned {
				unknown = append(unknown, addOn.Name)
			}
		}
	}
	neighbours := plan.SettledNeighbours("", nil, versions, h.releasesOf)
	for _, p := range pins {
		release := h.releasesOf(p.Name).Release(p.pin.Spec.DesiredVersion).DeepCopy()
		if release == nil {
			continue
		}
		release.Spec.Requires = slices.DeleteFunc(release.Spec.Requires, func(need v1alpha1.Requirement) bool { return slices.Contains(unknown, need.AddOn) })
		if refusal := neighbours.Unmet(release, policy.Waived(p.pin)); refusal != nil {
			p.complain(Warning, "spec.desiredVersion", refusal.Message)
		}
	}
}

// checkClusterNames warns of namespaces that look mistyped. No file lists the
// clusters, so it goes by the names of folders and by the other pins.
func checkClusterNames(clusters map[string][]pinSubject) {
	// ownFolders holds the folders that are named after the cluster of one of their pins.
	ownFolders := map[string]bool{}
	// shortened gives, for a cluster's name with an inner letter missing, the whole name.
	shortened := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		for _, p := range clusters[name] {
			if dir := path.Dir(p.NamespaceAt.File); path.Base(dir) == name {
				ownFolders[dir] = true
			}
		}
		for i, letter := range name[:len(name)-1] {
			if unicode.IsLetter(letter) {
				shortened[name[:i]+name[i+1:]] = name
			}
		}
	}
	for name, pins := range clusters {
		for _, p := range pins {
			dir, file := path.Split(p.NamespaceAt.File)
			folder := path.Base(dir)
			// A folder such as edge holds edge1 and edge2.
			likeFolder := distance(name, folder) == 1 && !strings.HasPrefix(name, folder)
			var text string
			switch {
			case name == folder || name == strings.TrimSuffix(file, path.Ext(file)):
				continue
			case likeFolder || ownFolders[path.Clean(dir)]:
				text = fmt.Sprintf("%q is not the cluster that this folder is named after. Write %s, or move the pin to a folder of its own cluster", name, folder)
			case len(pins) == 1 && shortened[name] != "":
				text = fmt.Sprintf("%q has no other pin, and is one letter short of %s. Correct it or, if it is a cluster, name the pin's file or folder after it", name, shortened[name])
			default:
				continue
			}
			p.add(p.NamespaceAt, Problem{Severity: Warning, Object: p.title(), Field: "metadata.namespace", Message: text})
		}
	}
}
