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
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
	"github.com/pinion-fleet/pinion/internal/values"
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
	omitFromProfile
	omitWider
)

// omittedObjects names the objects that each omission covers.
var omittedObjects = map[omission]string{
	omitDiscovered:  "discovered releases that no pin or profile uses, which their catalog finds again",
	omitFreeze:      "freezes, which Git would bring back after pinion unfreeze",
	omitControlled:  "objects that another controller owns",
	omitDeleted:     "objects that are being deleted",
	omitAgent:       "the agent's pins and releases, which the hub creates",
	omitFromProfile: "pins that their profile makes",
	omitWider:       "profiles that have other add-ons too",
}

// forGit returns what belongs in Git, and a line on each group of the rest.
func (v Inventory) forGit() (chosen Inventory, leftOut []string) {
	omitted := map[omission][]string{}
	fleet := v.fleet()
	var inUse []*v1alpha1.AddOnPin
	chosen.pins = withoutOmitted(v.pins, omitted, func(p *v1alpha1.AddOnPin) omission {
		if p.Name == v1alpha1.AgentName {
			return omitAgent
		}
		if p.UninstallOnly() {
			return omitDeleted
		}
		if why := omissionByMetadata(p); why != notOmitted {
			return why
		}
		// A rebuilt hub needs the release that a cluster runs, whoever makes the pin.
		inUse = append(inUse, p)
		if v.leftToProfile(fleet, p) {
			return omitFromProfile
		}
		return notOmitted
	})
	for i := range chosen.pins {
		chosen.pins[i] = withoutOffer(chosen.pins[i])
	}
	chosen.profiles = withoutOmitted(v.profiles, omitted, func(p *v1alpha1.AddOnProfile) omission {
		if slices.ContainsFunc(p.Spec.AddOns, func(a v1alpha1.ProfileAddOn) bool { return !v.covers(a.Name) }) {
			return omitWider
		}
		return omissionByMetadata(p)
	})
	configured := filter(v.catalogs, func(c *v1alpha1.AddOnCatalog) bool { return !reflect.ValueOf(c.Spec).IsZero() })
	chosen.catalogs = withoutOmitted(configured, omitted, func(c *v1alpha1.AddOnCatalog) omission { return omissionByMetadata(c) })
	chosen.mirrors = withoutOmitted(v.mirrors, omitted, func(m *v1alpha1.ChartMirror) omission { return omissionByMetadata(m) })
	chosen.schedules = withoutOmitted(v.schedules, omitted, func(s *v1alpha1.MaintenanceSchedule) omission {
		if s.FrozenCluster() != "" {
			return omitFreeze
		}
		return omissionByMetadata(s)
	})

	type addOnVersion struct {
		addOn   string
		version v1alpha1.Version
	}
	used, discoveries := sets.New[addOnVersion](), map[string]*v1alpha1.Discovery{}
	for _, p := range v.profiles {
		for _, addOn := range p.object.Spec.AddOns {
			used.Insert(addOnVersion{v1alpha1.BaseAddOn(addOn.Name), version.Canonical(addOn.Version)})
		}
	}
	for _, p := range inUse {
		addOn := v1alpha1.BaseAddOn(p.Name)
		used.Insert(addOnVersion{addOn, version.Canonical(p.Spec.DesiredVersion)}, addOnVersion{addOn, p.Status.CurrentVersion})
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

// checkNoSecrets refuses an inventory that would put a secret-looking value into Git.
// Leaving the value out instead would remove it from the cluster at the next sync.
func (v Inventory) checkNoSecrets() error {
	lines := slices.Concat(secretLines(v.profiles), secretLines(v.pins), secretLines(v.releases), secretLines(v.catalogs))
	if len(lines) == 0 {
		return nil
	}
	if more := len(lines) - maxNamed; more > 0 {
		lines = append(lines[:maxNamed], "and "+message.Count(more, "more object"))
	}
	return fmt.Errorf("these values look like secrets, so nothing was written:\n%s\n"+
		"Move a pin's to its cluster with pinion pin ADDON VERSION --cluster NAME --secrets-to CONTEXT. "+
		"Move a profile's to a Secret on the hub that its secrets names. "+
		"A release cannot change: publish another version without them, and delete it. "+
		"List a value that is no secret in the object's annotation %s", strings.Join(lines, "\n"), v1alpha1.NotSecretAnnotation)
}

func secretLines[T any](items []stored[T]) (lines []string) {
	for _, item := range items {
		var paths []string
		for _, exposed := range values.SecretsIn(item.raw) {
			for _, path := range exposed.Paths {
				if strings.Contains(exposed.Field, "[") {
					path += " in " + exposed.Field
				}
				paths = append(paths, path)
			}
		}
		if len(paths) > 0 {
			lines = append(lines, fmt.Sprintf("%s %s: %s", item.raw.GetKind(), item.name(), message.List(paths, maxNamed)))
		}
	}
	return lines
}

// caveats says what could go wrong when the files are applied.
func (v Inventory) caveats() (lines []string) {
	note := func(names []string, format string) {
		if len(names) > 0 {
			lines = append(lines, fmt.Sprintf(format, message.List(sets.List(sets.New(names...)), maxNamed)))
		}
	}
	var needed, nulls, upgrading, standalone []string
	secret := func(helm *v1alpha1.HelmDelivery) {
		if helm != nil && helm.SecretRef != nil {
			needed = append(needed, "secrets/"+helm.SecretRef.Name)
		}
	}
	for _, release := range v.releases {
		secret(release.object.Spec.Helm)
		for _, config := range release.object.Spec.Configs {
			needed = append(needed, string(config.Resource)+"/"+config.Name)
		}
		if hasNull(release.raw.Object["spec"]) {
			nulls = append(nulls, release.name())
		}
	}
	for _, catalog := range v.catalogs {
		if discover := catalog.object.Spec.Discover; discover != nil {
			secret(&discover.HelmDelivery)
		}
		if _, inGit := nested(catalog.raw, "spec", "autoUpgrade", "rollout")["git"]; catalog.object.Spec.AutoUpgrade != nil && !inGit {
			upgrading = append(upgrading, catalog.name())
		}
	}
	for _, pin := range v.pins {
		if hasNull(pin.raw.Object["spec"]) {
			nulls = append(nulls, pin.name())
		}
		if given := pin.object.Spec.Profile; given != nil {
			standalone = append(standalone, pin.name())
			for _, copied := range given.Secrets {
				needed = append(needed, "secrets/"+copied.Copy)
			}
		}
	}
	for _, p := range v.profiles {
		for _, ref := range new(profile.SourceOf(p.object)).SecretsNamed() {
			needed = append(needed, "secrets/"+ref.Name)
		}
		if hasNull(p.raw.Object["spec"]) {
			nulls = append(nulls, p.name())
		}
	}
	for _, m := range v.mirrors {
		for _, entry := range m.object.Spec.Mirrors {
			if ref := entry.SecretRef; ref != nil && ref.Distribute {
				needed = append(needed, "secrets/"+ref.Name)
			}
		}
	}
	note(needed, "another hub needs these first, and they are not exported: %s")
	note(nulls, "the values of %s hold null, which a client-side apply removes: apply with --server-side")
	note(upgrading, "the automatic upgrades of %s edit pins on the hub: set autoUpgrade.rollout.git once Git holds the pins")
	note(standalone, "the files of %s hold what a profile gave those pins, since it no longer has them, or Git does. No profile can move them once Git owns them")
	for _, refused := range v.refusedWhenNew() {
		lines = append(lines, fmt.Sprintf("another hub would refuse %s: %s", message.List(refused.pins, maxNamed), refused.Message))
	}
	return append(lines, v.profilesRefusedWhenNew()...)
}

// refusedPins are the pins of one version that a hub refuses for one reason. The refusal is that of the first.
type refusedPins struct {
	*policy.Refusal
	addOn   string
	version v1alpha1.Version
	pins    []string
}

// refusedWhenNew returns the pins that a hub would refuse to create, such as those of a version that has since been deprecated.
func (v Inventory) refusedWhenNew() (refused []refusedPins) {
	releases := objectsOf(v.releases)
	catalogs := map[string]v1alpha1.AddOnCatalogSpec{}
	for _, catalog := range v.catalogs {
		catalogs[catalog.object.Name] = catalog.object.Spec
	}
	byAddOn := map[string]policy.ReleaseSet{}
	for _, pin := range v.pins {
		p := pin.object
		if _, known := byAddOn[p.Name]; !known {
			byAddOn[p.Name] = policy.NewReleaseSet(p.Name, releases)
		}
		refusal := plan.Admit(policy.Creation(p), plan.ClusterAndCatalog{Releases: byAddOn[p.Name], Catalog: catalogs[v1alpha1.BaseAddOn(p.Name)]}).FirstRefusal()
		if refusal == nil {
			continue
		}
		desired := version.Canonical(p.Spec.DesiredVersion)
		i := slices.IndexFunc(refused, func(r refusedPins) bool {
			// Settings are wrong each in their own way.
			return r.addOn == p.Name && r.version == desired && r.Reason == refusal.Reason && r.Reason != v1alpha1.ReasonInvalidValues && r.Reason != v1alpha1.ReasonStaleValues
		})
		if i < 0 {
			i, refused = len(refused), append(refused, refusedPins{Refusal: refusal, addOn: p.Name, version: desired})
		}
		refused[i].pins = append(refused[i].pins, pin.name())
	}
	return refused
}

// hasNull reports whether a key is null, which a merge patch reads as a deletion.
func hasNull(value any) bool {
	if items, isList := value.([]any); isList {
		return slices.ContainsFunc(items, hasNull)
	}
	fields, _ := value.(map[string]any)
	for _, field := range fields {
		if field == nil || hasNull(field) {
			return true
		}
	}
	return false
}
