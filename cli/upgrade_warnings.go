package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// warnOfRollout says what a rollout would do that its author may not expect.
func (a *app) warnOfRollout(ctx context.Context, h *hub, spec *v1alpha1.AddOnRolloutSpec) error {
	clusters, err := h.selectClusters(ctx, &spec.Clusters)
	if err != nil {
		return unlessForbidden(err)
	}
	releases, err := h.readableReleases(ctx)
	if err != nil {
		return err
	}
	var selection []scope
	affected := map[string][]string{}
	for _, target := range spec.Targets {
		pins, err := h.listPins(ctx, scope{addOn: target.AddOn})
		if err != nil {
			return unlessForbidden(err)
		}
		recommended, err := h.recommendations(ctx, target)
		if err != nil {
			return unlessForbidden(err)
		}
		offer := policy.NewReleaseSet(target.AddOn, releases)
		for _, cluster := range clusters {
			i, pinned := slices.BinarySearchFunc(pins, cluster.Name, func(p v1alpha1.AddOnPin, name string) int { return strings.Compare(p.Namespace, name) })
			if pinned || spec.Install {
				selection = append(selection, scope{cluster.Name, target.AddOn})
			}
			to := recommendedFor(recommended, version.Kubernetes(cluster.Status.Version.Kubernetes))
			if !pinned || (version.Lower(to, pins[i].Spec.DesiredVersion) && !spec.AllowRollback) {
				continue
			}
			if warning := droppedValues(offer, &pins[i], to); warning != "" {
				affected[warning] = append(affected[warning], cluster.Name)
			}
		}
	}
	for _, warning := range slices.Sorted(maps.Keys(affected)) {
		a.warn("%s: %s", message.List(affected[warning], maxNamed), warning)
	}
	return a.warnOfWindowless(ctx, h, selection)
}

// recommendations returns a target's version for each version of Kubernetes.
func (h *hub) recommendations(ctx context.Context, target v1alpha1.RolloutTarget) ([]v1alpha1.Recommendation, error) {
	if target.Version != v1alpha1.Recommended {
		return []v1alpha1.Recommendation{{Version: target.Version}}, nil
	}
	catalog, err := h.catalogs().Get(ctx, target.AddOn, metav1.GetOptions{})
	if absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, h.explain(err)
	}
	return catalog.Spec.Recommended, nil
}
