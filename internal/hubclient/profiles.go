package hubclient

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// Profiles returns the hub's profiles. A hub that is older than profiles has none.
func (c *Client) Profiles(ctx context.Context) (profile.Fleet, error) {
	fleet, err := index.Profiles(ctx, c, profile.Of)
	if errors.Is(err, errKindNotServed) {
		return profile.Fleet{}, nil
	}
	return fleet, err
}

// ProfileNames returns the names of the profiles.
func (c *Client) ProfileNames(ctx context.Context) ([]string, error) {
	var list v1alpha1.AddOnProfileList
	err := c.List(ctx, &list)
	return namesOf(list.Items), err
}

// FindProfile returns nil if there is no such profile.
func (c *Client) FindProfile(ctx context.Context, name string) (*v1alpha1.AddOnProfile, error) {
	return index.Find[v1alpha1.AddOnProfile](ctx, c, client.ObjectKey{Name: name})
}

// Profile returns a profile, or an error that names the known ones.
func (c *Client) Profile(ctx context.Context, name string) (*v1alpha1.AddOnProfile, error) {
	if p, err := c.FindProfile(ctx, name); p != nil || err != nil {
		return p, err
	}
	if known, _ := c.ProfileNames(ctx); len(known) > 0 {
		return nil, fmt.Errorf("unknown profile %q: use one of %s, or apply it first", name, message.List(known, maxNamed))
	}
	return nil, fmt.Errorf("unknown profile %q: apply it first, or try its file with pinion plan -f FILE", name)
}
