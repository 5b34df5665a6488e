package export

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// checkNoSecrets refuses an inventory that would put a secret-looking value into Git.
// Leaving the value out instead would remove it from the cluster at the next sync.
func (v Inventory) checkNoSecrets() error {
	lines := slices.Concat(secretLines(v.pins), secretLines(v.releases), secretLines(v.catalogs))
	if len(lines) == 0 {
		return nil
	}
	if more := len(lines) - maxNamed; more > 0 {
		lines = append(lines[:maxNamed], "and "+message.Count(more, "more object"))
	}
	return fmt.Errorf("these values look like secrets, so nothing was written:\n%s\n"+
		"Move a pin's to its cluster with pinion pin ADDON VERSION --cluster NAME --secrets-to CONTEXT. "+
		"A release cannot change: publish another version without them, and delete it. "+
		"List a value that is no secret in the object's annotation %s", strings.Join(lines, "\n"), v1alpha1.NotSecretAnnotation)
}

func secretLines[T any](items []stored[T]) (lines []string) {
	for _, item := range items {
		if _, paths := values.SecretsIn(item.raw); len(paths) > 0 {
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
	var needed, nulls, upgrading []string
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
	}
	note(needed, "another hub needs these first, and they are not exported: %s")
	note(nulls, "the values of %s hold null, which a client-side apply removes: apply with --server-side")
	note(upgrading, "the automatic upgrades of %s edit pins on the hub: set autoUpgrade.rollout.git once Git holds the pins")
	for _, refused := range v.refusedWhenNew() {
		lines = append(lines, fmt.Sprintf("another hub would refuse %s: %s", message.List(refused.pins, maxNamed), refused.Message))
	}
	return lines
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
	var releases []v1alpha1.AddOnRelease
	for _, release := range v.releases {
		releases = append(releases, *release.object)
	}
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
		refusal := plan.Admit(policy.Creation(p), plan.ClusterAndCatalog{Releases: byAddOn[p.Name], Catalog: catalogs[p.Name]}).FirstRefusal()
		if refusal == nil {
			continue
		}
		desired := version.Canonical(p.Spec.DesiredVersion)
		i := slices.IndexFunc(refused, func(r refusedPins) bool {
			return r.addOn == p.Name && r.version == desired && r.Reason == refusal.Reason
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
	fields, _ := value.(map[string]any)
	for _, field := range fields {
		if field == nil || hasNull(field) {
			return true
		}
	}
	return false
}
