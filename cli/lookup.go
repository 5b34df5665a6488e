package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// maxNamed bounds the alternatives that an error lists.
const maxNamed = 10

var managedClusters = schema.GroupVersionResource{Group: "cluster.open-cluster-management.io", Version: "v1", Resource: "managedclusters"}

// scope is the pins of a cluster, of an add-on, or of both. An empty field means all.
type scope struct{ cluster, addOn string }

func (s scope) selector() string {
	if s.addOn == "" {
		return ""
	}
	return fields.OneTermEqualSelector("metadata.name", s.addOn).String()
}

// listPins returns the pins in the order of [comparePins].
func (h *hub) listPins(ctx context.Context, s scope) ([]v1alpha1.AddOnPin, error) {
	list, err := h.pins(s.cluster).List(ctx, metav1.ListOptions{FieldSelector: s.selector()})
	if err != nil {
		return nil, h.explain(err)
	}
	slices.SortFunc(list.Items, comparePins)
	return list.Items, nil
}

func comparePins(a, b v1alpha1.AddOnPin) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// getPin returns nil if there is no such pin.
func (h *hub) getPin(ctx context.Context, cluster, addOn string) (*v1alpha1.AddOnPin, error) {
	pin, err := h.pins(cluster).Get(ctx, addOn, metav1.GetOptions{})
	if absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, h.explain(err)
	}
	return pin, nil
}

// noPin returns the error for a missing pin, naming those that the cluster has.
func (h *hub) noPin(ctx context.Context, cluster, addOn string) error {
	pins, err := h.listPins(ctx, scope{cluster: cluster})
	if err != nil || len(pins) == 0 {
		return fmt.Errorf("%s has no pin for %s: create one with pinion pin %[2]s VERSION --cluster %[1]s", cluster, addOn)
	}
	return fmt.Errorf("%s has no pin for %s: its add-ons are %s", cluster, addOn, message.List(distinct(pins, addOnOf), maxNamed))
}

func (h *hub) listReleases(ctx context.Context) ([]v1alpha1.AddOnRelease, error) {
	list, err := h.releases().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, h.explain(err)
	}
	return list.Items, nil
}

// readableReleases returns none to a user who may not read releases. It lists them only
// once, for the commands that ask about each of many clusters.
func (h *hub) readableReleases(ctx context.Context) ([]v1alpha1.AddOnRelease, error) {
	if h.knownReleases == nil {
		releases, err := h.listReleases(ctx)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		h.knownReleases = &releases
	}
	return *h.knownReleases, nil
}

// releasesOf returns an add-on's releases, or an error if it has none.
func (h *hub) releasesOf(ctx context.Context, addOn string) ([]v1alpha1.AddOnRelease, error) {
	releases, err := h.listReleases(ctx)
	if err != nil {
		return nil, err
	}
	switch known := distinct(releases, offeredAddOn); {
	case len(known) == 0:
		return nil, fmt.Errorf("unknown add-on %q: the hub has no releases yet, so start with pinion publish", addOn)
	case !slices.Contains(known, addOn):
		return nil, fmt.Errorf("unknown add-on %q: use one of %s, or publish it first", addOn, message.List(known, maxNamed))
	}
	return slices.DeleteFunc(releases, func(r v1alpha1.AddOnRelease) bool { return r.Spec.AddOn != addOn }), nil
}

// checkAddOn refuses an add-on without releases, if the user may read releases.
func (h *hub) checkAddOn(ctx context.Context, addOn string) error {
	_, err := h.releasesOf(ctx, addOn)
	return unlessForbidden(err)
}

func (h *hub) clusterNames(ctx context.Context) ([]string, error) {
	list, err := h.metadata.Resource(managedClusters).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, h.explain(err)
	}
	return distinct(list.Items, func(c metav1.PartialObjectMetadata) string { return c.Name }), nil
}

// checkCluster refuses a cluster that the hub does not manage, if the user may
// read ManagedClusters. Tenants may not.
func (h *hub) checkCluster(ctx context.Context, cluster string) error {
	if cluster == "" {
		return errors.New("the cluster's name is empty: give the name of a ManagedCluster")
	}
	if len(validation.IsDNS1123Subdomain(cluster)) == 0 {
		_, err := h.metadata.Resource(managedClusters).Get(ctx, cluster, metav1.GetOptions{})
		if err == nil || apierrors.IsForbidden(err) {
			return nil
		} else if !absent(err) {
			return h.explain(err)
		}
	}
	if known, err := h.clusterNames(ctx); err == nil && len(known) > 0 {
		return fmt.Errorf("unknown cluster %q: use one of %s", cluster, message.List(known, maxNamed))
	}
	return fmt.Errorf("unknown cluster %q: the hub has no ManagedCluster of that name", cluster)
}

// listRollouts returns the newest first.
func (h *hub) listRollouts(ctx context.Context) ([]v1alpha1.AddOnRollout, error) {
	list, err := h.rollouts().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, h.explain(err)
	}
	slices.SortFunc(list.Items, func(a, b v1alpha1.AddOnRollout) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return list.Items, nil
}

func (h *hub) getRollout(ctx context.Context, name string) (*v1alpha1.AddOnRollout, error) {
	r, err := h.rollouts().Get(ctx, name, metav1.GetOptions{})
	if !absent(err) {
		return r, h.explain(err)
	}
	if known, _ := suggestRollouts(ctx, h, nil); len(known) > 0 {
		return nil, fmt.Errorf("unknown rollout %q: use one of %s", name, message.List(known, maxNamed))
	}
	return nil, fmt.Errorf("unknown rollout %q: start one with pinion upgrade", name)
}

func addOnOf(p v1alpha1.AddOnPin) string { return p.Name }

func clusterOf(p v1alpha1.AddOnPin) string { return p.Namespace }

func offeredAddOn(r v1alpha1.AddOnRelease) string { return r.Spec.AddOn }

// distinct returns the items' keys, sorted, once each.
func distinct[T any](items []T, key func(T) string) []string {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = key(item)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
