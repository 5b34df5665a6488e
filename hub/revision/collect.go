package revision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/profile"
)

const (
	// keptRevisions is how many of a profile's latest revisions stay, whether or not anything needs them.
	keptRevisions = 10
	// copyGrace is how long a copy stays once nothing names it. A restore brings Secrets back long before the pins that name them.
	copyGrace = time.Hour
)

// Collect deletes the revisions and the copies of Secrets that nothing needs any more.
func (s *Store) Collect(ctx context.Context, now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The revisions are read first, so that the profile of each is known too, unless it is gone.
	var (
		stored   appsv1.ControllerRevisionList
		profiles v1alpha1.AddOnProfileList
		rollouts v1alpha1.AddOnRolloutList
	)
	if err := s.client.List(ctx, &stored, client.InNamespace(s.namespace), client.HasLabels{profileLabel}); err != nil {
		return fmt.Errorf("list profiles' revisions: %w", err)
	}
	if len(stored.Items) > 0 {
		if err := errors.Join(s.live.List(ctx, &profiles), s.client.List(ctx, &rollouts, client.UnsafeDisableDeepCopy)); err != nil {
			return fmt.Errorf("list profiles and rollouts: %w", err)
		}
	}

	present, named := sets.New[types.UID](), sets.New[string]()
	for i := range stored.Items {
		object := &stored.Items[i]
		revision, err := s.decode(object)
		if err != nil {
			return err
		}
		if !needed(revision, profiles.Items, rollouts.Items) {
			if err := s.client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete the ControllerRevision %s: %w", object.Name, err)
			}
			continue
		}
		present.Insert(object.UID, revision.UID)
		for _, secret := range revision.Secrets {
			named.Insert(secret.Copy)
		}
	}
	maps.DeleteFunc(s.compiled, func(uid types.UID, _ compiled) bool { return !present.Has(uid) })
	return s.collectCopies(ctx, named, now)
}

// needed reports whether a revision is recent, is given to clusters that join, or is being rolled out.
func needed(revision *profile.Revision, profiles []v1alpha1.AddOnProfile, rollouts []v1alpha1.AddOnRollout) bool {
	i := slices.IndexFunc(profiles, func(p v1alpha1.AddOnProfile) bool { return p.UID == revision.UID })
	if i < 0 {
		return false
	}
	p := &profiles[i]
	return revision.Number > p.Status.Revision-keptRevisions ||
		slices.ContainsFunc(profile.Passed(p, rollouts), func(e v1alpha1.PassedRevision) bool { return e.Revision == revision.Number }) ||
		slices.ContainsFunc(rollouts, func(r v1alpha1.AddOnRollout) bool {
			return r.Spec.Profile == p.Name && r.Status.State != v1alpha1.RolloutFinished && r.ProfileRevision() == revision.Number
		})
}

// collectCopies deletes the copies that neither a revision nor any target of a pin has named for a while.
func (s *Store) collectCopies(ctx context.Context, named sets.Set[string], now time.Time) error {
	copies, err := s.allCopies(ctx, s.client)
	if err != nil || len(copies) == 0 {
		return err
	}
	pins, err := index.ClusterPins(ctx, s.client, metav1.NamespaceAll)
	if err != nil {
		return err
	}
	for i := range pins {
		named.Insert(copiesOf(&pins[i])...)
	}

	unusedSince := map[string]time.Time{}
	for i := range copies {
		secret := &copies[i]
		switch since := cmp.Or(s.unusedSince[secret.Name], now); {
		case named.Has(secret.Name):
		case now.Sub(since) < copyGrace:
			unusedSince[secret.Name] = since
		default:
			if err := s.client.Delete(ctx, secret.DeepCopy()); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete the Secret %s: %w", secret.Name, err)
			}
		}
	}
	s.unusedSince = unusedSince
	return nil
}

// copiesOf names the copies that a pin needs now, or would after a rollback.
func copiesOf(pin *v1alpha1.AddOnPin) (names []string) {
	targets := []*v1alpha1.PinTarget{new(pin.Spec.Target()), pin.Status.LastGoodTarget, pin.Status.PreviousTarget, pin.Status.ReplacedTarget}
	for i := range pin.Status.UnfinishedTargets {
		targets = append(targets, &pin.Status.UnfinishedTargets[i].Target, pin.Status.UnfinishedTargets[i].From)
	}
	for _, target := range targets {
		if target != nil && target.Profile != nil {
			for _, secret := range target.Profile.Secrets {
				names = append(names, secret.Copy)
			}
		}
	}
	return names
}
