package advice

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
	"github.com/pinion-fleet/pinion/internal/version"
	"github.com/pinion-fleet/pinion/internal/waves"
)

// Fleet is what the hub has of the clusters and add-ons of a rollout that is yet to be created.
// The zero value gives no warning.
type Fleet struct {
	// Clusters are those that the rollout selects.
	Clusters []clusterv1.ManagedCluster
	Pins     []v1alpha1.AddOnPin
	Releases []v1alpha1.AddOnRelease
	Catalogs []v1alpha1.AddOnCatalog
	// Profiles has the Placements of every selector that matters, a rollout's and its waves' too.
	Profiles profile.Fleet
	// Revision is the one that a rollout of a profile would bring.
	Revision *profile.Revision
	Now      time.Time
}

// Prospects says what a rollout would set out to do on each of the clusters.
func (f Fleet) Prospects(spec *v1alpha1.AddOnRolloutSpec) []waves.Prospect {
	// No claim has this UID.
	rollout := &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{UID: "not-created", CreationTimestamp: metav1.NewTime(f.Now)}, Spec: *spec}
	rollout.Spec.Clusters = v1alpha1.ClusterSelector{All: true}
	s := waves.Snapshot{Rollout: rollout, Revision: f.Revision, Profiles: f.Profiles, Placements: f.Profiles.Placements, AddOns: map[string]waves.AddOn{}}
	for _, addOn := range f.addOns(spec) {
		s.AddOns[addOn] = waves.AddOn{Releases: policy.NewReleaseSet(addOn, f.Releases), Catalog: f.catalog(addOn)}
	}
	pins := PinsByCluster(f.Pins)
	for i := range f.Clusters {
		object := &f.Clusters[i]
		c := waves.Cluster{Name: object.Name, Labels: object.Labels, Kubernetes: object.Status.Version.Kubernetes, Object: object}
		if agent := profile.PinOf(pins[c.Name], v1alpha1.AgentName); agent != nil {
			c.Unpinned = agent.Status.Unpinned
		}
		c.SetPins(spec.Targets, pins[c.Name])
		s.Clusters = append(s.Clusters, c)
	}
	return waves.Prospects(s, f.Now)
}

// PinsByCluster groups pins, and does not copy them.
func PinsByCluster(pins []v1alpha1.AddOnPin) map[string][]*v1alpha1.AddOnPin {
	grouped := map[string][]*v1alpha1.AddOnPin{}
	for i := range pins {
		grouped[pins[i].Namespace] = append(grouped[pins[i].Namespace], &pins[i])
	}
	return grouped
}

func (f Fleet) addOns(spec *v1alpha1.AddOnRolloutSpec) (names []string) {
	if f.Revision != nil {
		return f.Revision.Names()
	}
	for _, target := range spec.Targets {
		names = append(names, target.AddOn)
	}
	return names
}

func (f Fleet) catalog(addOn string) v1alpha1.AddOnCatalog {
	if i := slices.IndexFunc(f.Catalogs, func(c v1alpha1.AddOnCatalog) bool { return c.Name == v1alpha1.BaseAddOn(addOn) }); i >= 0 {
		return f.Catalogs[i]
	}
	return v1alpha1.AddOnCatalog{}
}

// move is one target of a rollout on one cluster.
type move struct {
	key types.NamespacedName
	// pin is nil if the rollout would create it.
	pin *v1alpha1.AddOnPin
	// to is empty if the rollout would leave the version alone, as it does that of a pin that is ahead.
	to v1alpha1.Version
}

// moves returns a move for each cluster that has a pin of a target, or would get one.
func (f Fleet) moves(spec *v1alpha1.AddOnRolloutSpec, target v1alpha1.RolloutTarget) (moves []move) {
	pins := map[string]*v1alpha1.AddOnPin{}
	for i := range f.Pins {
		if pin := &f.Pins[i]; pin.Name == target.AddOn {
			pins[pin.Namespace] = pin
		}
	}
	recommended := f.recommendations(target.AddOn)
	for _, cluster := range f.Clusters {
		m := move{key: types.NamespacedName{Namespace: cluster.Name, Name: target.AddOn}, pin: pins[cluster.Name], to: version.Canonical(target.Version)}
		if target.Version == v1alpha1.Recommended {
			m.to = policy.Recommend(recommended, target.AddOn, cluster.Status.Version.Kubernetes)
		}
		if !waves.WouldPin(spec, target, m.pin, m.to) {
			m.to = ""
		}
		if m.pin != nil || spec.Install {
			moves = append(moves, m)
		}
	}
	return moves
}

func (f Fleet) recommendations(addOn string) []v1alpha1.AddOnRecommendation {
	return policy.Recommendations(new(f.catalog(addOn)), addOn)
}

