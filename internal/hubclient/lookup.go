package hubclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/selector"
)

var clusterKind = schema.GroupVersion(clusterv1.GroupVersion).WithKind("ManagedCluster")

// Releases returns the releases of every add-on.
func (c *Client) Releases(ctx context.Context) ([]v1alpha1.AddOnRelease, error) {
	var list v1alpha1.AddOnReleaseList
	err := c.List(ctx, &list)
	return list.Items, err
}

// ReadableReleases is like Releases, but returns none to a user who may not read them.
// It lists them only once, for the commands that ask about each of many clusters.
func (c *Client) ReadableReleases(ctx context.Context) ([]v1alpha1.AddOnRelease, error) {
	if c.readableReleases == nil {
		releases, err := c.Releases(ctx)
		if IgnoreForbidden(err) != nil {
			return nil, err
		}
		c.readableReleases = &releases
	}
	return *c.readableReleases, nil
}

// ReleasesOf returns the releases of an add-on, or of the one that a name is an instance of, or an error if it has none.
func (c *Client) ReleasesOf(ctx context.Context, addOn string) ([]v1alpha1.AddOnRelease, error) {
	releases, err := c.Releases(ctx)
	if err != nil {
		return nil, err
	}
	known := sets.New[string]()
	for _, release := range releases {
		known.Insert(release.Spec.AddOn)
	}
	switch {
	case len(known) == 0:
		return nil, fmt.Errorf("unknown add-on %q: the hub has no releases yet, so start with pinion publish", addOn)
	case !known.Has(v1alpha1.BaseAddOn(addOn)):
		return nil, fmt.Errorf("unknown add-on %q: use one of %s, or publish it first", addOn, message.List(sets.List(known), maxNamed))
	}
	return slices.DeleteFunc(releases, func(r v1alpha1.AddOnRelease) bool { return r.Spec.AddOn != v1alpha1.BaseAddOn(addOn) }), nil
}

// CheckAddOn refuses an add-on without releases, if the user may read releases.
func (c *Client) CheckAddOn(ctx context.Context, addOn string) error {
	_, err := c.ReleasesOf(ctx, addOn)
	return IgnoreForbidden(err)
}

// ClusterLabels returns the labels of each cluster. It reads only their metadata, which is a small part of them.
func (c *Client) ClusterLabels(ctx context.Context) (map[string]map[string]string, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(clusterKind)
	err := c.List(ctx, &list)
	labels := make(map[string]map[string]string, len(list.Items))
	for _, cluster := range list.Items {
		labels[cluster.Name] = cluster.Labels
	}
	return labels, err
}

// ClusterNames returns the names of the clusters, sorted.
func (c *Client) ClusterNames(ctx context.Context) ([]string, error) {
	labels, err := c.ClusterLabels(ctx)
	return slices.Sorted(maps.Keys(labels)), err
}

// Cluster returns the metadata of a cluster, or an error that names the known ones.
func (c *Client) Cluster(ctx context.Context, name string) (*metav1.PartialObjectMetadata, error) {
	if name == "" {
		return nil, errors.New("the cluster's name is empty: give the name of a ManagedCluster")
	}
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		cluster := &metav1.PartialObjectMetadata{}
		cluster.SetGroupVersionKind(clusterKind)
		if err := c.Get(ctx, client.ObjectKey{Name: name}, cluster); !apierrors.IsNotFound(err) {
			return cluster, err
		}
	}
	if known, _ := c.ClusterNames(ctx); len(known) > 0 {
		return nil, fmt.Errorf("unknown cluster %q: use one of %s", name, message.List(known, maxNamed))
	}
	return nil, fmt.Errorf("unknown cluster %q: the hub has no ManagedCluster of that name", name)
}

// CheckClusters refuses a cluster that the hub does not manage, if the user may read ManagedClusters. Tenants may not.
func (c *Client) CheckClusters(ctx context.Context, names ...string) error {
	for _, name := range names {
		if _, err := c.Cluster(ctx, name); IgnoreForbidden(err) != nil {
			return err
		}
	}
	return nil
}

// SelectClusters returns the clusters that a selector matches now.
func (c *Client) SelectClusters(ctx context.Context, spec *v1alpha1.ClusterSelector) ([]clusterv1.ManagedCluster, error) {
	compiled, errs := selector.Compile(spec, field.NewPath("clusters"))
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	var list clusterv1.ManagedClusterList
	if err := c.List(ctx, &list); err != nil {
		return nil, err
	}
	clusters := slices.DeleteFunc(list.Items, func(cluster clusterv1.ManagedCluster) bool { return !compiled.Matches(cluster.Name, cluster.Labels) })
	if spec.PlacementRef == nil {
		return clusters, nil
	}
	placed, err := index.Placed(ctx, c, *spec.PlacementRef)
	return slices.DeleteFunc(clusters, func(cluster clusterv1.ManagedCluster) bool { return !placed.Has(cluster.Name) }), err
}

// ErrNoClusters refuses a selection that is probably misspelt.
var ErrNoClusters = errors.New("the selection matches no cluster: see kubectl get managedclusters --show-labels")

// SelectNames returns the names of [Client.SelectClusters], or an error if there are none.
func (c *Client) SelectNames(ctx context.Context, spec *v1alpha1.ClusterSelector) ([]string, error) {
	clusters, err := c.SelectClusters(ctx, spec)
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w: name your clusters with --cluster", err)
	case err == nil && len(clusters) == 0:
		return nil, ErrNoClusters
	}
	return namesOf(clusters), err
}

