package plan

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// maxHops is the API's bound on a path.
const maxHops = 64

// Path is the releases through which a request goes, the one that it asks for last.
type Path []*v1alpha1.AddOnRelease

// Versions returns those of the path's releases.
func (p Path) Versions() (versions []v1alpha1.Version) {
	for _, release := range p {
		versions = append(versions, version.Canonical(release.Spec.Version))
	}
	return versions
}

// routeInput is all that a pin's way to its desired version depends on.
type routeInput struct {
	ClusterAndCatalog
	spec *v1alpha1.AddOnPinSpec
	// status is the pin's as it was before this request.
	status *v1alpha1.AddOnPinStatus
	// order is the last one that the cluster was sent. It may be nil.
	order *v1alpha1.AddOnOrder
	// waived are the pin's waivers that are for this version.
	waived v1alpha1.Waivers
	// from is what the cluster runs; empty for an install.
	from v1alpha1.Version
}

// route returns the releases to go through, the target last, or the first
// reason why there is no way. Staying on a version, which is also the way back
// from a failed attempt, is always possible.
func (in routeInput) route(target *v1alpha1.AddOnRelease) (Path, *policy.Refusal) {
	direct := Path{target}
	if refusal := in.unsigned(direct, policy.Untrusted); refusal != nil {
		return direct, refusal
	}
	if refusal := in.unlessWaived(in.staleOverride(target)); refusal != nil || version.Same(in.from, target.Spec.Version) {
		return direct, refusal
	}
	if refusal := cmp.Or(in.skewed(target), in.unlessWaived(in.wrongKubernetes(target))); refusal != nil || in.from == "" {
		return direct, refusal
	}
	if version.Lower(target.Spec.Version, in.from) {
		return direct, cmp.Or(in.rollbackForbidden(target), in.unlessWaived(in.tooFarBack(target)))
	}
	if path := in.shortestPath(target, in.Catalog.Signatures); path != nil {
		return path, nil
	}
	if path := in.shortestPath(target, nil); path != nil {
		// Only a signature is missing, which says more than that there is no path.
		return path, in.unsigned(path, policy.Untrusted)
	}
	return direct, in.unlessWaived(found(v1alpha1.ReasonNoUpgradePath, releaseObject(target), "Publish a release in between, or choose another version",
		"%s %s upgrades only from %s, and no chain of releases leads there from %s", in.Releases.AddOn, target.Spec.Version, target.Spec.UpgradeFrom, in.from))
}

func (in routeInput) unlessWaived(refusal *policy.Refusal) *policy.Refusal {
	return unlessWaived(in.waived, refusal)
}

func unlessWaived(waived v1alpha1.Waivers, refusal *policy.Refusal) *policy.Refusal {
	if refusal != nil && waived.Has(refusal.Finding.Name) {
		return nil
	}
	return refusal
}