// SelectedPins returns the keys of the pins that a rollout selects, with those that it would create.
func (f Fleet) SelectedPins(spec *v1alpha1.AddOnRolloutSpec) (keys []types.NamespacedName) {
	for i := range f.Clusters {
		if f.Revision != nil && f.Profiles.Selects(f.Revision, &f.Clusters[i]) {
			for _, addOn := range f.Revision.Names() {
				keys = append(keys, types.NamespacedName{Namespace: f.Clusters[i].Name, Name: addOn})
			}
		}
	}
	for _, target := range spec.Targets {
		for _, m := range f.moves(spec, target) {
			keys = append(keys, m.key)
		}
	}
	return keys
}

// DroppedValues warns of the values that a rollout would drop. Clusters that would lose the same ones share a warning.
func (f Fleet) DroppedValues(spec *v1alpha1.AddOnRolloutSpec) []string {
	releases := map[string]policy.ReleaseSet{}
	for _, addOn := range f.addOns(spec) {
		releases[addOn] = policy.NewReleaseSet(addOn, f.Releases)
	}
	return f.warnOfMoves(spec, func(m waves.ProspectiveMove) string {
		if dropped := ValuesDroppedBy(releases[m.After.Name], m.After, m.After.Spec.DesiredVersion); dropped != nil && !spec.Uninstalls() {
			return dropped.Warning()
		}
		return ""
	})
}

// ProfileEffects warns of what a rollout of targets would mean for the pins that profiles have made.
func (f Fleet) ProfileEffects(spec *v1alpha1.AddOnRolloutSpec) []string {
	if spec.Profile != "" {
		return nil
	}
	return f.warnOfMoves(spec, func(m waves.ProspectiveMove) string {
		return ProfileEffect(m.Before, m.After, spec.Uninstalls(), f.Profiles.Has)
	})
}

// warnOfMoves gathers a warning, which may be empty, about each existing pin that a rollout would move.
func (f Fleet) warnOfMoves(spec *v1alpha1.AddOnRolloutSpec, warningOf func(waves.ProspectiveMove) string) []string {
	shared := Shared{}
	for _, p := range f.Prospects(spec) {
		for _, m := range p.Moves {
			if m.Before != nil && p.Held == nil {
				shared.Add(p.Cluster.Name, warningOf(m))
			}
		}
	}
	return shared.Lines()
}

// Behind is the clusters on which an add-on has yet to go from one version to the recommended one.
type Behind struct {
	AddOn string
	// From is empty where the add-on is not installed.
	From, To v1alpha1.Version
	Clusters []string
}

// BehindRecommended compares the clusters with the recommendations for a rollout's
// targets or, if it has none yet, for every add-on that has recommendations.
func (f Fleet) BehindRecommended(spec *v1alpha1.AddOnRolloutSpec) (behind []Behind, err error) {
	addOns, err := f.recommendedAddOns(spec.Targets)
	if err != nil {
		return nil, err
	}
	if len(f.Clusters) == 0 {
		return nil, errors.New("the selection matches no cluster: see kubectl get managedclusters --show-labels")
	}
	for _, addOn := range addOns {
		for _, m := range f.moves(spec, v1alpha1.RolloutTarget{AddOn: addOn, Version: v1alpha1.Recommended}) {
			pin := cmp.Or(m.pin, &v1alpha1.AddOnPin{})
			from := pin.Status.CurrentVersion
			if m.to == "" || (version.Same(pin.Spec.DesiredVersion, m.to) && version.Same(from, m.to)) {
				continue
			}
			if i := slices.IndexFunc(behind, func(b Behind) bool { return b.AddOn == addOn && b.From == from && b.To == m.to }); i >= 0 {
				behind[i].Clusters = append(behind[i].Clusters, m.key.Namespace)
			} else {
				behind = append(behind, Behind{AddOn: addOn, From: from, To: m.to, Clusters: []string{m.key.Namespace}})
			}
		}
	}
	return behind, nil
}

// recommendedAddOns returns the add-ons of the targets or, with none, all that have recommendations.
func (f Fleet) recommendedAddOns(targets []v1alpha1.RolloutTarget) (addOns []string, err error) {
	for _, target := range targets {
		if len(f.recommendations(target.AddOn)) == 0 {
			return nil, fmt.Errorf("%s has no recommended versions: set spec.recommended in its AddOnCatalog, or spec.discover", target.AddOn)
		}
		addOns = append(addOns, target.AddOn)
	}
	for _, catalog := range f.Catalogs {
		if len(targets) == 0 && len(policy.Recommendations(&catalog, catalog.Name)) > 0 {
			addOns = append(addOns, catalog.Name)
		}
	}
	if len(addOns) == 0 {
		return nil, errors.New("no add-on has recommended versions: set spec.recommended in an AddOnCatalog, or spec.discover")
	}
	return addOns, nil
}
