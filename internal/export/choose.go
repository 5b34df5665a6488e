package export

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

// omission is a reason to keep an object out of Git.
type omission int

const (
	notOmitted omission = iota
	omitDiscovered
	omitFreeze
	omitControlled
	omitDeleted
	omitAgent
)

// omittedObjects names the objects that each omission covers.
var omittedObjects = map[omission]string{
	omitDiscovered: "discovered releases that no pin uses, which their catalog finds again",
	omitFreeze:     "freezes, which Git would bring back after pinion unfreeze",
	omitControlled: "objects that another controller owns",
	omitDeleted:    "objects that are being deleted",
	omitAgent:      "the agent's pins and releases, which the hub creates",
}

// forGit returns what belongs in Git, and a line on each group of the rest.
func (v Inventory) forGit() (chosen Inventory, leftOut []string) {
	omitted := map[omission][]string{}
	chosen.pins = withoutOmitted(v.pins, omitted, func(p *v1alpha1.AddOnPin) omission {
		if p.Name == v1alpha1.AgentName {
			return omitAgent
		}
		if p.UninstallOnly() {
			return omitDeleted
		}
		return omissionByMetadata(p)
	})
	configured := filter(v.catalogs, func(c *v1alpha1.AddOnCatalog) bool { return !reflect.ValueOf(c.Spec).IsZero() })
	chosen.catalogs = withoutOmitted(configured, omitted, func(c *v1alpha1.AddOnCatalog) omission { return omissionByMetadata(c) })
	chosen.schedules = withoutOmitted(v.schedules, omitted, func(s *v1alpha1.MaintenanceSchedule) omission {
		cluster, prefixed := strings.CutPrefix(s.Name, v1alpha1.FreezePrefix)
		if prefixed && reflect.DeepEqual(s.Spec.Clusters, &v1alpha1.ClusterSelector{Matchers: []v1alpha1.Matcher{{Value: cluster}}}) {
			return omitFreeze
		}
		return omissionByMetadata(s)
	})

	type addOnVersion struct {
		addOn   string
		version v1alpha1.Version
	}
	used, discoveries := sets.New[addOnVersion](), map[string]*v1alpha1.Discovery{}
	for _, pin := range chosen.pins {
		p := pin.object
		used.Insert(addOnVersion{p.Name, version.Canonical(p.Spec.DesiredVersion)}, addOnVersion{p.Name, p.Status.CurrentVersion})
	}
	for _, catalog := range chosen.catalogs {
		discoveries[catalog.object.Name] = catalog.object.Spec.Discover
	}
	chosen.releases = withoutOmitted(v.releases, omitted, func(r *v1alpha1.AddOnRelease) omission {
		switch {
		case used.Has(addOnVersion{r.Spec.AddOn, version.Canonical(r.Spec.Version)}):
			return notOmitted
		case r.Spec.AddOn == v1alpha1.AgentName && r.Labels[v1alpha1.CreatedLabel] == "true":
			return omitAgent
		case r.Labels[v1alpha1.DiscoveredLabel] == "true" && rediscovers(discoveries[r.Spec.AddOn], &r.Spec):
			return omitDiscovered
		}
		return omissionByMetadata(r)
	})

	for _, why := range slices.Sorted(maps.Keys(omitted)) {
		leftOut = append(leftOut, fmt.Sprintf("Left out %s: %s.", omittedObjects[why], message.List(omitted[why], maxNamed)))
	}
	return chosen, leftOut
}

// omissionByMetadata has the reasons that hold for objects of every kind.
func omissionByMetadata(o metav1.Object) omission {
	switch {
	case o.GetDeletionTimestamp() != nil:
		return omitDeleted
	case metav1.GetControllerOf(o) != nil:
		return omitControlled
	}
	return notOmitted
}

// withoutOmitted returns the items that are not omitted, and notes the names of the others.
func withoutOmitted[T any](items []stored[T], omitted map[omission][]string, omissionOf func(*T) omission) (kept []stored[T]) {
	for _, item := range items {
		if why := omissionOf(item.object); why != notOmitted {
			omitted[why] = append(omitted[why], item.name())
		} else {
			kept = append(kept, item)
		}
	}
	return kept
}

// rediscovers reports whether discovery, which may be nil, would make a release again with all that can be edited in it.
func rediscovers(d *v1alpha1.Discovery, release *v1alpha1.AddOnReleaseSpec) bool {
	if d == nil || release.Helm == nil {
		return false
	}
	again := d.Release(release.AddOn, release.Version)
	sameOptions := again.Helm.HelmOptions == release.Helm.HelmOptions
	again.Helm = release.Helm
	return sameOptions && reflect.DeepEqual(&again, release)
}
