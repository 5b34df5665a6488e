package admit

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
	"github.com/pinion-fleet/pinion/internal/selector"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// maxNamed bounds the profiles, add-ons or clusters that a message lists.
const maxNamed = 5

// Hub is what a profile or a rollout is judged against.
type Hub struct {
	// Releases has at least those of the object's add-ons.
	Releases []v1alpha1.AddOnRelease
	// Profiles are all that there are. The fields below them matter only to a profile's content.
	Profiles []v1alpha1.AddOnProfile

	Clusters []*clusterv1.ManagedCluster
	// Placements has those of the content's selector and of the profiles'.
	Placements selector.Placements
	// Pinned has at least those of the required add-ons that have a pin which no profile has made.
	Pinned sets.Set[string]
	// Revisions are the stored ones of the profile that is edited.
	Revisions []profile.Source
	// UnusableSecrets says what is wrong with each such Secret that the content names.
	UnusableSecrets []*policy.Refusal
}

func (h Hub) releasesOf(addOn string) policy.ReleaseSet {
	return policy.NewReleaseSet(addOn, h.Releases)
}

// profile returns the one of a name, or nil.
func (h Hub) profile(name string) *v1alpha1.AddOnProfile {
	if i := slices.IndexFunc(h.Profiles, func(p v1alpha1.AddOnProfile) bool { return p.Name == name }); i >= 0 {
		return &h.Profiles[i]
	}
	return nil
}

func (h Hub) profileChoices() string {
	var names []string
	for i := range h.Profiles {
		names = append(names, h.Profiles[i].Name)
	}
	if len(names) == 0 {
		return "Create it first"
	}
	slices.Sort(names)
	return "Create it first, or name one of " + message.List(names, maxNamed)
}

// versionsHad returns those that the stored revisions have of an add-on.
func (h Hub) versionsHad(addOn string) (had []v1alpha1.Version) {
	for i := range h.Revisions {
		had = append(had, h.Revisions[i].VersionOf(addOn))
	}
	return had
}

// Profile judges a write of a profile. old is nil on a create. It refuses only what the
// write brings in, so that a profile that has become invalid can still be edited.
func Profile(old, p *v1alpha1.AddOnProfile, hub Hub) (v Verdict) {
	spec := field.NewPath("spec")
	v.checkContent(contentEdit{name: p.Name, stored: old, written: p, content: &p.Spec.ProfileContent, path: spec}, hub)
	if old == nil || !equality.Semantic.DeepEqual(old.Spec.Rollout, p.Spec.Rollout) {
		v.fail(policy.CheckRolloutTemplate(new(p.Spec.Rollout.Template()), spec.Child("rollout"))...)
	}
	return v
}

// contentEdit is new content for a profile, from a write of it or from a rollout's draft.
type contentEdit struct {
	name    string
	content *v1alpha1.ProfileContent
	path    *field.Path
	// stored is nil if there is no such profile yet, and written is nil for a draft.
	stored, written *v1alpha1.AddOnProfile
}

// restores reports whether the edit is a restore from a backup. The mark stays on a profile for good, and must not exempt every later edit.
func (e contentEdit) restores() bool {
	return e.written != nil && v1alpha1.Restored(e.written) && (e.stored == nil || v1alpha1.RestoreMark(e.stored) != v1alpha1.RestoreMark(e.written))
}

func (v *Verdict) checkContent(edit contentEdit, hub Hub) {
	revision := profile.Compile(profile.Source{Profile: edit.name, ProfileContent: *edit.content}, edit.path)
	faults := revision.Faults
	if !edit.restores() {
		faults = append(faults, misplacedSettings(edit.content, edit.path, hub)...)
	}
	if len(faults) > 0 && edit.stored != nil && edit.written != nil {
		before := slices.Concat(profile.Of(edit.stored).Revision.Faults, misplacedSettings(&edit.stored.Spec.ProfileContent, edit.path, hub))
		faults = slices.DeleteFunc(faults, func(fault *field.Error) bool {
			return slices.ContainsFunc(before, func(known *field.Error) bool { return reflect.DeepEqual(known, fault) })
		})
	}
	v.fail(faults...)
	for _, warning := range revision.Warnings {
		v.Warnings = append(v.Warnings, Warning(warning))
	}
	for i := range edit.content.AddOns {
		addOn, at := &edit.content.AddOns[i], edit.path.Child("addOns").Index(i).Child("version")
		v.checkVersion(edit, addOn, at, hub)
		v.checkRequirements(edit, addOn, at, hub)
	}
	v.checkImages(edit, hub)
	for _, refusal := range hub.UnusableSecrets {
		v.warn("%s. Until then the profile gets no new revision", refusal.Message)
	}
	if len(revision.Faults) == 0 {
		v.checkOverlaps(edit, hub)
	}
}

