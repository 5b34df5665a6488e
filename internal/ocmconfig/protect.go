package ocmconfig

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Protect changes a work so that no later version of it, and no deletion, costs data,
// and reports whether it needed that. holders are those of the agent's report.
func Protect(work *workv1.ManifestWork, holders []v1alpha1.ObjectReference) bool {
	retained := retainClaims(work)
	return orphan(work, holders) || retained
}

// retainClaims has a work's StatefulSets keep their claims when they are deleted or
// scaled down. OCM does either in one write, so there is no holding them for a step.
func retainClaims(work *workv1.ManifestWork) (changed bool) {
	for i, manifest := range work.Spec.Workload.Manifests {
		var set unstructured.Unstructured
		if !headerOf(manifest).deletesClaims() || set.UnmarshalJSON(manifest.Raw) != nil {
			continue
		}
		const retain = string(appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
		// Neither fails: the header has been read from that field, and the object from JSON.
		_ = unstructured.SetNestedStringMap(set.Object, map[string]string{"whenDeleted": retain, "whenScaled": retain}, "spec", "persistentVolumeClaimRetentionPolicy")
		work.Spec.Workload.Manifests[i].Raw, _ = set.MarshalJSON()
		changed = true
	}
	return changed
}

func (h header) deletesClaims() bool {
	const deletes = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	return h.APIVersion == "apps/v1" && h.Kind == "StatefulSet" && (h.Spec.Retention.WhenDeleted == deletes || h.Spec.Retention.WhenScaled == deletes)
}

// staying returns the objects of a work that OCM must never delete.
func staying(work *workv1.ManifestWork, holders []v1alpha1.ObjectReference) []v1alpha1.ObjectReference {
	return slices.DeleteFunc(objectsOf(work), func(o v1alpha1.ObjectReference) bool {
		return !o.Protected() && !slices.ContainsFunc(holders, func(holder v1alpha1.ObjectReference) bool {
			// A work that has just been written has no status to say which kinds have no namespace.
			return holder.Kind == o.Kind && holder.Name == o.Name && (holder.Namespace == o.Namespace || holder.Namespace == "")
		})
	})
}

// orphan adds the rules that keep OCM from deleting those, and reports whether the work lacked any.
func orphan(work *workv1.ManifestWork, holders []v1alpha1.ObjectReference) bool {
	option := work.Spec.DeleteOption
	if option != nil && option.PropagationPolicy == workv1.DeletePropagationPolicyTypeOrphan {
		return false
	}
	var rules []workv1.OrphaningRule
	if option != nil && option.PropagationPolicy == workv1.DeletePropagationPolicyTypeSelectivelyOrphan && option.SelectivelyOrphan != nil {
		rules = slices.Clone(option.SelectivelyOrphan.OrphaningRules)
	}
	had := len(rules)
	for _, o := range staying(work, holders) {
		resource := resourceOf(work, o)
		if rule := (workv1.OrphaningRule{Group: resource.Group, Resource: resource.Resource, Namespace: o.Namespace, Name: o.Name}); !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	if len(rules) == had {
		return false
	}
	option = option.DeepCopy()
	if option == nil {
		option = &workv1.DeleteOption{}
	}
	option.PropagationPolicy = workv1.DeletePropagationPolicyTypeSelectivelyOrphan
	option.SelectivelyOrphan = &workv1.SelectivelyOrphan{OrphaningRules: rules}
	work.Spec.DeleteOption = option
	return true
}

// resourceOf prefers the work agent's word, since the plural of a custom kind cannot be guessed.
func resourceOf(work *workv1.ManifestWork, o v1alpha1.ObjectReference) schema.GroupResource {
	guess, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(o.APIVersion, o.Kind))
	for _, manifest := range work.Status.ResourceStatus.Manifests {
		if said := manifest.ResourceMeta; !o.Protected() && said.Group == guess.Group && said.Kind == o.Kind && said.Resource != "" {
			guess.Resource = said.Resource
		}
	}
	return guess.GroupResource()
}
