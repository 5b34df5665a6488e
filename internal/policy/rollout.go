package policy

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/selector"
	"github.com/pinion-fleet/pinion/internal/version"
)

// CheckRollout returns what is wrong with a rollout, taken by itself.
func CheckRollout(rollout *v1alpha1.AddOnRolloutSpec) field.ErrorList {
	spec := field.NewPath("spec")
	errs := CheckRolloutTemplate(&rollout.RolloutTemplate, spec)
	if rollout.Install && rollout.Git != nil {
		errs = append(errs, field.Forbidden(spec.Child("install"), "a rollout through Git only edits pins: commit the missing ones yourself"))
	}
	for i, target := range rollout.Targets {
		at := spec.Child("targets").Index(i)
		errs = append(errs, checkRange(at.Child("from"), target.From)...)
		if _, err := version.Parse(target.Version); err != nil && target.Version != v1alpha1.Recommended {
			errs = append(errs, Invalid(at.Child("version"), err.Error()))
		}
	}
	return errs
}

// CheckRolloutTemplate returns what is wrong with a rollout's selection and waves.
func CheckRolloutTemplate(template *v1alpha1.RolloutTemplate, path *field.Path) field.ErrorList {
	errs := checkClusters(&template.Clusters, path.Child("clusters"), "selects nothing in particular: for the whole fleet, write all: true")
	if template.Git != nil {
		errs = append(errs, checkGit(template.Git, path.Child("git"))...)
	}
	for i, wave := range template.Waves {
		at := path.Child("waves").Index(i)
		if slices.ContainsFunc(template.Waves[:i], func(other v1alpha1.Wave) bool { return other.Name == wave.Name }) {
			errs = append(errs, field.Duplicate(at.Child("name"), wave.Name))
		}
		if wave.Clusters != nil {
			errs = append(errs, checkClusters(wave.Clusters, at.Child("clusters"), "is empty: for all the clusters that remain, leave it out")...)
		}
		errs = slices.Concat(errs, checkAmount(at.Child("maxConcurrency"), wave.MaxConcurrency, 1), checkAmount(at.Child("maxFailures"), wave.MaxFailures, 0))
	}
	return errs
}

func checkClusters(clusters *v1alpha1.ClusterSelector, path *field.Path, ifEmpty string) field.ErrorList {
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

// Recommend returns the version that is recommended for an add-on on a cluster, or "".
func Recommend(lines []v1alpha1.AddOnRecommendation, addOn, kubernetes string) v1alpha1.Version {
	for _, line := range lines {
		if line.AddOn == addOn && (line.KubernetesVersion == "" || version.In(version.Kubernetes(kubernetes), line.KubernetesVersion)) {
			return version.Canonical(line.Version)
		}
	}
	return ""
}
