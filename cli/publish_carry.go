package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// previousRelease returns the release that comes before a version, if that is a Helm release.
func previousRelease(offer policy.ReleaseSet, v v1alpha1.Version) *v1alpha1.AddOnRelease {
	for _, release := range slices.Backward(offer.All()) {
		if version.Compare(release.Spec.Version, v) < 0 && release.Spec.Helm != nil {
			return release
		}
	}
	return nil
}

// carryOver gives a new release the settings of the previous one, except those for which a
// flag was given. It returns sentences that say what it took, and what it left behind.
func carryOver(release, previous *v1alpha1.AddOnRelease, given func(flag string) bool) (lines []string, err error) {
	own := release.Spec
	// Taking the whole spec carries a setting over unless it is known to belong to one version.
	spec := *previous.Spec.DeepCopy()
	spec.Version, spec.Deprecated, spec.ValueMigrations = own.Version, false, nil
	spec.Helm = own.Helm.DeepCopy()
	left := inheritDelivery(spec.Helm, previous.Spec.Helm, given)
	if given("stable-for") {
		spec.StableFor = own.StableFor
	}
	// A range that admits the previous version marks a stop that later versions must respect
	// too. One that does not would forbid the step between the two.
	for name, r := range map[string]*v1alpha1.Range{"upgradeFrom": &spec.UpgradeFrom, "rollbackTo": &spec.RollbackTo} {
		if !version.In(previous.Spec.Version, *r) {
			left, *r = append(left, fmt.Sprintf("%s (%q excludes %s)", name, *r, previous.Spec.Version)), ""
		}
	}
	release.Spec = spec
	declareNotSecret(&release.ObjectMeta, values.NotSecret(previous.Annotations))

	carried, err := addedFields(&own, &spec)
	if len(carried) > 0 {
		lines = append(lines, fmt.Sprintf("Carried over from %s: %s. --fresh carries nothing over.", previous.Spec.Version, strings.Join(carried, ", ")))
	}
	if len(left) > 0 {
		lines = append(lines, fmt.Sprintf("Not carried over from %s: %s.", previous.Spec.Version, strings.Join(slices.Sorted(slices.Values(left)), "; ")))
	}
	return lines, err
}

// inheritDelivery fills in the settings for which no flag was given, and names those that it leaves behind.
func inheritDelivery(helm, from *v1alpha1.HelmDelivery, given func(flag string) bool) (left []string) {
	if !given("namespace") {
		helm.Namespace = from.Namespace
	}
	if !given("release-name") {
		helm.ReleaseName = from.ReleaseName
	}
	if !given("values") {
		helm.Values = from.Values
	}
	if !given("post-hooks") {
		helm.PostHooks = from.PostHooks
	}
	if !given("skip-schema-validation") {
		helm.SkipSchemaValidation = from.SkipSchemaValidation
	}
	had, _ := values.FromRaw(from.Values) // admission has read them
	has, _ := values.FromRaw(helm.Values)
	if dropped := values.Dropped(had, has); len(dropped) > 0 {
		left = append(left, "the values "+message.List(dropped, maxNamed)+" (--values lacks them)")
	}

	// Credentials, and leave to do without TLS, are for the registry that they were given for.
	sameRegistry := registryHost(helm.Chart) == registryHost(from.Chart) && from.Repository == ""
	inherits := func(flag, field string, set bool) bool {
		if set && !given(flag) && !sameRegistry {
			left = append(left, fmt.Sprintf("helm.%s (it was for another registry: see --%s)", field, flag))
		}
		return !given(flag) && sameRegistry
	}
	if inherits("secret", "secretRef", from.SecretRef != nil) {
		helm.SecretRef = from.SecretRef
	}
	if inherits("plain-http", "plainHTTP", from.PlainHTTP) {
		helm.PlainHTTP = from.PlainHTTP
	}
	return left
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
		names[i] = slices.Sorted(maps.Keys(fields))
	}
	return slices.DeleteFunc(names[1], func(name string) bool { return slices.Contains(names[0], name) }), nil
}
