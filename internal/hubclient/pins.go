package hubclient

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
)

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

// ComparePins orders pins by cluster, and then by add-on.
func ComparePins(a, b v1alpha1.AddOnPin) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// FindPin returns nil if there is no such pin.
func (c *Client) FindPin(ctx context.Context, cluster, addOn string) (*v1alpha1.AddOnPin, error) {
	return index.Find[v1alpha1.AddOnPin](ctx, c, client.ObjectKey{Namespace: cluster, Name: addOn})
}

// NoPinError returns the error for a missing pin, which names the pins that the cluster has.
func (c *Client) NoPinError(ctx context.Context, cluster, addOn string) error {
	pins, err := c.Pins(ctx, Scope{Cluster: cluster})
	if err != nil || len(pins) == 0 {
		return fmt.Errorf("%s has no pin for %s: create one with pinion pin %[2]s VERSION --cluster %[1]s", cluster, addOn)
	}
	return fmt.Errorf("%s has no pin for %s: its add-ons are %s", cluster, addOn, message.List(namesOf(pins), maxNamed))
}
