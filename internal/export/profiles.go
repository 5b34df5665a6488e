package export

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/admit"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// readProfiles reads the profiles and, if there are any, what they select from.
func (v *Inventory) readProfiles(ctx context.Context, hub client.Reader) (err error) {
	if v.profiles, err = list[v1alpha1.AddOnProfile](ctx, hub); err != nil || len(v.profiles) == 0 {
		return err
	}
	var selectors []*v1alpha1.ClusterSelector
	for _, p := range v.profiles {
		selectors = append(selectors, &p.object.Spec.Clusters)
	}
	var errPlacements error
	v.clusters, err = index.Clusters(ctx, hub)
	// A Placement that cannot be used selects too few. Those clusters' pins then get files, so nothing is lost.
	v.placements, _, errPlacements = index.Placements(ctx, hub, selectors...)
	return errors.Join(err, errPlacements)
}

func (v Inventory) fleet() profile.Fleet {
	var profiles []profile.Profile
	for _, p := range v.profiles {
		if p.object.DeletionTimestamp == nil {
			profiles = append(profiles, profile.Of(p.object))
		}
	}
	return profile.NewFleet(profiles, v.placements)
}

// leftToProfile reports whether a pin needs no file, because the profile that has it would make it
// on another hub too. One that a tool applies already does need its file, or the tool would prune it.
func (v Inventory) leftToProfile(fleet profile.Fleet, pin *v1alpha1.AddOnPin) bool {
	at, joined := slices.BinarySearchFunc(v.clusters, pin.Namespace, func(c *clusterv1.ManagedCluster, name string) int { return strings.Compare(c.Name, name) })
	return pin.Spec.Offer != nil && joined && !gitops.IsPrunable(pin) && slices.ContainsFunc(fleet.Profiles, func(p profile.Profile) bool {
		return p.Name == pin.Spec.Offer.Profile && p.Revision.Has(pin.Name) && fleet.Selects(p.Revision, v.clusters[at])
	})
}

// withoutOffer returns a pin less its offer, which is one hub's record. Its spec.profile stays, since the add-on runs with those values.
func withoutOffer(pin stored[v1alpha1.AddOnPin]) stored[v1alpha1.AddOnPin] {
	if pin.object.Spec.Offer != nil {
		pin.raw = pin.raw.DeepCopy()
		unstructured.RemoveNestedField(pin.raw.Object, "spec", "offer")
	}
	return pin
}

// profileCaveats says where a hub that is rebuilt from the profiles would differ from this one, and which files would be in a profile's way.
func (v Inventory) profileCaveats() (lines []string) {
	fleet := v.fleet()
	var withSettings, differing, behind, contested, removed []string
	pins := map[string][]*v1alpha1.AddOnPin{}
	for _, pin := range v.pins {
		pins[pin.object.Namespace] = append(pins[pin.object.Namespace], pin.object)
		if !v.leftToProfile(fleet, pin.object) {
			continue
		}
		if spec := &pin.object.Spec; !profile.Follows(spec, spec.Offer.Version) {
			differing = append(differing, pin.name())
		}
		if own := ownSettings(pin.raw); len(own) > 0 {
			withSettings = append(withSettings, fmt.Sprintf("%s (%s)", pin.name(), strings.Join(own, ", ")))
		}
	}
	for _, cluster := range v.clusters {
		for _, p := range fleet.Profiles {
			for _, addOn := range p.Revision.Names() {
				pin, name := profile.PinOf(pins[cluster.Name], addOn), cluster.Name+"/"+addOn
				switch {
				case !v.covers(addOn) || !fleet.Selects(p.Revision, cluster):
				case fleet.Removed(p.Name, addOn, cluster, pin) != nil:
					removed = append(removed, name)
				case pin == nil || fleet.Taken(p.Name, addOn, cluster, pin) != nil:
				case !v.leftToProfile(fleet, pin):
					contested = append(contested, name)
				default:
					if change, refusal := p.Revision.Change(addOn, cluster, &pin.Spec, profile.Options{}); refusal != nil || change.Retargets {
						behind = append(behind, name)
					}
				}
			}
		}
	}
	note := func(names []string, format string) {
		if len(names) > 0 {
			lines = append(lines, fmt.Sprintf(format, message.List(names, maxNamed)))
		}
	}
	note(withSettings, "these pins of profiles have settings of their own, which no file holds and a rebuilt hub would lose: %s. Move them into an override, or back the pins up")
	note(differing, "someone has moved or rolled back these pins of profiles, which no file records: %s. Back the pins up, or bring them back with pinion upgrade --profile NAME --reset")
	note(behind, "these pins are behind their profile, so no file holds the version or values that they have now: %s. Roll the profile out, or revert its edit, and export again")
	note(contested, "a profile names these pins, and cannot move them once Git owns their files: %s. Roll the profile out and export again, or take the files out of Git")
	note(removed, "someone has removed these pins of profiles, which a rebuilt hub would create again: %s. Take those clusters out of the profile")
	return lines
}

// ownSettings names the fields of a pin that its profile does not give it.
func ownSettings(pin *unstructured.Unstructured) []string {
	spec, _ := withoutMachineFields(pin)["spec"].(map[string]any)
	return sets.List(sets.KeySet(spec).Delete("desiredVersion", "profile", "offer"))
}

// profilesRefusedWhenNew says which profiles a hub would refuse to create, such as those with a version that has since been deprecated.
func (v Inventory) profilesRefusedWhenNew() (lines []string) {
	hub := admit.Hub{Releases: objectsOf(v.releases)}
	for _, p := range v.profiles {
		// Its file has no restore mark.
		written := &v1alpha1.AddOnProfile{Spec: p.object.Spec}
		if faults := admit.Profile(nil, written, hub).Faults; len(faults) > 0 {
			lines = append(lines, fmt.Sprintf("another hub would refuse the profile %s: %s: %s", p.name(), faults[0].Field, faults[0].Detail))
		}
	}
	return lines
}
