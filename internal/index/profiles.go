package index

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// Profiles returns a hub's profiles, with the Placements that they select by. compile is [profile.Of], or one that remembers.
func Profiles(ctx context.Context, reader client.Reader, compile func(*v1alpha1.AddOnProfile) profile.Profile) (profile.Fleet, error) {
	var list v1alpha1.AddOnProfileList
	if err := reader.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return profile.Fleet{}, fmt.Errorf("list profiles: %w", err)
	}
	var (
		profiles  []profile.Profile
		selectors []*v1alpha1.ClusterSelector
	)
	for i := range list.Items {
		if p := &list.Items[i]; p.DeletionTimestamp == nil {
			profiles, selectors = append(profiles, compile(p)), append(selectors, &p.Spec.Clusters)
		}
	}
	placements, _, err := Placements(ctx, reader, selectors...) // a profile's status says why its Placement cannot be used
	return profile.NewFleet(profiles, placements), err
}
