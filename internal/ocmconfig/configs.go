// Package ocmconfig holds what Pinion knows about add-ons that OCM delivers:
// how a release's configs go onto a ManagedClusterAddOn, how to tell from the
// ManifestWorks that they have arrived, and how to keep OCM from pruning data.
// It is pure, and admission and the hub share it.
package ocmconfig

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	addonv1alpha1 "open-cluster-management.io/api/addon/v1alpha1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// Resources are the kinds of config that a release may name.
var Resources = []v1alpha1.ConfigResource{v1alpha1.ConfigTemplate, v1alpha1.ConfigDeployment}

// Metadata returns the empty metadata of a config's kind.
func Metadata(resource v1alpha1.ConfigResource) *metav1.PartialObjectMetadata {
	config := &metav1.PartialObjectMetadata{}
	config.SetGroupVersionKind(Blank(resource).GroupVersionKind())
	return config
}

// Blank returns an empty object of a config's kind. Configs stay unstructured,
// so that their digest does not depend on the version of OCM's Go types.
func Blank(resource v1alpha1.ConfigResource) *unstructured.Unstructured {
	config := &unstructured.Unstructured{}
	config.SetAPIVersion(addonv1beta1.GroupVersion.String())
	config.SetKind("AddOnDeploymentConfig")
	if resource == v1alpha1.ConfigTemplate {
		config.SetAPIVersion(addonv1alpha1.GroupVersion.String())
		config.SetKind("AddOnTemplate")
	}
	return config
}

// Reference returns the way in which a release would name a config.
func Reference(resource v1alpha1.ConfigResource, namespace, name string) v1alpha1.ConfigReference {
	return v1alpha1.ConfigReference{Group: addonv1beta1.GroupName, Resource: resource, Namespace: namespace, Name: name}
}

// Describe gives a config's kind and name.
func Describe(ref v1alpha1.ConfigReference) string {
	return Blank(ref.Resource).GetKind() + " " + path.Join(ref.Namespace, ref.Name)
}

// Digest hashes a release's configs, given each one that exists, or says why they
// cannot be used. OCM itself reports neither a missing template nor another add-on's.
func Digest(release *v1alpha1.AddOnRelease, configs map[v1alpha1.ConfigReference]*unstructured.Unstructured) (v1alpha1.Digest, *policy.Refusal, error) {
	sum := sha256.New()
	for _, ref := range release.Spec.Configs {
		config := configs[ref]
		if config == nil {
			return "", policy.Refuse(v1alpha1.ReasonInvalidConfig, "the %s does not exist: create it before the release", Describe(ref)), nil
		}
		if owner, _, _ := unstructured.NestedString(config.Object, "spec", "addonName"); ref.Resource == v1alpha1.ConfigTemplate && owner != release.Spec.AddOn {
			return "", policy.Refuse(v1alpha1.ReasonInvalidConfig,
				"the %s is for the add-on %q, not for %s: name one of that add-on's own templates", Describe(ref), owner, release.Spec.AddOn), nil
		}
		if err := json.NewEncoder(sum).Encode(config.Object["spec"]); err != nil {
			return "", nil, fmt.Errorf("hash the %s: %w", Describe(ref), err)
		}
	}
	return v1alpha1.Digest(fmt.Sprintf("sha256:%x", sum.Sum(nil))), nil, nil
}

// Pin returns a ManagedClusterAddOn's configs with a release's in place of
// those of the same kinds, of any placeholder, and of those of the release before it, which may be nil.
func Pin(current []addonv1beta1.AddOnConfig, release, previous *v1alpha1.AddOnRelease) []addonv1beta1.AddOnConfig {
	var wanted []addonv1beta1.AddOnConfig
	for _, ref := range release.Spec.Configs {
		wanted = append(wanted, configOf(ref))
	}
	replaced := func(config addonv1beta1.AddOnConfig) bool {
		return IsPlaceholder(config) || slices.ContainsFunc(wanted, func(w addonv1beta1.AddOnConfig) bool { return w.ConfigGroupResource == config.ConfigGroupResource }) ||
			(previous != nil && slices.ContainsFunc(previous.Spec.Configs, func(ref v1alpha1.ConfigReference) bool { return configOf(ref) == config }))
	}
	// Someone else's order is as good as ours, and not worth a write.
	if slices.Equal(slices.DeleteFunc(slices.Clone(current), func(c addonv1beta1.AddOnConfig) bool { return !replaced(c) }), wanted) {
		return current
	}
	return append(slices.DeleteFunc(slices.Clone(current), replaced), wanted...)
}

func configOf(ref v1alpha1.ConfigReference) addonv1beta1.AddOnConfig {
	return addonv1beta1.AddOnConfig{
		ConfigGroupResource: addonv1beta1.ConfigGroupResource{Group: ref.Group, Resource: string(ref.Resource)},
		ConfigReferent:      addonv1beta1.ConfigReferent{Namespace: ref.Namespace, Name: ref.Name},
	}
}

// Delivers reports whether OCM delivers a pin's add-on.
func Delivers(pin *v1alpha1.AddOnPin, releases policy.ReleaseSet) bool {
	return slices.ContainsFunc([]v1alpha1.Version{pin.Spec.DesiredVersion, pin.Status.CurrentVersion}, func(v v1alpha1.Version) bool {
		release := releases.Release(v)
		return release != nil && len(release.Spec.Configs) > 0
	})
}
