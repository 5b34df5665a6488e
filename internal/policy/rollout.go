package policy

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/metric"
	"github.com/pinion-fleet/pinion/internal/selector"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// CheckRollout returns what is wrong with a rollout, taken by itself.
func CheckRollout(rollout *v1alpha1.AddOnRolloutSpec) field.ErrorList {
	spec, template := field.NewPath("spec"), rollout.RolloutTemplate
	if rollout.Profile != "" && equality.Semantic.DeepEqual(template.Clusters, v1alpha1.ClusterSelector{}) {
		template.Clusters.All = true
	}
	errs := CheckRolloutTemplate(&template, spec)
	forbid := func(wrong bool, name, why string) {
		if wrong {
			errs = append(errs, field.Forbidden(spec.Child(name), why))
		}
	}
	if rollout.Profile == "" && len(rollout.Targets) == 0 {
		errs = append(errs, field.Required(spec.Child("targets"), "name the add-ons to move, or a profile"))
	}
	forbid(rollout.Profile != "" && len(rollout.Targets) > 0, "targets", "a profile has its own add-ons: give either targets or a profile")
	forbid(rollout.Profile != "" && rollout.Undo != "", "undo", "an undo has targets, and no profile: use pinion rollout undo")
	forbid(rollout.Profile != "" && rollout.Git != nil, "git", "the pins that a profile makes live on the hub: keep the profile itself in Git")
	forbid(rollout.Profile == "" && rollout.Revision != 0, "revision", "is a profile's: name the profile")
	forbid(rollout.Profile == "" && rollout.Reset, "reset", "brings pins back to a profile: name the profile")
	forbid(rollout.Draft != nil && (rollout.Profile == "" || !rollout.DryRun || rollout.Revision != 0), "draft", "is for a dry run that names a profile, and no revision")
	forbid(rollout.Install && rollout.Git != nil, "install", "a rollout through Git only edits pins: commit the missing ones yourself")
	forbid(rollout.Uninstalls() && slices.ContainsFunc(rollout.Waves, soaks), "waves",
		"an add-on that is gone has no health to soak: to pause between waves, give the later one approval: Manual")
	forbid((rollout.Uninstalls() || rollout.Undo != "") && slices.ContainsFunc(rollout.Waves, judgesOrUndoes), "waves",
		"gates and onFailure: Undo are for a rollout that brings something new, and not for an uninstall or an undo")
	forbid(rollout.Override != nil && strings.TrimSpace(rollout.Override.Reason) == "", "override", "has no reason: say why, for the record")
	forbid(rollout.Override != nil && rollout.StartTime != nil && !rollout.StartTime.Before(&rollout.Override.Until), "override", "lapses before startTime: give a later until")
	for i := range rollout.Targets {
		errs = append(errs, checkTarget(rollout, &rollout.Targets[i], spec.Child("targets").Index(i))...)
	}
	return errs
}

func judgesOrUndoes(wave v1alpha1.Wave) bool {
	return len(wave.Gates) > 0 || wave.OnFailure == v1alpha1.WaveFailureUndo
}

func soaks(wave v1alpha1.Wave) bool { return wave.Soak != nil && wave.Soak.Duration > 0 }

func checkTarget(rollout *v1alpha1.AddOnRolloutSpec, target *v1alpha1.RolloutTarget, at *field.Path) field.ErrorList {
	errs := checkRange(at.Child("from"), target.From)
	if target.Version != v1alpha1.Recommended {
		errs = append(errs, CheckVersion(at.Child("version"), target.Version)...)
	}
	if err := values.Check(target.Values); err != nil {
		errs = append(errs, Invalid(at.Child("values"), err.Error()))
	}
	for i, path := range target.Unset {
		errs = append(errs, checkPath(at.Child("unset").Index(i), path)...)
	}

	var fault string
	switch {
	case target.Uninstall != rollout.Uninstalls():
		fault = "either all of a rollout's targets uninstall, or none: make two rollouts"
	case target.Uninstall && (target.Version != "" || target.EditsValues() || rollout.Install || rollout.Undo != ""):
		fault = "uninstall goes with no version, values, install or undo. To uninstall only some versions, give from"
	case (target.Uninstall || target.EditsValues()) && rollout.Git != nil:
		fault = "a rollout through Git commits only versions. To keep values and the choice of add-ons in Git, and still roll them out in waves, use an AddOnProfile"
	case target.EditsValues() && rollout.Undo != "":
		fault = "an undo restores the values that each pin had: give none"
	case target.Version == "" && rollout.Install:
		fault = "install needs a version for the pins that it creates"
	case target.Version == "" && !target.Uninstall && !target.EditsValues() && rollout.Undo == "":
		fault = "changes nothing: give a version, values, unset or uninstall"
	default:
		return errs
	}
	return append(errs, Invalid(at, fault))
}