// checkVersion judges an add-on's version if the edit changes it.
func (v *Verdict) checkVersion(edit contentEdit, addOn *v1alpha1.ProfileAddOn, path *field.Path, hub Hub) {
	if edit.stored != nil && version.Same(edit.stored.Spec.VersionOf(addOn.Name), addOn.Version) {
		return
	}
	releases := hub.releasesOf(addOn.Name)
	switch refusal := plan.Open(releases, addOn.Version); {
	case refusal == nil:
		v.warnIfDeleted(releases.Release(addOn.Version))
		v.warnIfUntrusted(releases.Release(addOn.Version))
	case refusal.Reason == v1alpha1.ReasonInvalidVersion:
		// Compile has said so.
	case edit.restores():
		v.warnAt(path, "the restored profile can give no cluster this version yet: %s", refusal.Message)
	case edit.written != nil && gitops.Reverts(edit.written, addOn.Version, hub.versionsHad(addOn.Name)):
		// A refusal would fail the tool's whole sync. A rollout applies the same rules to each pin.
		v.warnAt(path, "the reverted profile can give no more clusters this version: %s", refusal.Message)
	default:
		v.refuse(path, addOn.Name, refusal)
	}
}

// misplacedSettings refuses each setting of an add-on whose release has no use for any.
func misplacedSettings(content *v1alpha1.ProfileContent, path *field.Path, hub Hub) (errs field.ErrorList) {
	for i := range content.AddOns {
		addOn, at := &content.AddOns[i], path.Child("addOns").Index(i)
		refusal := hub.takesNoSettings(addOn)
		if refusal == nil {
			continue
		}
		check := func(settings *v1alpha1.ProfileSettings, at *field.Path) {
			refuse := func(name string, count int) {
				if count > 0 {
					errs = append(errs, policy.Invalid(at.Child(name), refusal.Message))
				}
			}
			given, _ := values.FromRaw(settings.Values) // Compile refuses those that cannot be read
			refuse("values", len(given))
			refuse("patches", len(settings.Patches))
			refuse("secrets", len(settings.Secrets))
		}
		check(&addOn.ProfileSettings, at)
		for o := range addOn.Overrides {
			check(&addOn.Overrides[o].ProfileSettings, at.Child("overrides").Index(o))
		}
	}
	return errs
}

func (h Hub) takesNoSettings(addOn *v1alpha1.ProfileAddOn) *policy.Refusal {
	if release := h.releasesOf(addOn.Name).Release(addOn.Version); release != nil {
		return plan.TakesNoSettings(release)
	}
	return nil
}

func (v *Verdict) checkImages(edit contentEdit, hub Hub) {
	var unreached []string
	for i := range edit.content.AddOns {
		if addOn := &edit.content.AddOns[i]; len(edit.content.Images) > 0 && hub.takesNoSettings(addOn) != nil {
			unreached = append(unreached, addOn.Name)
		}
	}
	if len(unreached) > 0 {
		v.warnAt(edit.path.Child("images"), "does not reach %s, which OCM delivers: set registries in an AddOnDeploymentConfig", message.List(unreached, maxNamed))
	}
}

// checkRequirements asks the hub's own rule about a cluster that has the profile's
// versions. It leaves out a requirement that may be met from outside the profile.
func (v *Verdict) checkRequirements(edit contentEdit, addOn *v1alpha1.ProfileAddOn, path *field.Path, hub Hub) {
	release := hub.releasesOf(addOn.Name).Release(addOn.Version).DeepCopy()
	if release == nil {
		return
	}
	versions := map[string]v1alpha1.Version{}
	release.Spec.Requires = slices.DeleteFunc(release.Spec.Requires, func(need v1alpha1.Requirement) bool {
		if own := edit.content.VersionOf(need.AddOn); own != "" {
			versions[need.AddOn] = own
			return false
		}
		return need.AddOn == v1alpha1.AgentName || hub.Pinned.Has(need.AddOn) ||
			slices.ContainsFunc(hub.Profiles, func(p v1alpha1.AddOnProfile) bool { return p.Name != edit.name && p.Spec.VersionOf(need.AddOn) != "" })
	})
	if refusal := plan.SettledNeighbours(addOn.Name, nil, versions, hub.releasesOf).Unmet(release, addOn.Waive); refusal != nil {
		v.warnAt(path, "a cluster that has only this profile would wait: %s", refusal.Message)
	}
}

// checkOverlaps warns of each other profile that names one of the add-ons for one of the clusters.
func (v *Verdict) checkOverlaps(edit contentEdit, hub Hub) {
	for i := range hub.Profiles {
		other := &hub.Profiles[i]
		var shared []string
		for _, addOn := range edit.content.AddOns {
			if other.Name != edit.name && other.Spec.VersionOf(addOn.Name) != "" {
				shared = append(shared, addOn.Name)
			}
		}
		if len(shared) == 0 {
			continue
		}
		if where := hub.intersection(&edit.content.Clusters, &other.Spec.Clusters); where != "" {
			v.warnAt(edit.path.Child("clusters"), "the profile %s also has %s for %s. Each pin stays with the profile that had it first: take the add-on or the clusters out of one",
				other.Name, message.List(shared, maxNamed), where)
		}
	}
}

// intersection names the clusters that two selectors share, or returns "". Some pairs share clusters in any fleet.
func (h Hub) intersection(a, b *v1alpha1.ClusterSelector) string {
	inA, inB := h.Placements.Selector(a), h.Placements.Selector(b)
	var both []string
	for _, c := range h.Clusters {
		if inA(c.Name, c.Labels) && inB(c.Name, c.Labels) {
			both = append(both, c.Name)
		}
	}
	same, all := equality.Semantic.DeepEqual, &v1alpha1.ClusterSelector{All: true}
	switch {
	case len(both) > 0:
		return message.List(both, maxNamed)
	case same(a, b) || same(a, all) || same(b, all):
		return "the same clusters"
	default:
		return ""
	}
}
