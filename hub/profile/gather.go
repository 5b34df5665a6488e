package profile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/presence"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
	"github.com/pinion-fleet/pinion/internal/selector"
)

// gather reads a snapshot for each profile, after giving each the revision that its content calls for.
func (r *reconciler) gather(ctx context.Context, now time.Time) ([]snapshot, error) {
	var list v1alpha1.AddOnProfileList
	if err := r.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list profiles: %w", err)
	}
	var snapshots []snapshot
	for i := range list.Items {
		p, err := r.profiles.Find(ctx, r.client, r.live, client.ObjectKeyFromObject(&list.Items[i]))
		if err != nil {
			return nil, fmt.Errorf("read a profile: %w", err)
		}
		if p == nil || p.DeletionTimestamp != nil {
			continue
		}
		var s snapshot
		if s.history, s.problem, err = r.revisions.Update(ctx, p); err != nil {
			return nil, err
		}
		if s.problem == nil {
			s.profile = profile.At(p, s.history.Latest())
		} else {
			s.profile = r.revisions.Of(p)
		}
		snapshots = append(snapshots, s)
	}
	if len(snapshots) == 0 {
		return nil, nil
	}
	return snapshots, r.gatherFleet(ctx, snapshots, now)
}

// gatherFleet adds to the snapshots what they all share.
func (r *reconciler) gatherFleet(ctx context.Context, snapshots []snapshot, now time.Time) error {
	rollouts, err := r.allRollouts(ctx, snapshots)
	if err != nil {
		return err
	}
	var profiles []profile.Profile
	addOns, placements := sets.New[string](), selector.Placements{}
	for i := range snapshots {
		s := &snapshots[i]
		profiles = append(profiles, s.profile)
		addOns.Insert(s.profile.Revision.Names()...).Insert(s.profile.Status.SeenPins.AddOns...)
		if err := r.readPlacements(ctx, s, rollouts, placements); err != nil {
			return err
		}
	}
	clusters, errClusters := r.clusters(ctx, addOns.UnsortedList())
	schedules, errSchedules := r.schedules.All(ctx, now)
	fleet := profile.NewFleet(profiles, placements)
	releasesOf := func(addOn string) policy.ReleaseSet {
		releases, _ := index.ReleaseSet(ctx, r.client, addOn) // a cache that has started gives no error
		return releases
	}
	for i := range snapshots {
		s := &snapshots[i]
		s.fleet, s.clusters, s.rollouts, s.schedules, s.releasesOf = fleet, clusters, rollouts, schedules, releasesOf
	}
	return errors.Join(errClusters, errSchedules)
}

// allRollouts includes those that the profiles have just started.
func (r *reconciler) allRollouts(ctx context.Context, snapshots []snapshot) ([]v1alpha1.AddOnRollout, error) {
	var list v1alpha1.AddOnRolloutList
	if err := r.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list rollouts: %w", err)
	}
	for _, s := range snapshots {
		name := s.profile.Status.StartedRollout
		if name == "" {
			continue
		}
		started, err := r.rollouts.Find(ctx, r.client, r.live, client.ObjectKey{Name: name})
		if err != nil {
			return nil, fmt.Errorf("read the rollout %s: %w", name, err)
		}
		if started != nil && rolloutNamed(list.Items, name) == nil {
			list.Items = append(list.Items, *started)
		}
	}
	return list.Items, nil
}

// readPlacements adds those that a profile selects by, and those of the waves that its revisions have passed.
func (r *reconciler) readPlacements(ctx context.Context, s *snapshot, rollouts []v1alpha1.AddOnRollout, into selector.Placements) error {
	own, problem, err := index.Placements(ctx, r.client, &s.profile.Spec.Clusters)
	if err != nil {
		return err
	}
	if problem != "" && s.problem == nil {
		s.problem = policy.Refuse(v1alpha1.ReasonInvalidProfile, "%s", problem)
	}
	var selectors []*v1alpha1.ClusterSelector
	for _, passed := range profile.Passed(s.profile.AddOnProfile, rollouts) {
		selectors = append(selectors, &passed.Clusters)
		for _, wave := range passed.Waves {
			selectors = append(selectors, wave.Clusters)
		}
		if revision := s.history.Find(passed.Revision); revision != nil {
			selectors = append(selectors, &revision.Clusters)
		}
	}
	earlier, _, err := index.Placements(ctx, r.client, selectors...)
	maps.Copy(into, earlier)
	maps.Copy(into, own)
	return err
}

func (r *reconciler) clusters(ctx context.Context, addOns []string) ([]profile.Cluster, error) {
	fleet, err := index.Clusters(ctx, r.client)
	if err != nil {
		return nil, err
	}
	pins, err := index.FreshPins(ctx, r.client, r.live, &r.pins, addOns)
	clusters, count := make([]profile.Cluster, len(fleet)), 0
	for i, c := range fleet {
		agent := r.agents.Of(c.Name)
		clusters[i] = profile.Cluster{ManagedCluster: c, Pins: pins[c.Name], Heard: agent.Contact == presence.Heard, Unpinned: agent.Unpinned, Veto: agent.Veto}
		count += max(1, len(pins[c.Name]))
	}
	r.pace.Worked(count)
	return clusters, err
}
