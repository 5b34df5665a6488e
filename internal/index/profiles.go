package index

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// Profiles returns a hub's profiles, with the Placements that they select by. compile is [profile.Of], or one that remembers.
func Profiles(ctx context.Context, reader client.Reader, compile func(*v1alpha1.AddOnProfile) profile.Profile) (profile.Fleet, error) {
	all, err := AllProfiles(ctx, reader)
	if err != nil {
		return profile.Fleet{}, err
	}
	var (
		profiles  []profile.Profile
		selectors []*v1alpha1.ClusterSelector
	)
	for i := range all {
		profiles, selectors = append(profiles, compile(&all[i])), append(selectors, &all[i].Spec.Clusters)
	}
	placements, _, err := Placements(ctx, reader, selectors...) // a profile's status says why its Placement cannot be used
	return profile.NewFleet(profiles, placements), err
}

// AllProfiles returns the profiles that are not being deleted. The caller must not change them.
func AllProfiles(ctx context.Context, reader client.Reader) ([]v1alpha1.AddOnProfile, error) {
	var list v1alpha1.AddOnProfileList
	if err := reader.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list profiles: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(p v1alpha1.AddOnProfile) bool { return p.DeletionTimestamp != nil }), nil
}
