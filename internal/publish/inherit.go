package publish

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// inherit completes the release from the previous one, and says how. A version that is
// published again is completed from its own release, so that only what was given is compared.
func (p *Publication) inherit(releases policy.ReleaseSet) (notes []string, err error) {
	existing, previous := releases.Release(p.Release.Spec.Version), previousRelease(releases, p.Release.Spec.Version)
	switch {
	case p.options.Fresh:
	case existing != nil && existing.Spec.Helm != nil:
		inheritDelivery(p.Release.Spec.Helm, existing.Spec.Helm, p.options.Settings)
	case existing == nil && previous != nil:
		return carryOver(p.Release, previous, p.options.Settings)
	}
	return nil, nil
}

// previousRelease returns the highest Helm release below a version, or nil.
func previousRelease(releases policy.ReleaseSet, v v1alpha1.Version) *v1alpha1.AddOnRelease {
	for _, release := range slices.Backward(releases.All()) {
		if version.Compare(release.Spec.Version, v) < 0 && release.Spec.Helm != nil {
			return release
		}
	}
	return nil
}

// carryOver gives a new release the settings of the previous one, except those that
// were given. It returns sentences that say what it took, and what it left behind.
func carryOver(release, previous *v1alpha1.AddOnRelease, given Settings) (lines []string, err error) {
	own := release.Spec
	// Taking the whole spec carries a setting over unless it is known to belong to one version.
	spec := *previous.Spec.DeepCopy()
	spec.Version, spec.Deprecated, spec.ValueMigrations = own.Version, false, nil
	spec.Helm = own.Helm.DeepCopy()
	notInherited := inheritDelivery(spec.Helm, previous.Spec.Helm, given)
	if given.StableFor != nil {
		spec.StableFor = own.StableFor
	}
	given.setRules(&spec)
	for _, need := range previous.Spec.Requires {
		if !slices.ContainsFunc(spec.Requires, func(kept v1alpha1.Requirement) bool { return kept.AddOn == need.AddOn }) {
			notInherited = append(notInherited, "the requirement "+need.AddOn+" (--requires lacks it)")
		}
	}
	// A range that admits the previous version marks a stop that later versions must respect
	// too. One that does not would forbid the step between the two.
	for name, r := range map[string]*v1alpha1.Range{"upgradeFrom": &spec.UpgradeFrom, "rollbackTo": &spec.RollbackTo} {
		if !version.In(previous.Spec.Version, *r) {
			notInherited = append(notInherited, fmt.Sprintf("%s (%q excludes %s)", name, *r, previous.Spec.Version))
			*r = ""
		}
	}
	release.Spec = spec
	values.DeclareNotSecret(&release.ObjectMeta, values.NotSecret(previous.Annotations))

	carried, err := addedFields(&own, &spec)
	if len(carried) > 0 {
		lines = append(lines, fmt.Sprintf("Carried over from %s: %s. --fresh carries nothing over.", previous.Spec.Version, strings.Join(carried, ", ")))
	}
	if len(notInherited) > 0 {
		lines = append(lines, fmt.Sprintf("Not carried over from %s: %s.", previous.Spec.Version, strings.Join(slices.Sorted(slices.Values(notInherited)), "; ")))
	}
	return lines, err
}

// inheritDelivery fills in the settings that were not given, and names those that it leaves behind.
func inheritDelivery(helm, from *v1alpha1.HelmDelivery, given Settings) (notInherited []string) {
	if given.Namespace == nil {
		helm.Namespace = from.Namespace
	}
	if given.ReleaseName == nil {
		helm.ReleaseName = from.ReleaseName
	}
	if given.AllowInstances == nil {
		helm.AllowInstances = from.AllowInstances
	}
	if given.Values == nil {
		helm.Values = from.Values
	}
	if given.PostHooks == nil {
		helm.PostHooks = from.PostHooks
	}
	if given.SkipSchemaValidation == nil {
		helm.SkipSchemaValidation = from.SkipSchemaValidation
	}
	had, _ := values.FromRaw(from.Values) // admission has read them
	has, _ := values.FromRaw(helm.Values)
	if dropped := values.Dropped(had, has); len(dropped) > 0 {
		notInherited = append(notInherited, "the values "+message.List(dropped, maxNamed)+" (--values lacks them)")
	}

	// A Secret, and the permission to do without TLS, hold only for the registry that they were given for.
	sameRegistry := registryHost(helm.Chart) == registryHost(from.Chart) && from.Repository == ""
	switch {
	case from.SecretRef == nil:
	case sameRegistry && ptr.Deref(given.Secret, from.SecretRef.Name) == from.SecretRef.Name:
		helm.SecretRef = from.SecretRef.DeepCopy()
		helm.SecretRef.Distribute = ptr.Deref(given.DistributeSecret, from.SecretRef.Distribute)
	case given.Secret != nil:
		if from.DistributesSecret() && helm.SecretRef != nil && given.DistributeSecret == nil {
			notInherited = append(notInherited, "helm.secretRef.distribute (it was for another Secret or registry: see --distribute-secret)")
		}
	default:
		notInherited = append(notInherited, "helm.secretRef (it was for another registry: see --secret)")
	}
	switch {
	case given.PlainHTTP != nil, !from.PlainHTTP:
	case sameRegistry:
		helm.PlainHTTP = true
	default:
		notInherited = append(notInherited, "helm.plainHTTP (it was for another registry: see --plain-http)")
	}
	return notInherited
}

func registryHost(chart string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(chart, "oci://"), "/")
	return host
}

// addedFields names, as the API does, the fields that after sets and before does not.
func addedFields(before, after *v1alpha1.AddOnReleaseSpec) ([]string, error) {
	var names [2][]string
	for i, spec := range []*v1alpha1.AddOnReleaseSpec{before, after} {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
		if err != nil {
			return nil, err
		}
		helm, _ := fields["helm"].(map[string]any)
		for name := range helm {
			fields["helm."+name] = nil
		}
		verify, _ := fields["verify"].(map[string]any)
		delete(fields, "verify")
		for name := range verify {
			fields["verify."+name] = nil
		}
		names[i] = slices.Sorted(maps.Keys(fields))
	}
	return slices.DeleteFunc(names[1], func(name string) bool { return slices.Contains(names[0], name) }), nil
}
