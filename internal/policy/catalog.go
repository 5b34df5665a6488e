package policy

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/metric"
	"github.com/pinion-fleet/pinion/internal/version"
)

// CheckCatalog returns what is wrong with a catalog's settings.
func CheckCatalog(catalog *v1alpha1.AddOnCatalogSpec) field.ErrorList {
	spec := field.NewPath("spec")
	errs := CheckVersion(spec.Child("hubVersion"), catalog.HubVersion)
	errs = append(errs, checkSigners(spec.Child("signatures"), catalog.Signatures)...)
	for i, line := range catalog.Recommended {
		at := spec.Child("recommended").Index(i)
		errs = append(errs, checkRange(at.Child("kubernetesVersion"), line.KubernetesVersion)...)
		if _, err := version.Parse(line.Version); err != nil {
			errs = append(errs, Invalid(at.Child("version"), err.Error()))
		}
		if slices.ContainsFunc(catalog.Recommended[:i], func(earlier v1alpha1.Recommendation) bool {
			return earlier.KubernetesVersion == "" || earlier.KubernetesVersion == line.KubernetesVersion
		}) {
			errs = append(errs, Invalid(at, "would never count, since an earlier line fits all its clusters: remove it, or move it up"))
		}
	}
	if catalog.Discover != nil {
		errs = append(errs, checkDiscovery(spec.Child("discover"), catalog.Discover)...)
	}
	if catalog.AutoUpgrade != nil {
		errs = append(errs, CheckRolloutTemplate(&catalog.AutoUpgrade.Rollout, spec.Child("autoUpgrade", "rollout"))...)
	}
	return errs
}

func checkDiscovery(path *field.Path, d *v1alpha1.Discovery) field.ErrorList {
	errs := append(checkRange(path.Child("versions"), d.Versions), metric.Check(d.Verify.Metrics, path.Child("verify", "metrics"))...)
	if d.Digest != "" {
		errs = append(errs, field.Forbidden(path.Child("digest"), "each version has a digest of its own, which the hub resolves: leave it out"))
	}
	if i := d.Interval; i != nil && (i.Duration < v1alpha1.MinDiscoveryInterval || i.Duration > v1alpha1.MaxDiscoveryInterval) {
		errs = append(errs, field.Invalid(path.Child("interval"), i.Duration.String(),
			fmt.Sprintf("must be from %s to %.0fh", v1alpha1.MinDiscoveryInterval, v1alpha1.MaxDiscoveryInterval.Hours())))
	}
	return append(errs, checkChart(path, &d.HelmDelivery)...)
}

// Suspended says why a catalog may neither discover releases nor start rollouts.
// A restore brings objects back one by one, and may drop their statuses, so a
// restored catalog cannot tell what is new.
func Suspended(catalog *v1alpha1.AddOnCatalog) *Refusal {
	if v1alpha1.Restored(catalog) {
		return Refuse(v1alpha1.ReasonRestored,
			"this catalog came from a backup. Once the restore is complete, deprecate any version that must not run, and remove the label %s or the annotation %s from it",
			v1alpha1.VeleroRestoreLabel, v1alpha1.RestoredAnnotation)
	}
	if errs := CheckCatalog(&catalog.Spec); len(errs) > 0 {
		return Refuse(v1alpha1.ReasonInvalidCatalog, "%v. Correct the catalog", errs.ToAggregate())
	}
	return nil
}

// CatalogSettings returns a catalog's spec, with the lower of the hub's versions that it states and that the hub has found.
func CatalogSettings(catalog *v1alpha1.AddOnCatalog) v1alpha1.AddOnCatalogSpec {
	spec := catalog.Spec
	if found := catalog.Status.HubVersion; found != "" && (spec.HubVersion == "" || version.Lower(found, spec.HubVersion)) {
		spec.HubVersion = found
	}
	return spec
}
