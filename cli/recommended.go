package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/selector"
	"github.com/pinion-fleet/pinion/internal/version"
)

// shortfall is the clusters on which an add-on has yet to go from one version to the recommended one.
type shortfall struct {
	addOn    string
	from, to v1alpha1.Version
	clusters []string
}

// findShortfalls compares the selected clusters with the recommendations for
// the spec's targets or, if it has none, for every add-on.
func (h *hub) findShortfalls(ctx context.Context, spec *v1alpha1.AddOnRolloutSpec) ([]shortfall, error) {
	list, err := h.catalogs().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, h.explain(err)
	}
	catalogs, err := recommending(list.Items, spec.Targets)
	if err != nil {
		return nil, err
	}
	clusters, err := h.selectClusters(ctx, &spec.Clusters)
	if err != nil {
		return nil, err
	}
	if len(clusters) == 0 {
		return nil, errors.New("the selection matches no cluster: see kubectl get managedclusters --show-labels")
	}
	pins, err := h.listPins(ctx, scope{})
	return shortfalls(spec, catalogs, clusters, pins), err
}

// recommending returns the catalogs of the targets or, with none, all that recommend anything.
func recommending(catalogs []v1alpha1.AddOnCatalog, targets []v1alpha1.RolloutTarget) ([]v1alpha1.AddOnCatalog, error) {
	catalogs = slices.DeleteFunc(slices.Clone(catalogs), func(c v1alpha1.AddOnCatalog) bool { return len(c.Spec.Recommended) == 0 })
	if len(targets) == 0 {
		if len(catalogs) == 0 {
			return nil, errors.New("no add-on has recommended versions: set spec.recommended in an AddOnCatalog")
		}
		return catalogs, nil
	}
	var named []v1alpha1.AddOnCatalog
	for _, target := range targets {
		i := slices.IndexFunc(catalogs, func(c v1alpha1.AddOnCatalog) bool { return c.Name == target.AddOn })
		if i < 0 {
			return nil, fmt.Errorf("%s has no recommended versions: set spec.recommended in its AddOnCatalog", target.AddOn)
		}
		named = append(named, catalogs[i])
	}
	return named, nil
}

func shortfalls(spec *v1alpha1.AddOnRolloutSpec, catalogs []v1alpha1.AddOnCatalog, clusters []clusterv1.ManagedCluster, pins []v1alpha1.AddOnPin) []shortfall {
	pinned := make(map[scope]*v1alpha1.AddOnPin, len(pins))
	for i, p := range pins {
		pinned[scope{p.Namespace, p.Name}] = &pins[i]
	}
	var found []shortfall
	for _, catalog := range catalogs {
		for _, cluster := range clusters {
			to := recommendedFor(catalog.Spec.Recommended, version.Kubernetes(cluster.Status.Version.Kubernetes))
			var from v1alpha1.Version
			switch pin := pinned[scope{cluster.Name, catalog.Name}]; {
			case to == "", pin == nil && !spec.Install:
				continue
			case pin == nil:
			case version.Same(pin.Spec.DesiredVersion, to) && version.Same(pin.Status.CurrentVersion, to),
				version.Lower(to, pin.Spec.DesiredVersion) && !spec.AllowRollback:
				continue
			default:
				from = pin.Status.CurrentVersion
			}
			i := slices.IndexFunc(found, func(s shortfall) bool { return s.addOn == catalog.Name && s.from == from && s.to == to })
			if i < 0 {
				i, found = len(found), append(found, shortfall{addOn: catalog.Name, from: from, to: to})
			}
			found[i].clusters = append(found[i].clusters, cluster.Name)
		}
	}
	return found
}

// recommendedFor returns "" if no recommendation fits.
func recommendedFor(recommendations []v1alpha1.Recommendation, kubernetes v1alpha1.Version) v1alpha1.Version {
	for _, r := range recommendations {
		if r.KubernetesVersion == "" || version.In(kubernetes, r.KubernetesVersion) {
			return version.Canonical(r.Version)
		}
	}
	return ""
}

func shortfallTable(rows []shortfall) string {
	return table(rows, []column[shortfall]{
		{"ADD-ON", func(s shortfall) string { return s.addOn }},
		{"CURRENT", func(s shortfall) string { return string(cmp.Or(s.from, "none")) }},
		{"RECOMMENDED", func(s shortfall) string { return string(s.to) }},
		{"CLUSTERS", func(s shortfall) string { return message.List(s.clusters, maxNamed) }},
	})
}

func (h *hub) selectClusters(ctx context.Context, spec *v1alpha1.ClusterSelector) ([]clusterv1.ManagedCluster, error) {
	compiled, errs := selector.Compile(spec, field.NewPath("clusters"))
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	var clusters clusterv1.ManagedClusterList
	request := h.requests.Get().AbsPath("/apis", managedClusters.Group, managedClusters.Version).Resource(managedClusters.Resource)
	if err := h.decode(ctx, request, &clusters); err != nil {
		return nil, err
	}
	placed := map[string]bool{}
	if ref := spec.PlacementRef; ref != nil {
		var decisions clusterv1beta1.PlacementDecisionList
		request := h.requests.Get().AbsPath("/apis", managedClusters.Group, "v1beta1").Namespace(ref.Namespace).Resource("placementdecisions").
			Param("labelSelector", clusterv1beta1.PlacementLabel+"="+ref.Name)
		if err := h.decode(ctx, request, &decisions); err != nil {
			return nil, err
		}
		for _, page := range decisions.Items {
			for _, decision := range page.Status.Decisions {
				placed[decision.ClusterName] = true
			}
		}
	}
	return slices.DeleteFunc(clusters.Items, func(c clusterv1.ManagedCluster) bool {
		return !compiled.Matches(c.Name, c.Labels) || (spec.PlacementRef != nil && !placed[c.Name])
	}), nil
}