// CheckRolloutTemplate returns what is wrong with a rollout's selection and waves.
func CheckRolloutTemplate(template *v1alpha1.RolloutTemplate, path *field.Path) field.ErrorList {
	errs := CheckClusters(&template.Clusters, path.Child("clusters"), "selects nothing in particular: for the whole fleet, write all: true")
	if template.Git != nil {
		errs = append(errs, checkGit(template.Git, path.Child("git"))...)
	}
	for i, wave := range template.Waves {
		at := path.Child("waves").Index(i)
		if slices.ContainsFunc(template.Waves[:i], func(other v1alpha1.Wave) bool { return other.Name == wave.Name }) {
			errs = append(errs, field.Duplicate(at.Child("name"), wave.Name))
		}
		if wave.Clusters != nil {
			errs = append(errs, CheckClusters(wave.Clusters, at.Child("clusters"), "is empty: for all the clusters that remain, leave it out")...)
		}
		errs = slices.Concat(errs, checkAmount(at.Child("maxConcurrency"), wave.MaxConcurrency, 1), checkAmount(at.Child("maxFailures"), wave.MaxFailures, 0))
		errs = append(errs, metric.CheckGates(wave.Gates, at.Child("gates"))...)
	}
	return errs
}

// CheckClusters returns what is wrong with a selector. ifEmpty is the fault of one that has no part.
func CheckClusters(clusters *v1alpha1.ClusterSelector, path *field.Path, ifEmpty string) field.ErrorList {
	_, errs := selector.Compile(clusters, path)
	labelled := clusters.LabelSelector != nil && len(clusters.LabelSelector.MatchLabels)+len(clusters.LabelSelector.MatchExpressions) > 0
	if !clusters.All && !labelled && clusters.PlacementRef == nil && len(clusters.Matchers) == 0 {
		errs = append(errs, Invalid(path, ifEmpty))
	}
	return errs
}

func checkAmount(path *field.Path, amount *intstr.IntOrString, least int) field.ErrorList {
	if amount == nil {
		return nil
	}
	if n, err := intstr.GetScaledValueFromIntOrPercent(amount, 100, true); err != nil || n < least || (amount.Type == intstr.String && n > 100) {
		return field.ErrorList{field.Invalid(path, amount.String(), fmt.Sprintf("must be a number from %d, without quotes, or a percentage such as 10%%", least))}
	}
	return nil
}

// Recommendations returns the lines of a catalog's spec or, if that has none, those that the hub has worked out.
// addOn is the catalog's, or an instance of it.
func Recommendations(catalog *v1alpha1.AddOnCatalog, addOn string) (lines []v1alpha1.AddOnRecommendation) {
	given := catalog.Spec.Recommended
	if len(given) == 0 {
		given = catalog.Status.Recommended
	}
	for _, line := range given {
		lines = append(lines, v1alpha1.AddOnRecommendation{AddOn: addOn, Recommendation: line})
	}
	return lines
}

// Recommend returns the version that is recommended for an add-on on a cluster, or "".
func Recommend(lines []v1alpha1.AddOnRecommendation, addOn, kubernetes string) v1alpha1.Version {
	for _, line := range lines {
		if line.AddOn == addOn && KubernetesIn(kubernetes, line.KubernetesVersion) {
			return version.Canonical(line.Version)
		}
	}
	return ""
}
