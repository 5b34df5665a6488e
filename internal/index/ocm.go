package index

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
)

const byConfig = "config"

// WorkCache says how to cache ManifestWorks: those of add-ons alone, and
// without the content of their manifests.
func WorkCache() cache.ByObject {
	ofAddOns, _ := labels.Parse(addonv1beta1.AddonLabelKey) // a bare key is a valid selector
	return cache.ByObject{Label: ofAddOns, Transform: func(o any) (any, error) {
		if work, ok := o.(*workv1.ManifestWork); ok {
			ocmconfig.Trim(work)
		}
		return o, nil
	}}
}

// OCM returns what OCM has for the add-on and cluster that a pin's key names.
func OCM(ctx context.Context, cache client.Reader, key client.ObjectKey) (state ocmconfig.State, err error) {
	if state.Management, err = Find[addonv1beta1.ClusterManagementAddOn](ctx, cache, client.ObjectKey{Name: key.Name}); err != nil {
		return state, err
	}
	if state.AddOn, err = Find[addonv1beta1.ManagedClusterAddOn](ctx, cache, key); err != nil {
		return state, err
	}
	var works workv1.ManifestWorkList
	if err := cache.List(ctx, &works, client.InNamespace(key.Namespace), client.MatchingFields{byAddOn: key.Name}); err != nil {
		return state, fmt.Errorf("list ManifestWorks: %w", err)
	}
	state.Works = works.Items
	slices.SortFunc(state.Works, func(a, b workv1.ManifestWork) int { return strings.Compare(a.Name, b.Name) })
	if len(state.Works) == 0 {
		return state, nil
	}
	state.Holders, err = Holders(ctx, cache, key)
	return state, err
}

// Holders returns the objects on which, by the agent's report, an add-on's data depends.
func Holders(ctx context.Context, cache client.Reader, key client.ObjectKey) ([]v1alpha1.ObjectReference, error) {
	order, err := Find[v1alpha1.AddOnOrder](ctx, cache, key)
	if order == nil {
		return nil, err
	}
	return order.Status.Holders, nil
}

// PinOfWork maps a ManifestWork to the key of its add-on's pin.
func PinOfWork(_ context.Context, work client.Object) []reconcile.Request {
	addOn := AddOnOf(work)
	if addOn == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: work.GetNamespace(), Name: addOn}}}
}

// ReleasesNaming returns the releases that name a config.
func ReleasesNaming(ctx context.Context, cache client.Reader, ref v1alpha1.ConfigReference) ([]v1alpha1.AddOnRelease, error) {
	var list v1alpha1.AddOnReleaseList
	if err := cache.List(ctx, &list, client.MatchingFields{byConfig: ocmconfig.Describe(ref)}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list releases: %w", err)
	}
	return list.Items, nil
}

func configKeys(o client.Object) []string {
	var keys []string
	if release, ok := o.(*v1alpha1.AddOnRelease); ok {
		for _, ref := range release.Spec.Configs {
			keys = append(keys, ocmconfig.Describe(ref))
		}
	}
	return keys
}
