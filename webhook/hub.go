package webhook

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/admit"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
)

// maxUnusableSecrets bounds the Secrets that get a warning, each of which costs a request.
const maxUnusableSecrets = 5

// Revisions is what admission needs of the hub's store of profiles' revisions.
type Revisions interface {
	// Sources returns the stored revisions of a profile.
	Sources(ctx context.Context, uid types.UID) ([]profile.Source, error)
	// CheckSecret says why a profile cannot use a Secret, or returns nil.
	CheckSecret(ctx context.Context, ref v1alpha1.ValuesReference) (*policy.Refusal, error)
}

// hubReader reads what profiles and rollouts are judged against. What can lead only to a warning comes from the cache.
type hubReader struct {
	cache, live client.Reader
	revisions   Revisions
}

func (r hubReader) forRollout(ctx context.Context, rollout *v1alpha1.AddOnRolloutSpec) (hub admit.Hub, err error) {
	switch {
	case rollout.Draft != nil:
		return r.forContent(ctx, rollout.Draft)
	case rollout.Profile != "":
		hub.Profiles, err = index.AllProfiles(ctx, r.live)
	default:
		var addOns []string
		for _, target := range rollout.Targets {
			addOns = append(addOns, target.AddOn)
		}
		hub.Releases, err = r.releases(ctx, addOns)
	}
	return hub, err
}

func (r hubReader) forContent(ctx context.Context, content *v1alpha1.ProfileContent) (hub admit.Hub, _ error) {
	source := profile.Source{ProfileContent: *content}
	var errReleases, errProfiles, errClusters, errPlacements, errPinned, errSecrets error
	hub.Releases, errReleases = r.releases(ctx, source.Names())
	hub.Profiles, errProfiles = index.AllProfiles(ctx, r.live)
	hub.Clusters, errClusters = index.Clusters(ctx, r.cache)
	selectors := []*v1alpha1.ClusterSelector{&content.Clusters}
	for i := range hub.Profiles {
		selectors = append(selectors, &hub.Profiles[i].Spec.Clusters)
	}
	hub.Placements, _, errPlacements = index.Placements(ctx, r.live, selectors...) // the profile's status says why one cannot be used
	hub.Pinned, errPinned = r.pinnedRequirements(ctx, hub.Releases)
	hub.UnusableSecrets, errSecrets = r.unusableSecrets(ctx, source.SecretsNamed())
	return hub, errors.Join(errReleases, errProfiles, errClusters, errPlacements, errPinned, errSecrets)
}

func (r hubReader) releases(ctx context.Context, addOns []string) (all []v1alpha1.AddOnRelease, _ error) {
	listed := sets.New[string]()
	for _, name := range addOns {
		addOn := v1alpha1.BaseAddOn(name)
		if listed.Has(addOn) {
			continue
		}
		listed.Insert(addOn)
		releases, err := index.LiveReleases(ctx, r.live, addOn)
		if err != nil || slices.ContainsFunc(releases, func(release v1alpha1.AddOnRelease) bool { return release.Spec.AddOn != addOn }) {
			return releases, err // the API server cannot select, and has sent them all
		}
		all = append(all, releases...)
	}
	return all, nil
}

// pinnedRequirements returns the add-ons that some releases require, and that have a pin which no profile has made.
func (r hubReader) pinnedRequirements(ctx context.Context, releases []v1alpha1.AddOnRelease) (sets.Set[string], error) {
	required := sets.New[string]()
	for i := range releases {
		for _, need := range releases[i].Spec.Requires {
			required.Insert(need.AddOn)
		}
	}
	pinned := sets.New[string]()
	for addOn := range required {
		pins, err := index.Pins(ctx, r.cache, addOn)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(pins, func(pin v1alpha1.AddOnPin) bool { return pin.Spec.Offer == nil }) {
			pinned.Insert(addOn)
		}
	}
	return pinned, nil
}

func (r hubReader) unusableSecrets(ctx context.Context, named []v1alpha1.ValuesReference) (unusable []*policy.Refusal, _ error) {
	for _, ref := range named {
		refusal, err := r.revisions.CheckSecret(ctx, ref)
		if refusal != nil {
			unusable = append(unusable, refusal)
		}
		if err != nil || len(unusable) == maxUnusableSecrets {
			return unusable, err
		}
	}
	return unusable, nil
}
