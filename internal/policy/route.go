package policy

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// maxHops is the API's bound on a path.
const maxHops = 64

// Journey is a pin's way from what its cluster runs to its desired version.
type Journey struct {
	Spec *v1alpha1.AddOnPinSpec
	// Status is the pin's as it was before this request.
	Status *v1alpha1.AddOnPinStatus
	// Waived are the pin's waivers that are for this version.
	Waived v1alpha1.Waivers
	// From is what the cluster runs; empty for an install.
	From v1alpha1.Version
	// Kubernetes is the cluster's version as it reports it, if it does.
	Kubernetes string
	Catalog    v1alpha1.AddOnCatalogSpec
}

// Route returns the releases to go through, the target last, or the first
// reason why there is no way. Staying on a version, which is also the way back
// from a failed attempt, is always possible.
func (o Offer) Route(j Journey, target *v1alpha1.AddOnRelease) ([]*v1alpha1.AddOnRelease, *Refusal) {
	direct := []*v1alpha1.AddOnRelease{target}
	if refusal := j.unlessWaived(o.staleOverride(j, target)); refusal != nil || version.Same(j.From, target.Spec.Version) {
		return direct, refusal
	}
	if refusal := cmp.Or(o.skewed(j, target), j.unlessWaived(j.wrongKubernetes(target))); refusal != nil || j.From == "" {
		return direct, refusal
	}
	if version.Lower(target.Spec.Version, j.From) {
		return direct, cmp.Or(o.rollbackForbidden(j, target), j.unlessWaived(o.tooFarBack(j, target)))
	}
	if path := o.path(j, target); path != nil {
		return path, nil
	}
	return direct, j.unlessWaived(found(v1alpha1.ReasonNoUpgradePath, releaseObject(target), "Publish a release in between, or choose another version",
		"%s %s upgrades only from %s, and no chain of releases leads there from %s", o.AddOn, target.Spec.Version, target.Spec.UpgradeFrom, j.From))
}

// Versions returns those of a path's releases.
func Versions(path []*v1alpha1.AddOnRelease) (versions []v1alpha1.Version) {
	for _, release := range path {
		versions = append(versions, version.Canonical(release.Spec.Version))
	}
	return versions
}

func (j Journey) unlessWaived(refusal *Refusal) *Refusal { return unlessWaived(j.Waived, refusal) }

func unlessWaived(waived v1alpha1.Waivers, refusal *Refusal) *Refusal {
	if refusal != nil && waived.Has(refusal.Finding.Name) {
		return nil
	}
	return refusal
}

// path finds the shortest chain by searching back from the target, and of
// several takes the highest version at each hop. It passes through no
// withdrawn release, no prerelease and none that the cluster cannot run.
func (o Offer) path(j Journey, target *v1alpha1.AddOnRelease) []*v1alpha1.AddOnRelease {
	if version.In(j.From, target.Spec.UpgradeFrom) {
		return []*v1alpha1.AddOnRelease{target}
	}
	unseen := slices.DeleteFunc(o.All(), func(r *v1alpha1.AddOnRelease) bool {
		v := r.Spec.Version
		return !version.Lower(j.From, v) || !version.Lower(v, target.Spec.Version) || withdrawn(r) || version.Prerelease(v) ||
			j.Spec.Location.SiteOf(&r.Spec) != j.Spec.Location.SiteOf(&target.Spec) || j.unlessWaived(j.wrongKubernetes(r)) != nil
	})
	slices.Reverse(unseen)

	next := map[*v1alpha1.AddOnRelease]*v1alpha1.AddOnRelease{}
	// Each level is one hop further from the target, and is kept highest first.
	level := []*v1alpha1.AddOnRelease{target}
	for hops := 1; len(level) > 0 && hops <= maxHops; hops++ {
		var further []*v1alpha1.AddOnRelease
		for _, to := range level {
			from, _ := version.ParseRange(to.Spec.UpgradeFrom) // a malformed range leads from nowhere
			if from.Contains(j.From) {
				var path []*v1alpha1.AddOnRelease
				for r := to; r != nil; r = next[r] {
					path = append(path, r)
				}
				return path
			}
			unseen = slices.DeleteFunc(unseen, func(r *v1alpha1.AddOnRelease) bool {
				leads := from.Contains(r.Spec.Version) && version.Lower(r.Spec.Version, to.Spec.Version)
				if leads {
					next[r], further = to, append(further, r)
				}
				return leads
			})
		}
		slices.SortFunc(further, func(a, b *v1alpha1.AddOnRelease) int { return version.Compare(b.Spec.Version, a.Spec.Version) })
		level = further
	}
	return nil
}

func (j Journey) wrongKubernetes(release *v1alpha1.AddOnRelease) *Refusal {
	needs := release.Spec.KubernetesVersion
	if needs == "" || version.In(version.Kubernetes(j.Kubernetes), needs) {
		return nil
	}
	return found(v1alpha1.ReasonUnsupportedKubernetes, releaseObject(release), "Upgrade the cluster first, or choose another version",
		"%s %s needs Kubernetes %s, and the cluster reports %s", release.Spec.AddOn, release.Spec.Version, needs, cmp.Or(j.Kubernetes, "no version yet"))
}

