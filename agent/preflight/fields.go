package preflight

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// namedObjects bounds the objects that one remedy names.
const namedObjects = 3

// checkFields finds the changes of CRDs' schemas that would harm an object on the cluster.
// Most releases of a large CRD drop or tighten some field that nobody uses.
func checkFields(ctx context.Context, c client.Reader, plan *delivery.Plan, crds []crdChange) (found []v1alpha1.Finding) {
	// The step writes or deletes the release's own objects, so their present form does not matter.
	own := sets.New[kubeobj.Ref]()
	for _, o := range slices.Concat(plan.Objects(), plan.Installed) {
		if !plan.Stays(kubeobj.RefOf(o)) {
			own.Insert(kubeobj.IdentityOf(o))
		}
	}
	// The klusterlet replaces an object whole, whoever else has edited it.
	rewritten := func(o *unstructured.Unstructured) bool {
		return own.Has(kubeobj.IdentityOf(o)) && (plan.ByOCM || !othersWroteSpec(o))
	}
	for _, d := range crds {
		if d.live == nil {
			continue
		}
		for _, before := range d.live.Spec.Versions {
			after := versionOf(d.next, before.Name)
			inUse := before.Served || slices.Contains(d.live.Status.StoredVersions, before.Name)
			if after == nil || !inUse || before.Schema == nil || after.Schema == nil {
				continue
			}
			changes := fieldChanges(before.Schema.OpenAPIV3Schema, after.Schema.OpenAPIV3Schema)
			if len(changes) == 0 {
				continue
			}
			kind := schema.GroupVersionKind{Group: d.live.Spec.Group, Version: before.Name, Kind: d.live.Spec.Names.Kind}
			harmed, err := harmedObjects(ctx, c, kind, changes, rewritten)
			for i, change := range changes {
				objects := message.List(harmed[i], namedObjects)
				if err != nil {
					objects = "any object, which the agent could not read in this version"
				} else if len(harmed[i]) == 0 {
					continue
				}
				found = append(found, blocking(change.check, d.String(), fmt.Sprintf("%s %s. To go ahead all the same, waive this", change.remedy, objects),
					"in %s, the field %s", before.Name, change.what))
			}
		}
	}
	return found
}

// harmedObjects names, for each change, the objects of a kind that it harms.
func harmedObjects(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, changes []fieldChange, rewritten func(*unstructured.Unstructured) bool) ([][]string, error) {
	harmed := make([][]string, len(changes))
	err := kubeobj.ForEach(ctx, c, kubeobj.EmptyList(kind), func(o *unstructured.Unstructured) {
		if rewritten(o) {
			return
		}
		for i, change := range changes {
			if change.harms(o.Object) {
				harmed[i] = append(harmed[i], kubeobj.RefOf(o).String())
			}
		}
	})
	return harmed, err
}

// othersWroteSpec reports whether an object may have fields that no step rewrites.
func othersWroteSpec(o metav1.Object) bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager != delivery.HelmManager && kubeobj.Manages(e, "spec")
	})
}
