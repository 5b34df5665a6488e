package klusterlet

import (
	"context"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type manifest struct {
	ordinal int
	object  *unstructured.Unstructured
	err     error
}

// manifestsOf returns a work's manifests, with those that others depend on first.
func manifestsOf(work *workv1.ManifestWork) []manifest {
	var first, rest []manifest
	for i, raw := range work.Spec.Workload.Manifests {
		m := manifest{ordinal: i, object: &unstructured.Unstructured{}}
		m.err = m.object.UnmarshalJSON(raw.Raw)
		if slices.Contains([]string{"Namespace", "CustomResourceDefinition", "ServiceAccount"}, m.object.GetKind()) {
			first = append(first, m)
		} else {
			rest = append(rest, m)
		}
	}
	slices.SortStableFunc(first, func(a, b manifest) int { return len(a.object.GetNamespace()) - len(b.object.GetNamespace()) })
	return append(first, rest...)
}

// result is what became of one manifest.
type result struct {
	meta workv1.ManifestResourceMeta
	// live is nil if the object does not exist.
	live     *unstructured.Unstructured
	readOnly bool
	err      error
}

func (r result) id() workv1.ResourceIdentifier {
	return workv1.ResourceIdentifier{Group: r.meta.Group, Resource: r.meta.Resource, Namespace: r.meta.Namespace, Name: r.meta.Name}
}

// apply writes an object if it is missing or its work has changed.
func (w *works) apply(ctx context.Context, work *workv1.ManifestWork, m manifest, changed bool) result {
	object, kind := m.object, m.object.GroupVersionKind()
	r := result{err: m.err, meta: workv1.ManifestResourceMeta{
		Ordinal: int32(m.ordinal), Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Name: object.GetName(),
	}}
	if r.err != nil {
		return r
	}
	var mapping *meta.RESTMapping
	if mapping, r.err = w.spoke.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); r.err != nil {
		return r
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		object.SetNamespace("")
	}
	r.meta.Resource, r.meta.Namespace = mapping.Resource.Resource, object.GetNamespace()

	strategy := workv1.UpdateStrategyTypeUpdate
	for _, config := range slices.Backward(configsOf(work, r.id())) {
		if config.UpdateStrategy != nil {
			strategy = config.UpdateStrategy.Type
		}
	}
	r.readOnly = strategy == workv1.UpdateStrategyTypeReadOnly

	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(kind)
	err := w.spoke.Get(ctx, client.ObjectKeyFromObject(object), live)
	if err == nil {
		r.live = live
	} else if !apierrors.IsNotFound(err) {
		r.err = err
		return r
	}
	if r.readOnly || (r.live != nil && (!changed || strategy == workv1.UpdateStrategyTypeCreateOnly)) {
		return r
	}
	live = object.DeepCopy()
	unstructured.RemoveNestedField(live.Object, "status")
	if r.err = w.spoke.Apply(ctx, client.ApplyConfigurationFromUnstructured(live), client.FieldOwner("work-agent"), client.ForceOwnership); r.err == nil {
		r.live = live
	}
	return r
}

// configsOf returns a work's options for an object.
func configsOf(work *workv1.ManifestWork, id workv1.ResourceIdentifier) []workv1.ManifestConfigOption {
	like := func(pattern, name string) bool {
		matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		return matched
	}
	return slices.DeleteFunc(slices.Clone(work.Spec.ManifestConfigs), func(config workv1.ManifestConfigOption) bool {
		c := config.ResourceIdentifier
		return c.Group != id.Group || c.Resource != id.Resource || !like(c.Namespace, id.Namespace) || !like(c.Name, id.Name)
	})
}

func orphaned(work *workv1.ManifestWork, id workv1.ResourceIdentifier) bool {
	switch option := work.Spec.DeleteOption; {
	case option == nil:
		return false
	case option.PropagationPolicy == workv1.DeletePropagationPolicyTypeSelectivelyOrphan && option.SelectivelyOrphan != nil:
		return slices.Contains(option.SelectivelyOrphan.OrphaningRules, workv1.OrphaningRule(id))
	default:
		return option.PropagationPolicy == workv1.DeletePropagationPolicyTypeOrphan
	}
}
