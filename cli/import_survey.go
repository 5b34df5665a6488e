package cli

import (
	"context"
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// worksPerPage keeps a page small, since a work may have 500 KiB.
const worksPerPage = "100"

// survey reads what a fleet runs of an add-on.
func (h *hub) survey(ctx context.Context, addOn string) (importFleet, error) {
	fleet := importFleet{configs: map[v1alpha1.ConfigReference]*unstructured.Unstructured{}}
	releases, err := h.listReleases(ctx)
	if err != nil {
		return fleet, err
	}
	fleet.offer = policy.NewReleaseSet(addOn, releases)
	if fleet.pins, err = h.listPins(ctx, scope{addOn: addOn}); err != nil {
		return fleet, err
	}
	if fleet.clusters, err = h.listWorks(ctx, addOn); err != nil {
		return fleet, fmt.Errorf("listing ManifestWorks: %w", err)
	}
	for _, state := range fleet.clusters {
		for _, ref := range state.Source() {
			if _, read := fleet.configs[ref]; !read {
				if fleet.configs[ref], err = h.getConfig(ctx, ref); err != nil {
					return fleet, fmt.Errorf("reading the %s: %w", ocmconfig.Describe(ref), err)
				}
			}
		}
	}
	return fleet, nil
}

// listWorks returns an add-on's works by cluster, without those on their way out.
func (h *hub) listWorks(ctx context.Context, addOn string) (map[string]ocmconfig.State, error) {
	clusters := map[string]ocmconfig.State{}
	for next := ""; ; {
		get := h.requests.Get().AbsPath("/apis", workv1.GroupVersion.String(), "manifestworks").
			Param("labelSelector", addonv1beta1.AddonLabelKey+"="+addOn).Param("limit", worksPerPage).Param("continue", next)
		var page workv1.ManifestWorkList
		if err := h.decode(ctx, get, &page); err != nil {
			return nil, err
		}
		for _, work := range page.Items {
			if ocmconfig.AddOnOf(&work) == addOn && work.DeletionTimestamp == nil {
				work.Spec, work.Status = workv1.ManifestWorkSpec{}, workv1.ManifestWorkStatus{}
				clusters[work.Namespace] = ocmconfig.State{Works: append(clusters[work.Namespace].Works, work)}
			}
		}
		if next = page.Continue; next == "" {
			return clusters, nil
		}
	}
}

// getConfig returns nil if there is no such config.
func (h *hub) getConfig(ctx context.Context, ref v1alpha1.ConfigReference) (*unstructured.Unstructured, error) {
	config := ocmconfig.Blank(ref.Resource)
	result := h.requests.Get().AbsPath(path.Join("/apis", config.GetAPIVersion())).
		NamespaceIfScoped(ref.Namespace, ref.Namespace != "").Resource(string(ref.Resource)).Name(ref.Name).Do(ctx)
	data, _ := result.Raw() // Error gives the same failure in the server's words
	if err := result.Error(); absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, h.explain(err)
	}
	return config, config.UnmarshalJSON(data)
}