// shortestPath finds the shortest chain by searching back from the target, and of
// several takes the highest version at each hop. It passes through no
// withdrawn release, no prerelease and none that the cluster cannot run, nor, given signers, one that is untrusted.
func (in routeInput) shortestPath(target *v1alpha1.AddOnRelease, signers []v1alpha1.TrustedSigner) Path {
	if version.In(in.from, target.Spec.UpgradeFrom) {
		return Path{target}
	}
	unseen := slices.DeleteFunc(in.Releases.All(), func(r *v1alpha1.AddOnRelease) bool {
		v := r.Spec.Version
		return !version.Lower(in.from, v) || !version.Lower(v, target.Spec.Version) || policy.Withdrawn(r) || version.Prerelease(v) ||
			in.spec.Location.SiteOf(&r.Spec) != in.spec.Location.SiteOf(&target.Spec) || in.unlessWaived(in.wrongKubernetes(r)) != nil ||
			policy.Untrusted(r, signers) != nil
	})
	slices.Reverse(unseen)

	next := map[*v1alpha1.AddOnRelease]*v1alpha1.AddOnRelease{}
	// Each level is one hop further from the target, and is kept highest first.
	level := []*v1alpha1.AddOnRelease{target}
	for hops := 1; len(level) > 0 && hops <= maxHops; hops++ {
		var further []*v1alpha1.AddOnRelease
		for _, to := range level {
			from, _ := version.ParseRange(to.Spec.UpgradeFrom) // a malformed range leads from nowhere
			if from.Contains(in.from) {
				var path Path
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

func (in routeInput) wrongKubernetes(release *v1alpha1.AddOnRelease) *policy.Refusal {
	needs := release.Spec.KubernetesVersion
	if policy.KubernetesIn(in.Kubernetes, needs) {
		return nil
	}
	return found(v1alpha1.ReasonUnsupportedKubernetes, releaseObject(release), "Upgrade the cluster first, or choose another version",
		"%s %s needs Kubernetes %s, and the cluster reports %s", release.Spec.AddOn, release.Spec.Version, needs, cmp.Or(in.Kubernetes, "no version yet"))
}

func (in routeInput) skewed(target *v1alpha1.AddOnRelease) *policy.Refusal {
	hub, to := in.Catalog.HubVersion, target.Spec.Version
	catalog := "AddOnCatalog " + v1alpha1.BaseAddOn(in.Releases.AddOn)
	if hub == "" {
		if in.Releases.AddOn == v1alpha1.KlusterletName && in.from != "" && version.Lower(in.from, to) {
			return found(v1alpha1.ReasonVersionSkew, catalog, "Set the catalog's hubVersion to the version of OCM on the hub",
				"a klusterlet may not be newer than the hub, whose version is not known")
		}
		return nil
	}
	if _, err := version.Parse(hub); err != nil {
		return found(v1alpha1.ReasonVersionSkew, catalog, "Correct the catalog", "the catalog's hubVersion: %v", err)
	}
	if version.Lower(hub, to) {
		return found(v1alpha1.ReasonVersionSkew, catalog, "Upgrade that first, and raise the catalog's hubVersion",
			"%s is newer than the add-on's hub controller, %s", to, hub)
	}
	hubMajor, hubMinor := version.Line(hub)
	major, minor := version.Line(to)
	if skew := in.Catalog.MaxMinorSkew; skew != nil && (major < hubMajor || hubMinor-minor > uint64(*skew)) {
		return found(v1alpha1.ReasonVersionSkew, catalog, "Choose a newer version",
			"%s is more than %s behind the add-on's hub controller, %s", to, message.Count(*skew, "minor version"), hub)
	}
	return nil
}

func (in routeInput) rollbackForbidden(target *v1alpha1.AddOnRelease) *policy.Refusal {
	const remedy = "Ask a fleet admin to change the catalog's rollback policy"
	catalog := "AddOnCatalog " + v1alpha1.BaseAddOn(in.Releases.AddOn)
	switch rule := in.Catalog.Rollback; {
	case rule == v1alpha1.RollbackPrevious && !version.Same(target.Spec.Version, in.status.PreviousVersion):
		return found(v1alpha1.ReasonRollbackForbidden, catalog, remedy,
			"%s may be rolled back only to the cluster's previous version, which is %s", in.Releases.AddOn, cmp.Or(in.status.PreviousVersion, "none"))
	case rule == v1alpha1.RollbackAfterFailure && !failedOrUnhealthy(in.status):
		return found(v1alpha1.ReasonRollbackForbidden, catalog, remedy, "%s may be rolled back only after a failure, or while it is unhealthy", in.Releases.AddOn)
	default:
		return nil
	}
}

// failedOrUnhealthy reports whether the add-on is unhealthy, or the last request that ended failed.
func failedOrUnhealthy(status *v1alpha1.AddOnPinStatus) bool {
	last := slices.IndexFunc(status.History, func(e v1alpha1.HistoryEntry) bool {
		return e.State == v1alpha1.StateSucceeded || e.State == v1alpha1.StateFailed
	})
	return (last >= 0 && status.History[last].State == v1alpha1.StateFailed) || meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionAvailable)
}

func (in routeInput) tooFarBack(target *v1alpha1.AddOnRelease) *policy.Refusal {
	current := in.Releases.Release(in.from)
	if current == nil || version.In(target.Spec.Version, current.Spec.RollbackTo) {
		return nil
	}
	return found(v1alpha1.ReasonRollbackTooFar, releaseObject(current), "Choose a version in that range",
		"%s %s can be rolled back only to %s, not to %s", in.Releases.AddOn, in.from, current.Spec.RollbackTo, target.Spec.Version)
}

// staleOverride keeps a status from claiming one version while an overridden
// image of another runs.
func (in routeInput) staleOverride(target *v1alpha1.AddOnRelease) *policy.Refusal {
	from, to := in.from, target.Spec.Version
	asked := new(in.spec.Target())
	hasRun := sameButForRevision(asked, in.status.LastGoodTarget) || sameButForRevision(asked, in.status.PreviousTarget)
	if hasRun {
		from = asked.Version
	}
	stale := func(who, remedy string, overridden []v1alpha1.ValuePath, writtenFor v1alpha1.Version) *policy.Refusal {
		if len(overridden) == 0 || writtenFor == "" || version.Same(writtenFor, to) {
			return nil
		}
		return found(v1alpha1.ReasonStaleValues, "AddOnPin "+in.Releases.AddOn, remedy+string(to),
			"%s overrides %s for version %s, so that would go on running under the name %s", who, message.List(overridden, 5), writtenFor, to)
	}

	own := migrated(in.Releases, in.spec.Values, target)
	refusal := stale("the pin", "Remove the override, or bring it up to date and set valuesFor: ",
		values.Versioned(own, target.Spec.VersionedValues), cmp.Or(in.spec.ValuesFor, from))
	profile := in.spec.Profile
	if refusal != nil || profile == nil || hasRun || version.Same(in.spec.ValuesFor, to) {
		return refusal
	}

	var given values.Values
	for _, layer := range profile.Layers {
		given = values.Merge(given, migrated(in.Releases, layer.Values, target))
	}
	inForce := slices.DeleteFunc(values.Versioned(given, target.Spec.VersionedValues), func(path v1alpha1.ValuePath) bool {
		_, replaced := own.At(path)
		return replaced
	})
	if !version.Same(profile.Version, to) {
		return stale("the profile "+profile.Name, "Override that in the pin's own values, and set the pin's valuesFor: ", inForce, profile.Version)
	}
	return stale("the profile "+profile.Name, "Remove the override, or bring it up to date and give the profile's add-on valuesFor: ", inForce, cmp.Or(profile.ValuesFor, from))
}

// sameButForRevision is [policy.SameTarget] for a profile that may have come back to earlier content, as by a revert in Git.
func sameButForRevision(asked, earlier *v1alpha1.PinTarget) bool {
	if earlier != nil && asked.Profile != nil && earlier.Profile != nil && asked.Profile.Digest == earlier.Profile.Digest && asked.Profile.Version == earlier.Profile.Version {
		earlier = new(*earlier)
		earlier.Profile = asked.Profile
	}
	return policy.SameTarget(asked, earlier)
}

// found builds the Refusal of a check, which has the name of its reason.
func found(reason v1alpha1.Reason, object, remedy, format string, args ...any) *policy.Refusal {
	text := fmt.Sprintf(format, args...)
	return &policy.Refusal{Reason: reason, Message: text + ". " + remedy, Finding: &v1alpha1.Finding{
		Name: v1alpha1.Check(reason), Severity: v1alpha1.SeverityBlocking, Object: object, Message: text, Remedy: remedy,
	}}
}

func releaseObject(release *v1alpha1.AddOnRelease) string { return "AddOnRelease " + release.Name }