// Schedules returns every MaintenanceSchedule, compiled from a time on.
func (c *Client) Schedules(ctx context.Context, from time.Time) (schedules []*calendar.Schedule, err error) {
	var list v1alpha1.MaintenanceScheduleList
	err = c.List(ctx, &list)
	for i := range list.Items {
		schedules = append(schedules, calendar.Compile(&list.Items[i], from))
	}
	return schedules, err
}

// Rollouts returns every rollout, the newest first.
func (c *Client) Rollouts(ctx context.Context) ([]v1alpha1.AddOnRollout, error) {
	var list v1alpha1.AddOnRolloutList
	err := c.List(ctx, &list)
	slices.SortFunc(list.Items, func(a, b v1alpha1.AddOnRollout) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return list.Items, err
}

// RolloutNames returns the names of [Client.Rollouts].
func (c *Client) RolloutNames(ctx context.Context) ([]string, error) {
	rollouts, err := c.Rollouts(ctx)
	return namesOf(rollouts), err
}

// Rollout returns a rollout, or an error that names the known ones.
func (c *Client) Rollout(ctx context.Context, name string) (*v1alpha1.AddOnRollout, error) {
	rollout, err := index.Find[v1alpha1.AddOnRollout](ctx, c, client.ObjectKey{Name: name})
	if rollout != nil || err != nil {
		return rollout, err
	}
	if known, _ := c.RolloutNames(ctx); len(known) > 0 {
		return nil, fmt.Errorf("unknown rollout %q: use one of %s", name, message.List(known, maxNamed))
	}
	return nil, fmt.Errorf("unknown rollout %q: start one with pinion upgrade", name)
}

func namesOf[T any, P interface {
	*T
	metav1.Object
}](objects []T) (names []string) {
	for i := range objects {
		names = append(names, P(&objects[i]).GetName())
	}
	return names
}

// Scope is the pins of a cluster, of an add-on, or of both. An empty field means all.
type Scope struct{ Cluster, AddOn string }

func (s Scope) key() client.ObjectKey { return client.ObjectKey{Namespace: s.Cluster, Name: s.AddOn} }

// WithAgents adds the agents' pins of the same clusters, which list the add-ons that run unpinned.
func (s Scope) WithAgents() []Scope {
	if s.AddOn == "" || s.AddOn == v1alpha1.AgentName {
		return []Scope{s}
	}
	return []Scope{s, {Cluster: s.Cluster, AddOn: v1alpha1.AgentName}}
}

// Covers reports whether one of the pins of [Scope.WithAgents] is the scope's own.
func (s Scope) Covers(pin *v1alpha1.AddOnPin) bool { return s.AddOn == "" || pin.Name == s.AddOn }

// Split divides the pins of [Scope.WithAgents] into the scope's own pins and its unpinned add-ons.
func (s Scope) Split(withAgents []v1alpha1.AddOnPin) ([]v1alpha1.AddOnPin, []pinstate.Unpinned) {
	own := slices.DeleteFunc(slices.Clone(withAgents), func(pin v1alpha1.AddOnPin) bool { return !s.Covers(&pin) })
	return own, pinstate.UnpinnedAmong(withAgents, s.AddOn)
}

// selecting returns the options of a list or a watch of the objects with a namespace and a name. Either may be empty, for any.
func selecting(key client.ObjectKey) *client.ListOptions {
	options := &client.ListOptions{Namespace: key.Namespace}
	if key.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, key.Name)
	}
	return options
}

// Pins returns the pins of some scopes, in the order of [ComparePins].
func (c *Client) Pins(ctx context.Context, scopes ...Scope) (pins []v1alpha1.AddOnPin, err error) {
	for _, scope := range scopes {
		var list v1alpha1.AddOnPinList
		if err := c.List(ctx, &list, selecting(scope.key())); err != nil {
			return nil, err
		}
		pins = append(pins, list.Items...)
	}
	slices.SortFunc(pins, ComparePins)
	return pins, nil
}

// PinsWithInstances returns the pins of an add-on and of its instances. It must read every pin for that.
func (c *Client) PinsWithInstances(ctx context.Context, addOn string) ([]v1alpha1.AddOnPin, error) {
	pins, err := c.Pins(ctx, Scope{})
	return slices.DeleteFunc(pins, func(pin v1alpha1.AddOnPin) bool { return !v1alpha1.Includes([]string{addOn}, pin.Name) }), err
}

// ComparePins orders pins by cluster, and then by add-on.
func ComparePins(a, b v1alpha1.AddOnPin) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// FindPin returns nil if there is no such pin.
func (c *Client) FindPin(ctx context.Context, cluster, addOn string) (*v1alpha1.AddOnPin, error) {
	return index.Find[v1alpha1.AddOnPin](ctx, c, client.ObjectKey{Namespace: cluster, Name: addOn})
}

// Pin returns a pin, or an error that names the clusters or the pins that there are.
func (c *Client) Pin(ctx context.Context, cluster, addOn string) (*v1alpha1.AddOnPin, error) {
	if err := c.CheckClusters(ctx, cluster); err != nil {
		return nil, err
	}
	pin, err := c.FindPin(ctx, cluster, addOn)
	if pin == nil && err == nil {
		return nil, c.NoPinError(ctx, cluster, addOn)
	}
	return pin, err
}

// NoPinError returns the error for a missing pin, which names the pins that the cluster has.
func (c *Client) NoPinError(ctx context.Context, cluster, addOn string) error {
	pins, err := c.Pins(ctx, Scope{Cluster: cluster})
	if err != nil || len(pins) == 0 {
		return fmt.Errorf("%s has no pin for %s: create one with pinion pin %[2]s VERSION --cluster %[1]s", cluster, addOn)
	}
	return fmt.Errorf("%s has no pin for %s: its add-ons are %s", cluster, addOn, message.List(namesOf(pins), maxNamed))
}