func (o Offer) skewed(j Journey, target *v1alpha1.AddOnRelease) *Refusal {
	hub, to := j.Catalog.HubVersion, target.Spec.Version
	if hub == "" {
		return nil
	}
	catalog := "AddOnCatalog " + o.AddOn
	if _, err := version.Parse(hub); err != nil {
		return found(v1alpha1.ReasonVersionSkew, catalog, "Correct the catalog", "the catalog's hubVersion: %v", err)
	}
	if version.Lower(hub, to) {
		return found(v1alpha1.ReasonVersionSkew, catalog, "Upgrade that first, and raise the catalog's hubVersion",
			"%s is newer than the add-on's hub controller, %s", to, hub)
	}
	hubMajor, hubMinor := version.Line(hub)
	major, minor := version.Line(to)
	if skew := j.Catalog.MaxMinorSkew; skew != nil && (major < hubMajor || hubMinor-minor > uint64(*skew)) {
		return found(v1alpha1.ReasonVersionSkew, catalog, "Choose a newer version",
			"%s is more than %s behind the add-on's hub controller, %s", to, message.Count(*skew, "minor version"), hub)
	}
	return nil
}

func (o Offer) rollbackForbidden(j Journey, target *v1alpha1.AddOnRelease) *Refusal {
	const remedy = "Ask a fleet admin to change the catalog's rollback policy"
	catalog := "AddOnCatalog " + o.AddOn
	switch policy := j.Catalog.Rollback; {
	case policy == v1alpha1.RollbackPrevious && !version.Same(target.Spec.Version, j.Status.PreviousVersion):
		return found(v1alpha1.ReasonRollbackForbidden, catalog, remedy,
			"%s may be rolled back only to the cluster's previous version, which is %s", o.AddOn, cmp.Or(j.Status.PreviousVersion, "none"))
	case policy == v1alpha1.RollbackAfterFailure && !troubled(j.Status):
		return found(v1alpha1.ReasonRollbackForbidden, catalog, remedy, "%s may be rolled back only after a failure, or while it is unhealthy", o.AddOn)
	default:
		return nil
	}
}

// troubled reports whether the add-on is unhealthy, or the last request that ended failed.
func troubled(status *v1alpha1.AddOnPinStatus) bool {
	last := slices.IndexFunc(status.History, func(e v1alpha1.HistoryEntry) bool {
		return e.State == v1alpha1.StateSucceeded || e.State == v1alpha1.StateFailed
	})
	return (last >= 0 && status.History[last].State == v1alpha1.StateFailed) || meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionAvailable)
}

func (o Offer) tooFarBack(j Journey, target *v1alpha1.AddOnRelease) *Refusal {
	current := o.Release(j.From)
	if current == nil || version.In(target.Spec.Version, current.Spec.RollbackTo) {
		return nil
	}
	return found(v1alpha1.ReasonRollbackTooFar, releaseObject(current), "Choose a version in that range",
		"%s %s can be rolled back only to %s, not to %s", o.AddOn, j.From, current.Spec.RollbackTo, target.Spec.Version)
}

// staleOverride keeps a status from claiming one version while an overridden
// image of another runs.
func (o Offer) staleOverride(j Journey, target *v1alpha1.AddOnRelease) *Refusal {
	writtenFor := cmp.Or(j.Spec.ValuesFor, j.From)
	if asked := new(j.Spec.Target()); SameTarget(asked, j.Status.LastGoodTarget) || SameTarget(asked, j.Status.PreviousTarget) {
		// These values have run with this version.
		writtenFor = cmp.Or(j.Spec.ValuesFor, asked.Version)
	}
	overridden := values.Versioned(o.migrated(j.Spec, target), target.Spec.VersionedValues)
	if len(overridden) == 0 || writtenFor == "" || version.Same(writtenFor, target.Spec.Version) {
		return nil
	}
	return found(v1alpha1.ReasonStaleValues, "AddOnPin "+o.AddOn, "Remove the override, or bring it up to date and set valuesFor: "+string(target.Spec.Version),
		"the pin overrides %s for version %s, so that would go on running under the name %s", message.List(overridden, 5), writtenFor, target.Spec.Version)
}

// migrated returns a pin's values after the migrations of every release up to one.
func (o Offer) migrated(pin *v1alpha1.AddOnPinSpec, upTo *v1alpha1.AddOnRelease) values.Values {
	v, _ := values.FromRaw(pin.Values) // values that cannot be read are refused elsewhere
	if len(v) == 0 {
		return v
	}
	for _, release := range o.All() {
		if !version.Lower(upTo.Spec.Version, release.Spec.Version) {
			v = values.Migrate(v, release.Spec.ValueMigrations)
		}
	}
	return v
}

// ValuesAt returns the values of a hop: the pin's over the release's.
func (o Offer) ValuesAt(pin *v1alpha1.AddOnPinSpec, hop *v1alpha1.AddOnRelease) values.Values {
	base, _ := values.FromRaw(hop.Spec.Helm.Values) // CheckRelease has read them
	return values.Merge(base, o.ownValuesAt(pin, hop))
}

// ownValuesAt returns a pin's values, migrated for a hop. Overridden images were
// written for the last hop, so the others go without.
func (o Offer) ownValuesAt(pin *v1alpha1.AddOnPinSpec, hop *v1alpha1.AddOnRelease) values.Values {
	own := o.migrated(pin, hop)
	if !version.Same(hop.Spec.Version, pin.DesiredVersion) {
		for _, path := range values.Versioned(own, hop.Spec.VersionedValues) {
			own = own.Without(path)
		}
	}
	return own
}
