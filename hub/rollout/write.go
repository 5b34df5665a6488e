package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/waves"
)

// editPins makes a decision's edits: several clusters' at a time, and each cluster's in order until one fails.
func (r *reconciler) editPins(ctx context.Context, s waves.Snapshot, edits []waves.Edit, checks *checkCache) error {
	byCluster := map[string][]waves.Edit{}
	for _, e := range edits {
		cluster := e.Pin().Namespace
		byCluster[cluster] = append(byCluster[cluster], e)
	}
	err := each(slices.Collect(maps.Keys(byCluster)), func(cluster string) error {
		if err := r.confirmAgent(ctx, s, cluster); err != nil {
			return err
		}
		for _, e := range byCluster[cluster] {
			if err := r.editPin(ctx, e, checks); err != nil {
				return fmt.Errorf("edit the pin %s/%s: %w", cluster, e.Pin().Name, err)
			}
		}
		return nil
	})
	return errors.Join(err, r.noteCreated(ctx, s.Rollout, edits))
}

// confirmAgent fails if the decision relied on a renewal by a cluster's agent that is out of date.
func (r *reconciler) confirmAgent(ctx context.Context, s waves.Snapshot, name string) error {
	i, _ := slices.BinarySearchFunc(s.Clusters, name, func(c waves.Cluster, name string) int { return cmp.Compare(c.Name, name) })
	if c := &s.Clusters[i]; !c.Silent && !c.Unconfirmed {
		return r.agents.Confirm(ctx, name, c.SetBackAt)
	}
	return nil
}

// editPin makes an edit, unless the rules or the API server refuse it though its
// checks had passed. The next decision then leaves the cluster out for that reason.
func (r *reconciler) editPin(ctx context.Context, e waves.Edit, checks *checkCache) error {
	key := client.ObjectKeyFromObject(e.Pin())
	if e.Asks != nil {
		proposal, err := index.Proposal(ctx, r.client, e.Asks, e.Together)
		if err != nil {
			return err
		}
		if _, refusal := plan.Check(proposal); refusal != nil {
			checks.put(key.Namespace, waves.CheckResult{Refusal: policy.Refuse(refusal.Reason, "%s: %s", key.Name, refusal.Message)})
			return errors.New(refusal.Message)
		}
	}
	r.pins.Writing(key)
	err := r.save(ctx, e)
	if err == nil && e.After != nil {
		r.pins.Wrote(e.After)
	}
	if apierrors.IsInvalid(err) {
		checks.put(key.Namespace, waves.CheckResult{Refusal: policy.Refuse(v1alpha1.ReasonChecksFailed, "%s: %v", key.Name, err)})
	}
	return err
}

// save writes a pin under its optimistic lock, and leaves the API server's answer in e.After.
func (r *reconciler) save(ctx context.Context, e waves.Edit) error {
	switch {
	case e.Before == nil:
		return r.client.Create(ctx, e.After)
	case e.After == nil:
		return r.client.Delete(ctx, e.Before.DeepCopy(), client.Preconditions{ResourceVersion: &e.Before.ResourceVersion})
	}
	patch, err := request.PinPatch(e.Before, e.After)
	if err != nil {
		return err
	}
	return r.client.Patch(ctx, e.After, client.RawPatch(types.JSONPatchType, patch))
}

// noteCreated records in a rollout's status the pins that some edits have created, so that none is ever created twice.
func (r *reconciler) noteCreated(ctx context.Context, rollout *v1alpha1.AddOnRollout, edits []waves.Edit) error {
	var created []*v1alpha1.AddOnPin
	for _, e := range edits {
		if e.Before == nil && e.After.UID != "" {
			created = append(created, e.After)
		}
	}
	if len(created) == 0 {
		return nil
	}
	// This takes no lock: the record must be kept even if someone has paused the rollout meanwhile.
	patch := client.MergeFrom(rollout.DeepCopy())
	rollout.Status.SeenPins = waves.NoteCreated(rollout, created)
	if err := r.client.Status().Patch(ctx, rollout, patch); err != nil {
		return fmt.Errorf("record the pins that the rollout has created: %w", err)
	}
	r.rollouts.Wrote(rollout)
	return nil
}

// each does something to every item, several at a time, and returns the first error.
func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(writers)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
